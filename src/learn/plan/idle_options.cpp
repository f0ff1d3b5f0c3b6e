// Lists, for a planned task, the options that cannot change what it does. The check "every option
// matters" in the tests runs each option with each encoder and task, and so keeps this list true.
#include "learn/plan/idle_options.h"

#include "base/text.h"
#include "learn/models/parameters.h"
#include "learn/plan/phase.h"

namespace squall {
namespace {

using enum EncoderKind;

constexpr const char* kNoText = "the model reads no text that tokenize_hf made";

class IdleFinder {
 public:
  IdleFinder(const Plan& plan, const TaskPlan& task)
      : plan_(plan), task_(task), job_(plan.config), own_(task.config), model_(plan.model) {}

  std::map<std::string, Idleness> find() && {
    look_at_text();
    if (plan_.trains()) {
      look_at_tuning();
      look_at_inputs();
      model_.layers == 0 ? look_without_layers() : look_at_layers();
      look_at_decoder();
      look_at_training();
    }
    look_at_answers();
    if (job_.evaluates()) {
      look_at_evaluation();
      look_at_results();
    }
    detail(!plan_.trains(), {"resume", "overwrite"}, "only train has a run to resume or overwrite");
    detail(job_.command == Command::kEmbed, {"save_prediction_path"}, "only infer predicts");
    detail(!plan_.is_multi_task(), {"multi_task_learning"}, "the job has one task");
    detail(job_.restore_model_path.empty(), {"restore_model_layers", "new_nodes"},
           "no restore_model_path is given");
    detail(std::ranges::max(model_.row_widths) == 0 ||
               !has_part(plan_.restoring.parts, ModelPart::kRows),
           {"new_nodes"}, "no learnable rows are restored");
    return std::move(found_);
  }

 private:
  /// The first reason that is found for an option stands.
  void add(bool holds, const Words& options, const Idleness& idleness) {
    for (const std::string& option : holds ? options : Words())
      found_.try_emplace(option, idleness);
  }
  void request(bool holds, const Words& options, const std::string& why,
               const std::string& cause = {}) {
    add(holds, options, {Idleness::Kind::kRequest, why, cause});
  }
  void detail(bool holds, const Words& options, const std::string& why,
              const std::string& cause = {}) {
    add(holds, options, {Idleness::Kind::kDetail, why, cause});
  }

  std::string encoder(std::string_view says) const {
    return fmt::format("{} {}", name_of(model_.encoder, kEncoderNames), says);
  }

  bool any_tail(const auto& has) const {
    for (int layer = 0; layer < model_.layers; ++layer) {
      if (has(model_.tail(layer))) return true;
    }
    return false;
  }

  bool has_layer_ffn() const {
    return any_tail([](const ModelSpec::Tail& tail) { return tail.ffn_layers > 0; });
  }

  bool samples_edge_features() const {
    for (int r = 0; r < std::ssize(model_.edge_features); ++r) {
      if (!model_.edge_features[r].empty() && passes_messages(task_.train_fanouts, r)) return true;
    }
    return false;
  }

  bool trains_rows() const {
    const std::vector<bool> read = task_.types_read(plan_.manifest.schema);
    for (size_t type = 0; type < read.size(); ++type) {
      if (model_.row_widths[type] > 0 && (model_.layers > 0 || own_.on_links() || read[type]))
        return true;
    }
    return false;
  }

  bool has_dropout() const {
    const DecoderKind decoder = task_.decoder.kind;
    if (decoder == DecoderKind::kDenseBi || decoder == DecoderKind::kMlpWithFeatures ||
        decoder == DecoderKind::kEdgeReconstruction) {
      return true;
    }
    if (model_.encoder >= kLearnable || model_.is_light()) return false;
    return model_.input_relu || model_.input_ffn_layers > 0 || model_.layers > 1 ||
           model_.is_homogeneous() || model_.encoder == kHgt || model_.has_edge_features();
  }

  void look_at_text() {
    detail(true, {"distill_lm_models", "textual_data_path", "max_distill_step", "max_seq_len"},
           "only distill uses that");
    request(model_.has_only_rows(), {"node_lm_models"}, encoder("has no input layer"), kEncoder);
    detail(model_.language_models.empty(), {"cache_lm_embed"}, kNoText);
  }

  void look_at_tuning() {
    const TextConfig& text = job_.text;
    const Words tuning = {"lm_train_nodes", "lm_tune_lr", "freeze_lm_encoder_epochs"};
    detail(!plan_.glem, {"use_pseudolabel"}, "only glem uses that");
    detail(model_.language_models.empty(), tuning, kNoText);
    const int64_t epochs = job_.num_epochs.value_or(INT64_MAX);
    detail(epochs <= plan_.glem.value_or(GlemConfig()).num_pretrain_epochs, {"use_pseudolabel"},
           "num_epochs is not above glem's num_pretrain_epochs");
    detail(epochs <= text.freeze_lm_encoder_epochs, {"lm_train_nodes", "lm_tune_lr"},
           "freeze_lm_encoder_epochs covers all of num_epochs");
    detail(text.lm_train_nodes == 0, {"lm_tune_lr", "freeze_lm_encoder_epochs"},
           "lm_train_nodes is 0, which freezes the language model");
    const auto tuned =
        std::ranges::count(model_.language_models, true, &LanguageModelSpec::is_tuned);
    detail(tuned == 0, tuning, "freeze_inputs freezes every language model");
    detail(tuned == std::ssize(model_.language_models) && Phase::of(plan_, 0, 2).tunes_text,
           {"cache_lm_embed"}, "the language model changes from the first step on");
  }

  bool has_categories() const {
    return std::ranges::any_of(model_.encoded, [](const std::vector<EncodedInput>& inputs) {
      return std::ranges::any_of(inputs,
                                 [](const EncodedInput& input) { return !input.language_model; });
    });
  }

  /// Whether `node_feat_name` names anything but the texts that the `lm` encoder reads.
  bool lists_unread_features() const {
    const auto is_read = [&](const std::string& name) {
      return std::ranges::any_of(
          model_.encoded, [&](const auto& inputs) { return find_named(inputs, name).has_value(); });
    };
    return std::ranges::any_of(
        parse_features(job_.node_feat_name, ""),
        [&](const FeatureChoice& choice) { return !std::ranges::all_of(choice.columns, is_read); });
  }

  void look_at_inputs() {
    if (model_.encoder == kLm) {
      const std::string why = encoder("gives the texts' vectors as they are");
      detail(lists_unread_features(), {"node_feat_name"}, encoder("reads only text"));
      detail(true, {"input_activate", "num_ffn_layers_in_input", "use_node_embeddings"}, why);
      detail(job_.hidden_size != model_.hidden_size, {"hidden_size"}, why);
    }
    detail(!has_categories(), {"category_embed_size"}, "the model reads no category_embedding");
    request(model_.has_only_rows(), {"node_feat_name", "input_activate", "num_ffn_layers_in_input"},
            encoder("has no input layer"), kEncoder);
    detail(model_.has_only_rows(), {"use_node_embeddings"}, encoder("has only rows"));
    request(model_.has_edge_features() && !samples_edge_features(), {"edge_feat_name"},
            "no messages pass on those relations, because of fanout or remove_target_edge_type");
    detail(!model_.has_edge_features(), {"edge_feat_mp_op"}, "no edge_feat_name is given",
           "edge_feat_name");
    request(model_.is_homogeneous(), {"edge_feat_mp_op"},
            encoder("has its own way to use edge features"));
    detail(model_.constructing.empty(), {"construct_feat_fanout"},
           "no construct_feat_ntype is given", "construct_feat_ntype");
  }

  void look_without_layers() {
    const std::string why = encoder("passes no messages");
    detail(job_.num_layers > 0, {"num_layers"}, why);
    detail(true,
           {"fanout", "eval_fanout", "num_heads", "remove_target_edge_type",
            "exclude_training_targets"},
           why);
    request(true,
            {"num_bases", "use_self_loop", "sage_aggregator", "use_residual", "gnn_norm",
             "num_ffn_layers_in_gnn"},
            why, kEncoder);
    request(job_.out_emb_size != model_.out_size, {"out_emb_size"},
            encoder("gives embeddings of hidden_size"));
  }

  void look_at_layers() {
    const EncoderKind kind = model_.encoder;
    request(model_.is_light(), {"gnn_norm", "num_ffn_layers_in_gnn", "use_residual"},
            encoder("only averages"), kEncoder);
    request(model_.is_light() && job_.out_emb_size != model_.out_size, {"out_emb_size"},
            encoder("gives embeddings of hidden_size"));
    detail(kind == kRgcn || kind == kSage || kind == kLightGcn, {"num_heads"},
           encoder("has no attention"));
    request(kind != kRgcn, {"num_bases"}, "only rgcn builds its weights from bases", kEncoder);
    detail(model_.bases == 0 && job_.num_bases > 0, {"num_bases"},
           "the graph has no more relations than that");
    request(kind > kRgat, {"use_self_loop"}, "only rgcn and rgat can choose that", kEncoder);
    request(kind != kSage, {"sage_aggregator"}, "it is only for sage", kEncoder);
    request(kind == kGat || kind == kGatV2, {"gnn_norm"}, encoder("has no norm"));
    const std::string last = encoder("does not apply it to its last layer, and num_layers is 1");
    request(!any_tail([](const ModelSpec::Tail& tail) { return tail.norm != Norm::kNone; }),
            {"gnn_norm"}, last, "num_layers");
    request(!has_layer_ffn(), {"num_ffn_layers_in_gnn"}, last, "num_layers");
    request(job_.out_emb_size != model_.out_size, {"out_emb_size"},
            "a single layer has the width hidden_size");
    detail(!own_.on_links() && own_.remove_target_edge_type, {"exclude_training_targets"},
           "remove_target_edge_type keeps all of those edges out");
  }

  void look_at_decoder() {
    const DecoderSpec& decoder = task_.decoder;
    if (own_.on_links()) {
      detail(!decoder.has_relation_rows(), {"gamma"}, "dot_product has no margin and no weights");
      return;
    }
    const LossSpec::Kind loss = decoder.loss.kind;
    detail(loss != LossSpec::Kind::kFocal && loss != LossSpec::Kind::kShrinkage, {"alpha", "gamma"},
           own_.classifies() ? "class_loss_func is not focal"
                             : "regression_loss_func is not shrinkage",
           own_.classifies() ? "class_loss_func" : "regression_loss_func");
    detail(decoder.kind != DecoderKind::kDenseBi, {"num_decoder_basis"},
           "it is only for DenseBiDecoder");
    request(decoder.kind != DecoderKind::kMlpWithFeatures, {"decoder_edge_feat", "decoder_norm"},
            "it is only for the decoder_type MLPEFeatEdgeDecoder", "decoder_type");
  }

  void look_at_training() {
    detail(!has_dropout(), {"dropout"}, "this model has no hidden states to drop");
    detail(!trains_rows(), {"sparse_optimizer_lr"}, "the targets depend on no learnable rows");
    request(model_.has_only_rows() && parameter_specs(plan_.manifest.schema, model_).empty(),
            {"wd_l2norm", "alpha_l2norm", "max_grad_norm"}, "this model has only learnable rows",
            kEncoder);
    detail(!job_.max_grad_norm, {"grad_norm_type"}, "no max_grad_norm is given", "max_grad_norm");
    detail(own_.global_batch_size.has_value(), {"batch_size"}, "global_batch_size replaces it");
    detail(!job_.use_early_stop,
           {"early_stop_burnin_rounds", "early_stop_rounds", "early_stop_strategy"},
           "use_early_stop is not set", "use_early_stop");
    request(plan_.selecting_score.empty(), {"use_early_stop"}, "there is no validation to stop on",
            "no_validation");
    detail(!task_.is_scored(), {"eval_frequency", "fixed_test_size", "model_select_etype"},
           "nothing is evaluated");
  }

  /// Whether `eval_etype` names a relation without the task's splits, while another has them.
  bool evaluates_the_wrong_relation() const {
    const Schema& schema = plan_.manifest.schema;
    const auto is_split = [&](const Relation& relation) {
      return find_named(relation.splits, task_.mask(Split::kValidation)) ||
             find_named(relation.splits, task_.mask(Split::kTest));
    };
    return std::ranges::any_of(schema.relations, is_split) &&
           std::ranges::any_of(own_.eval_etype, [&](const std::string& name) {
             return !is_split(schema.relations[schema.relation(name, "eval_etype")]);
           });
  }

  void look_at_evaluation() {
    // A checkpoint keeps these options, so they may be meant for a later `infer`.
    if (job_.no_validation) return;
    request(own_.on_links() && plan_.trains() && evaluates_the_wrong_relation(), {"eval_etype"},
            "it names a relation without validation or test edges");
    const bool is_scored = task_.eval_count(Split::kTest) > 0 ||
                           (plan_.trains() && task_.eval_count(Split::kValidation) > 0);
    detail(!is_scored,
           {"eval_metric", "eval_etype", "eval_negative_sampler", "num_negative_edges_eval",
            "eval_etypes_negative_dstnode", "report_eval_per_type"},
           "the targets have no labelled split to evaluate");
    detail(std::ranges::none_of(task_.metrics, &Metric::takes_a_class) &&
               task_.decoder.loss.kind != LossSpec::Kind::kFocal,
           {"positive_class"}, "no eval_metric is about one class");
    if (!own_.on_links()) return;
    detail(std::ranges::all_of(task_.metrics, &Metric::is_of_lists),
           {"eval_negative_sampler", "num_negative_edges_eval", "eval_etypes_negative_dstnode"},
           "every eval_metric ranks all nodes");
    const bool are_stored = std::ranges::all_of(task_.eval_relations, [&](int r) {
      return task_.link_columns[r].fixed_negatives.has_value();
    });
    detail(are_stored, {"num_negative_edges_eval", "eval_negative_sampler"},
           "eval_etypes_negative_dstnode gives the candidates");
    detail(own_.eval_negative_sampler == Candidates::kFiltered, {"num_negative_edges_eval"},
           "filtered ranking takes all nodes");
  }

  void look_at_answers() {
    const AnswerConfig& answer = job_.answer;
    detail(!job_.answers(), {"relation", "id_columns", "hide_splits"}, "no pairs are given",
           "pairs");
    if (!job_.answers()) return;
    detail(true, {"save_embed_path"}, "embed writes embeddings, and this job does not");
    detail(true, {"preserve_input"}, "answers are written only as tables");
    detail(true,
           {"eval_metric", "eval_etype", "eval_negative_sampler", "num_negative_edges_eval",
            "eval_etypes_negative_dstnode", "report_eval_per_type", "infer_all_target_nodes"},
           "this job evaluates nothing");
    detail(job_.command == Command::kServe,
           {"save_prediction_path", "output_format", "output_chunk_size"},
           "a server writes no results");
    if (job_.command != Command::kRecommend) return;
    const Relation& relation = plan_.manifest.schema.relations[plan_.asked_relation().relation];
    request(relation.source_type != relation.dest_type, {"exclude_self"},
            "the sources and the destinations are of different types");
    request(answer.sources.empty(), {"id_columns"}, "no sources are given");
    request(answer.index.empty(), {"index_search"}, "no index is given");
  }

  void look_at_results() {
    if (!job_.save_prediction_path.empty()) return;
    detail(true, {"save_prediction_path"}, "this job predicts no labels");
    detail(!plan_.trains(), {"return_proba", "infer_all_target_nodes"},
           "no save_prediction_path is given");
  }

  static constexpr const char* kEncoder = "model_encoder_type";

  const Plan& plan_;
  const TaskPlan& task_;
  const JobConfig& job_;
  const TaskConfig& own_;
  const ModelSpec& model_;
  std::map<std::string, Idleness> found_;
};

}  // namespace

std::map<std::string, Idleness> idle_options(const Plan& plan, const TaskPlan& task) {
  return IdleFinder(plan, task).find();
}

}  // namespace squall

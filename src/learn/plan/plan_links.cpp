#include "base/text.h"
#include "learn/models/parameter_scope.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

std::vector<int> plan_relations(const Words& names, const Schema& schema, std::string_view option) {
  std::vector<bool> named(schema.num_relations(), names.empty());
  for (const std::string& name : names) named[schema.relation(name, option)] = true;
  std::vector<int> relations;
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (named[r]) relations.push_back(r);
  }
  return relations;
}

void plan_decoder(Plan& plan, const TaskConfig& config, DecoderSpec& spec) {
  using enum LossSpec::Kind;
  constexpr std::array kDecoders = {DecoderKind::kDistMult, DecoderKind::kDotProduct,
                                    DecoderKind::kRotatE, DecoderKind::kTransEL1,
                                    DecoderKind::kTransEL2};
  spec.kind = kDecoders.at(static_cast<size_t>(config.lp_decoder_type));
  if (spec.kind == DecoderKind::kRotatE && plan.model.out_size % 2 != 0) {
    reject("lp_decoder_type rotate needs embeddings of an even width, not {}", plan.model.out_size);
  }
  spec.margin = config.gamma.value_or(12);
  constexpr std::array kLosses = {kCrossEntropy, kContrastive, kBpr};
  spec.loss = {
      .kind = config.adversarial_temperature ? kAdversarial
                                             : kLosses.at(static_cast<size_t>(config.lp_loss_func)),
      .weight = config.task_weight,
      .temperature =
          config.adversarial_temperature.value_or(config.contrastive_loss_temperature.value_or(1))};
  spec.unit_length = config.lp_embed_normalizer == Normalizer::kByLoss
                         ? spec.loss.kind == kContrastive
                         : config.lp_embed_normalizer == Normalizer::kL2;
}

void plan_columns(const Plan& plan, TaskPlan& task) {
  using enum ColumnRole;
  const Schema& schema = plan.manifest.schema;
  const TaskConfig& config = task.config;
  task.link_columns.resize(schema.num_relations());
  const auto fill = [&](const Words& words, std::string_view option, std::span<const int> usual,
                        auto member) {
    const std::vector<Words> names = words_by_relation(words, schema, usual, option);
    for (const int r : usual) {
      if (names[r].empty()) continue;
      const Relation& relation = schema.relations[r];
      const bool weighs = member == &LinkColumns::weights;
      const std::string name = join(names[r], ",");
      const int column =
          weighs ? find_column(relation, name, {kFeature, kRegressionLabel, kClassLabel}, "column",
                               option)
                 : find_column(relation, name, {kHardNegatives}, "edge_dst_hard_negative column",
                               option);
      if (weighs && relation.columns[column].width != 1)
        reject("{}: {} is not one number for each edge", option, quote(name));
      task.link_columns[r].*member = column;
    }
  };
  if (task.is_scored()) {
    fill(config.eval_etypes_negative_dstnode, "eval_etypes_negative_dstnode", task.eval_relations,
         &LinkColumns::fixed_negatives);
  }
  if (!plan.trains()) return;
  fill(config.lp_edge_weight_for_loss, "lp_edge_weight_for_loss", task.train_relations,
       &LinkColumns::weights);
  fill(config.train_etypes_negative_dstnode, "train_etypes_negative_dstnode", task.train_relations,
       &LinkColumns::hard_negatives);
  const auto counts = words_by_relation(config.num_train_hard_negatives, schema,
                                        task.train_relations, "num_train_hard_negatives");
  for (const int r : task.train_relations) {
    const int64_t count = counts[r].empty() ? config.num_negative_edges
                                            : parse_integer(join(counts[r], ",")).value_or(-1);
    if (count < 0)
      reject("num_train_hard_negatives: {} is not a number of negatives",
             quote(join(counts[r], ",")));
    task.link_columns[r].hard_count = std::min(count, config.num_negative_edges);
  }
}

/// Most decoders have a row for each relation, which only training on that relation changes.
bool lacks_trained_row(const Plan& plan, const TaskPlan& task, int relation) {
  // Whether a restored model has it shows when that is loaded.
  const bool may_have_it = plan.changes_weights() && !plan.config.restore_model_path.empty() &&
                           has_part(plan.restoring.parts, ModelPart::kDecoder) &&
                           !task.config.eval_etype.empty();
  return task.decoder.has_relation_rows() && !may_have_it &&
         std::ranges::count(task.train_relations, relation) == 0;
}

/// What keeps the relation from being scored, as the end of a sentence about it.
std::optional<std::string_view> why_untrained(const Plan& plan, const TaskPlan& task, int r) {
  const Schema& schema = plan.manifest.schema;
  // The last layer is trained only for the types at the ends of the trained relations.
  const std::vector<bool> trained = end_types(schema, task.train_relations);
  if (!trained[schema.relations[r].source_type] || !trained[schema.relations[r].dest_type]) {
    return "has an end that no relation of train_etype has, so its scores would come from "
           "untrained weights. Add it to train_etype.";
  }
  if (!lacks_trained_row(plan, task, r)) return std::nullopt;
  return "is not trained on, so the decoder has learned nothing to score it with. Add it to "
         "train_etype, or use lp_decoder_type dot_product.";
}

void require_training_edges(const Relation& relation, const std::string& split) {
  check_split_name(relation, split);
  if (relation.splits.empty() || relation.count() == 0 || relation.split_count(split) > 0) return;
  reject("train_etype: {} has no edges in {}. Leave it out, or give it training edges.",
         quote(relation.name), split);
}

void plan_evaluation(Plan& plan, TaskPlan& task) {
  const Schema& schema = plan.manifest.schema;
  const TaskConfig& config = task.config;
  if (plan.config.no_validation || !plan.config.evaluates()) return;
  for (const int r : plan_relations(config.eval_etype, schema, "eval_etype")) {
    const int64_t validation = schema.relations[r].split_count(task.mask(Split::kValidation));
    const int64_t test = schema.relations[r].split_count(task.mask(Split::kTest));
    if (validation + test == 0) continue;
    if (const auto cause = why_untrained(plan, task, r)) {
      if (config.eval_etype.empty()) continue;
      reject("eval_etype: {} {}", quote(schema.relations[r].name), *cause);
    }
    task.eval_counts[1] += validation;
    task.eval_counts[2] += test;
    task.eval_relations.push_back(r);
  }
  if (lower_case(config.model_select_etype) == "all") return;
  const int chosen = schema.relation(config.model_select_etype, "model_select_etype");
  task.config.model_select_etype = schema.relations[chosen].name;
  task.config.report_eval_per_type = true;
  if (plan.trains() && (std::ranges::count(task.eval_relations, chosen) == 0 ||
                        schema.relations[chosen].split_count(task.mask(Split::kValidation)) == 0)) {
    reject("model_select_etype: {} is not among the relations that are validated",
           quote(config.model_select_etype));
  }
}

}  // namespace

void plan_links(Plan& plan, TaskPlan& task) {
  const TaskConfig& config = task.config;
  const Schema& schema = plan.manifest.schema;
  plan_decoder(plan, config, task.decoder);
  task.view.unit_length = task.decoder.unit_length;
  if (config.eval_negative_sampler == Candidates::kFiltered ||
      std::ranges::any_of(task.metrics, &Metric::is_of_lists))
    task.view.layerwise = true;
  task.train_relations = plan_relations(config.train_etype, schema, "train_etype");
  // Another graph's training edges say nothing of what a restored model was trained on.
  if (!plan.trains()) plan_evaluation(plan, task);
  for (const int r : all_relations(schema))
    task.unscorable.push_back(why_untrained(plan, task, r).value_or(""));
  const auto has_split = [&](const Twin& twin) {
    return !schema.relations[twin.relation].splits.empty();
  };
  std::erase_if(task.train_relations, [&](int r) {
    const Relation& relation = schema.relations[r];
    if (plan.trains() && !config.train_etype.empty())
      require_training_edges(relation, task.mask(Split::kTrain));
    if (!relation.splits.empty()) return relation.split_count(task.mask(Split::kTrain)) == 0;
    // Unless it is named, a reverse relation is trained on through the one that has the split.
    return relation.count() == 0 ||
           (config.train_etype.empty() && std::ranges::any_of(plan.twins[r], has_split));
  });
  const auto has_training = [&](const Relation& relation) {
    return relation.split_count(task.mask(Split::kTrain)) > 0;
  };
  if (plan.trains() && config.train_etype.empty() &&
      std::ranges::none_of(schema.relations, has_training)) {
    for (const Relation& relation : schema.relations)
      check_split_name(relation, task.mask(Split::kTrain));
  }
  if (plan.trains() && task.train_relations.empty()) {
    reject(
        "train_etype: none of these relations has training edges. Give one a link_prediction label "
        "with a split, and construct the graph again.");
  }
  if (plan.trains()) plan_evaluation(plan, task);
  plan_columns(plan, task);
}

}  // namespace squall

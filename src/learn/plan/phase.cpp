#include "learn/plan/phase.h"

#include "learn/models/parameters.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

constexpr const char* kTextDecoder = "lm";

bool lists(const Words& groups, std::string_view group) {
  return std::ranges::count(groups, group) > 0;
}

}  // namespace

void plan_glem(Plan& plan) {
  plan.glem = parse_training_method(plan.config.text.training_method);
  if (!plan.glem) return;
  ModelSpec& model = plan.model;
  if (plan.tasks.size() > 1 || plan.config.task != TaskKind::kNodeClassification)
    reject("training_method glem is for the classification of one node type");
  const auto is_text = [](const EncodedInput& input) { return input.language_model.has_value(); };
  if (model.layers == 0 || std::ranges::none_of(model.encoded[plan.tasks[0].target], is_text))
    reject("training_method glem needs a GNN, and a language model for the targets' own text");
  if (model.out_size != model.hidden_size)
    reject("training_method glem needs out_emb_size to be hidden_size");
  if (plan.trains() && plan.config.text.lm_train_nodes != 0 &&
      !lists(plan.glem->lm_param_group, "pure_lm") &&
      !lists(plan.glem->gnn_param_group, "pure_lm")) {
    reject("training_method: lm_train_nodes would be ignored, as neither param_group has pure_lm");
  }
  plan.tasks[0].side = Side::kGnn;
  TaskPlan text = plan.tasks[0];
  text.side = Side::kText;
  text.decoder.name = kTextDecoder;
  text.view.fanouts.clear();
  for (std::vector<int64_t>& counts : text.train_fanouts) std::ranges::fill(counts, 0);
  model.decoders.push_back(text.decoder);
  plan.tasks.insert(plan.glem->inference_using_gnn ? plan.tasks.end() : plan.tasks.begin(),
                    std::move(text));
  plan.tasks[1].only_trains = true;
  plan.tasks[1].eval_counts = {};
  plan.view = plan.tasks[0].view;
}

Phase Phase::of(const Plan& plan, int64_t index, int64_t steps_in_epoch) {
  const int64_t epoch = index / steps_in_epoch;
  Phase phase;
  if (plan.glem) {
    const bool is_first_pass = index % steps_in_epoch < steps_in_epoch / 2;
    phase.side = is_first_pass == plan.glem->em_order_gnn_first ? Side::kGnn : Side::kText;
    phase.is_taught = epoch >= plan.glem->num_pretrain_epochs;
  }
  phase.tunes_text =
      std::ranges::any_of(plan.model.language_models, &LanguageModelSpec::is_tuned) &&
      epoch >= plan.config.text.freeze_lm_encoder_epochs && phase.trains_group(plan, "pure_lm");
  return phase;
}

bool Phase::trains_group(const Plan& plan, std::string_view group) const {
  if (!plan.glem) return true;
  const bool is_of_text = lists(plan.glem->lm_param_group, group);
  // A group that neither side lists would otherwise keep its random start.
  return side == Side::kText ? is_of_text : !is_of_text || lists(plan.glem->gnn_param_group, group);
}

bool Phase::trains_parameter(const Plan& plan, std::string_view name) const {
  if (part_of(name) == ModelPart::kText) return tunes_text;
  if (!plan.glem) return true;
  if (part_of(name) != ModelPart::kNodeInput)
    return name.starts_with(DecoderSpec{kTextDecoder}.scope()) == (side == Side::kText);
  return trains_group(plan, name.ends_with("/rows") || name.ends_with("/join")
                                ? "node_proj_matrix"
                                : "node_input_projs");
}

}  // namespace squall

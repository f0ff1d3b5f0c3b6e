#include "learn/train/fused_forms.h"

namespace squall {
namespace {

fused::TargetForm target_form(const Schema& schema, const TaskPlan& task) {
  fused::TargetForm form{task.decoder, task.target, task.target};
  if (!task.config.on_nodes() && !task.config.on_links()) {
    form.source_type = schema.relations[task.target].source_type;
    form.dest_type = schema.relations[task.target].dest_type;
  }
  const auto add = [&](fused::LinkSide side) {
    if (std::ranges::count(form.sides, side) == 0) form.sides.push_back(side);
  };
  for (const int r : task.train_relations) {
    const Relation& relation = schema.relations[r];
    add({relation.source_type, relation.dest_type, false});
    if (task.config.replace_both_ends) add({relation.dest_type, relation.source_type, true});
  }
  return form;
}

}  // namespace

std::vector<fused::TaskForm> task_forms(const Tasks& tasks) {
  std::vector<fused::TaskForm> forms;
  for (const auto& task : tasks) {
    const LoadedModel& model = task->model;
    const fused::TargetForm targets = target_form(model.graph.schema(), task->plan);
    std::vector<bool> types(model.graph.schema().num_node_types());
    if (targets.sides.empty()) types[targets.source_type] = types[targets.dest_type] = true;
    for (const fused::LinkSide& side : targets.sides)
      types[side.anchor_type] = types[side.candidate_type] = true;
    SampleForm sample = model.sample_form(recipe_for(*task, 0, 0), types);
    sample.with_dest_ids = model.plan.model.dropout > 0;
    sample.serves_targets = !task->plan.config.on_nodes();
    sample.excludes = sample.serves_targets && task->plan.config.exclude_training_targets;
    forms.push_back({sample, targets, task->plan.view.skip_last_self});
  }
  return forms;
}

fused::UpdateRule update_rule(const JobConfig& config) {
  return {{config.alpha_l2norm, config.max_grad_norm, config.grad_norm_type},
          config.wd_l2norm,
          config.row_rate()};
}

fused::StepInput step_input(const StepBatch& batch, const std::function<Key(size_t)>& dropout) {
  fused::StepInput input;
  for (const TaskBatch& part : batch) {
    input.dropout.push_back(dropout(input.batches.size()));
    input.batches.push_back(&part.batch);
  }
  return input;
}

std::vector<int> types_on_host(const LoadedModel& model) {
  const RowTables tables = RowTables::of(model.rows, *model.pipeline.inputs().resident());
  std::vector<int> types;
  for (int type = 0; type < std::ssize(tables.device); ++type) {
    if (tables.stays_on_host(type)) types.push_back(type);
  }
  return types;
}

std::vector<GradientsOfRows> host_gradients(const fused::Step& step, const StepBatch& batch,
                                            int type) {
  std::vector<GradientsOfRows> parts;
  for (const TaskBatch& part : batch) {
    Buffer<GlobalId> nodes = part.batch.row_route.all_asked(type);
    const Matrix gradients = step.host_gradients(parts.size(), type, std::ssize(nodes));
    parts.push_back({std::move(nodes), {RowView::of(gradients)}});
  }
  return parts;
}

}  // namespace squall

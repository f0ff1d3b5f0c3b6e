#include "learn/train/step.h"

#include <cmath>
#include <csignal>

#include "base/signals.h"
#include "engine/fetch/id_index.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

/// Collective. Sums the loss and the sizes over the ranks, and has them agree on any signal.
StepRecord total_up(const TrainingRun& run, const StepBatch& batch, double loss) {
  Group& group = run.model.group;
  const int signal = take_signal();
  int64_t dests = 0, edges = 0, segments = 0, inputs = 0, learnable = 0;
  for (const TaskBatch& part : batch) {
    dests += part.size.first_layer_dests;
    edges += part.size.edges;
    segments += part.size.segments;
    inputs += part.size.inputs;
    learnable += part.size.learnable_inputs;
  }
  const std::vector<double> sums =
      group.sum("loss", {loss, double(dests), double(edges), double(inputs), double(learnable),
                         static_cast<double>(run.bytes_sent()), double(signal == SIGTERM),
                         double(signal == SIGUSR1), double(segments), double(signal == SIGPIPE)});
  const int lesser_signal = sums[7] > 0 ? SIGUSR1 : SIGPIPE * int{sums[9] > 0};
  return {.loss = sums[0],
          .first_layer_dests = std::llround(sums[1]),
          .edges = std::llround(sums[2]),
          .segments = std::llround(sums[8]),
          .inputs = std::llround(sums[3]),
          .learnable_inputs = std::llround(sums[4]),
          .bytes_sent = std::llround(sums[5]),
          .signal = sums[6] > 0 ? SIGTERM : lesser_signal};
}

/// A row that several tasks use gets one update, from the sum of their gradients.
void update_rows(TrainingRun& run, const StepBatch& batch, std::vector<TaskGradients> gradients) {
  const LoadedModel& model = run.model;
  InputStore& inputs = model.pipeline.inputs();
  const double rate = model.config.sparse_optimizer_lr.value_or(model.config.lr.value_or(0));
  for (int type = 0; type < model.graph.schema().num_node_types(); ++type) {
    const int64_t width = model.plan.model.row_widths[type];
    if (width == 0) continue;
    if (batch.size() == 1) {
      inputs.update(run.optimiser.rows, type, batch[0].updated_rows.nodes[type],
                    std::move(gradients[0].rows[type]), rate);
      continue;
    }
    NodeIndex index;
    std::vector<Buffer<LocalId>> places;
    for (const TaskBatch& part : batch) places.push_back(index.add(part.updated_rows.nodes[type]));
    const Matrix sum = Matrix::zeros(std::ssize(index.ids()), width);
    for (size_t task = 0; task < batch.size(); ++task) {
      const RowView rows = on_host(std::move(gradients[task].rows[type]));
      for (size_t i = 0; i < places[task].size(); ++i)
        simd::add_scaled(sum.row(places[task][i]), rows.rows[i], 1, width);
    }
    inputs.update(run.optimiser.rows, type, index.ids(), {RowView::of(sum)}, rate);
  }
}

BatchRecipe recipe_for(const Task& task, int number, int64_t index) {
  const ModelSpec& spec = task.model.plan.model;
  return {.fanouts = task.plan.train_fanouts,
          .first_stage = 0,
          .end_stage = spec.stages(),
          .key = step_key(task.model.key, "neighbours", number, index),
          .partial_sums = spec.only_averages(0),
          .with_originals = spec.drops_inputs()};
}

}  // namespace

Batch sample_task(Group& group, const Task& task, const Schedule& schedule, int number,
                  int64_t index) {
  Targets targets = task.targets(group, schedule.ordinals(number, index),
                                 step_key(task.model.key, "negatives", number, index));
  return task.model.pipeline.sample(group, recipe_for(task, number, index), std::move(targets));
}

void fill_cache(TrainingRun& run, const Tasks& tasks, const Schedule& schedule) {
  const auto inputs_of_step = [&](int64_t index) {
    std::vector<NodeSet> inputs;
    for (int t = 0; t < std::ssize(tasks); ++t)
      inputs.push_back(sample_task(run.prefetch, *tasks[t], schedule, t, index).sample.inputs);
    return inputs;
  };
  run.model.pipeline.fill_cache(run.prefetch, run.model.plan.cache_limit(),
                                schedule.steps_in_epoch(), inputs_of_step);
}

StepBatch prepare_step(Group& group, const Tasks& tasks, const Schedule& schedule, int64_t index) {
  StepBatch parts(tasks.size());
  for (int t = 0; t < std::ssize(tasks); ++t) {
    TaskBatch& part = parts[t];
    const Pipeline& pipeline = tasks[t]->model.pipeline;
    Laps laps(group, part.breakdown);
    part.batch = sample_task(group, *tasks[t], schedule, t, index);
    laps.end(&Breakdown::sampling);
    part.size = pipeline.measure(part.batch.sample);
    part.breakdown.remote_inputs = part.size.remote_inputs;
    part.breakdown.cache_hits = part.size.cache_hits;
    pipeline.fetch(group, recipe_for(*tasks[t], t, index), part.batch);
    part.updated_rows = merge_asked(part.batch.row_route);
    laps.end(&Breakdown::fetching);
  }
  return parts;
}

TaskGradients compute_gradients(const Task& task, TaskBatch& part, Key dropout, Laps& laps) {
  LoadedModel& model = task.model;
  Group& group = model.group;
  Batch& batch = part.batch;
  EncoderInputs inputs{.features = std::move(batch.features),
                       .rows = model.pipeline.inputs().pull(group, batch.row_route),
                       .originals = std::move(batch.originals),
                       .skip_last_self = task.plan.view.skip_last_self};
  const Encoding encoding =
      encode_for_training(model.dense, batch.sample.blocks, std::move(inputs), dropout);
  const Loss loss = task.loss(
      batch.targets, pull_asked(group, batch.target_route, batch.seeds, encoding.embeddings),
      dropout.with("decoder"));
  laps.end_work(&Breakdown::forward);
  std::vector<Rows> rows =
      encoding.backward(push_rows(group, batch.target_route, batch.seeds, loss.gradients));
  // A lone rank's gradients are already where they belong, which may be a device.
  if (group.size() > 1)
    rows = as_rows(push_rows(group, batch.row_route, part.updated_rows, on_host(std::move(rows))));
  laps.end_work(&Breakdown::backward);
  return {loss.value, std::move(rows)};
}

StepRecord train_step(TrainingRun& run, const Tasks& tasks, const Schedule& schedule,
                      StepBatch batch, int64_t index, Laps& laps) {
  LoadedModel& model = run.model;
  std::vector<TaskGradients> gradients;
  double loss = 0;
  for (size_t t = 0; t < tasks.size(); ++t) {
    gradients.push_back(
        compute_gradients(*tasks[t], batch[t], step_key(model.key, "dropout", t, index), laps));
    loss += gradients.back().loss;
  }
  model.dense.sum_gradients(model.group);
  StepRecord record = total_up(run, batch, loss);
  record.step = index + 1;
  record.epoch = index / schedule.steps_in_epoch();
  const JobConfig& config = model.config;
  record.loss +=
      model.dense.regularise({config.alpha_l2norm, config.max_grad_norm, config.grad_norm_type});
  if (!std::isfinite(record.loss)) {
    fail(
        "the loss is {} at step {} (epoch {}). Lower lr, or look for huge or missing feature "
        "values.",
        std::isnan(record.loss) ? "NaN" : "infinite", record.step, record.epoch);
  }
  run.optimiser.dense.update(config.lr.value_or(0), config.wd_l2norm, model.group.size());
  update_rows(run, batch, std::move(gradients));
  laps.end_work(&Breakdown::update);
  return record;
}

}  // namespace squall

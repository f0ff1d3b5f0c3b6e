#include "learn/train/step.h"

#include <cmath>
#include <csignal>

#include "base/signals.h"
#include "engine/fetch/id_index.h"
#include "engine/kernels/simd.h"
#include "engine/supply/device_data.h"
#include "learn/model/learning_rates.h"

namespace squall {
namespace {

/// Collective. `route` is the number of the task's own among those of the `encoded` inputs.
TaskGradients task_gradients(const Task& task, TaskBatch& part, Key dropout,
                             std::optional<EncodedStep>& encoded, size_t route, Laps& laps) {
  LoadedModel& model = task.model;
  Group& group = model.group;
  Batch& batch = part.batch;
  EncoderInputs inputs{.features = std::move(batch.features),
                       .rows = model.pipeline.inputs().pull(group, batch.row_route),
                       .encoded = encoded ? encoded->pull(route) : std::vector<Rows>(),
                       .encoded_want_gradients = encoded && encoded->wants_gradients(),
                       .originals = std::move(batch.originals),
                       .degrees = model.degrees_of(batch),
                       .skip_last_self = task.plan.view.skip_last_self};
  const Encoding encoding =
      encode_for_training(model.dense, batch.sample.blocks, std::move(inputs), dropout);
  const Loss loss = task.loss(
      batch.targets, pull_asked(group, batch.target_route, batch.seeds, encoding.embeddings),
      dropout.with("decoder"));
  laps.end_work(&Breakdown::forward);
  auto [rows, of_encoded] =
      encoding.backward(push_rows(group, batch.target_route, batch.seeds, loss.gradients));
  // A lone rank's gradients are already where they belong, which may be a device.
  if (group.size() > 1)
    rows = as_rows(push_rows(group, batch.row_route, part.updated_rows, on_host(std::move(rows))));
  if (encoded && encoded->wants_gradients()) encoded->push(route, std::move(of_encoded));
  laps.end_work(&Breakdown::backward);
  return {loss.value, std::move(rows)};
}

}  // namespace

Batch aim_task(Group& group, const Task& task, const Schedule& schedule, int number, int64_t index,
               int64_t most_items) {
  std::vector<int64_t> ordinals = schedule.ordinals(number, index);
  ordinals.resize(std::min(std::ssize(ordinals), most_items));
  return task.model.pipeline.aim(
      group, recipe_for(task, number, index),
      task.targets(group, ordinals, step_key(task.model.key, "negatives", number, index)));
}

BatchRecipe recipe_for(const Task& task, int number, int64_t index) {
  const ModelSpec& spec = task.model.plan.model;
  return {.fanouts = task.plan.train_fanouts,
          .first_stage = 0,
          .end_stage = task.plan.view.stages(),
          .key = step_key(task.model.key, "neighbours", number, index),
          .partial_sums = task.plan.view.stages() > 0 && task.model.sends_sums(0),
          .with_originals = spec.drops_inputs()};
}

Batch sample_task(Group& group, const Task& task, const Schedule& schedule, int number,
                  int64_t index) {
  Batch batch = aim_task(group, task, schedule, number, index);
  task.model.pipeline.draw(group, recipe_for(task, number, index), batch);
  return batch;
}

void fill_cache(TrainingRun& run, const Tasks& tasks, const Schedule& schedule) {
  const auto inputs_of_step = [&](int64_t index) {
    std::vector<NodeSet> inputs;
    for (int t = 0; t < std::ssize(tasks); ++t)
      inputs.push_back(sample_task(run.prefetch, *tasks[t], schedule, t, index).sample.inputs);
    return inputs;
  };
  run.model.pipeline.fill_cache(run.prefetch, run.model.memory.cache_limit(run.model.config),
                                schedule.steps_in_epoch(), inputs_of_step);
}

void complete(Group& group, const LoadedModel& model, TaskBatch& part) {
  part.breakdown.remote_inputs = part.size.remote_inputs;
  part.breakdown.cache_hits = part.size.cache_hits;
  if (!model.fused) part.updated_rows = merge_asked(part.batch.row_route);
  if (model.fused && model.fused->has_shards()) Pipeline::bound_all_ranks(group, part.batch);
}

StepBatch prepare_step(Group& group, const Tasks& tasks, const Schedule& schedule, int64_t index,
                       Preparation how) {
  StepBatch parts(tasks.size());
  for (int t = 0; t < std::ssize(tasks); ++t) {
    TaskBatch& part = parts[t];
    const LoadedModel& model = tasks[t]->model;
    const BatchRecipe recipe = recipe_for(*tasks[t], t, index);
    Laps laps(group, part.breakdown);
    part.batch = aim_task(group, *tasks[t], schedule, t, index, how.most_items);
    if (how.drawer == Drawer::kDevice) {
      Pipeline::bound_all_ranks(group, part.batch);
      laps.end(&Breakdown::sampling);
      continue;
    }
    model.pipeline.draw(group, recipe, part.batch);
    laps.end(&Breakdown::sampling);
    part.size = model.pipeline.measure(part.batch.sample);
    model.pipeline.fetch(group, recipe, part.batch);
    complete(group, model, part);
    laps.end(&Breakdown::fetching);
  }
  return parts;
}

void update_rows(TrainingRun& run, int type, std::vector<GradientsOfRows> parts, bool may_repeat,
                 double rate) {
  const LoadedModel& model = run.model;
  InputStore& inputs = model.pipeline.inputs();

  if (!may_repeat)
    return inputs.update(run.optimiser.rows, type, parts[0].nodes, std::move(parts[0].rows), rate);
  NodeIndex index;
  std::vector<Buffer<LocalId>> places;
  for (const GradientsOfRows& part : parts) places.push_back(index.add(part.nodes));
  const Matrix sum = Matrix::zeros(std::ssize(index.ids()), model.plan.model.row_widths[type]);
  for (size_t part = 0; part < parts.size(); ++part) {
    const RowView rows = on_host(std::move(parts[part].rows));
    for (size_t i = 0; i < places[part].size(); ++i)
      simd::add_scaled(sum.row(places[part][i]), rows.rows[i], 1, sum.width);
  }
  inputs.update(run.optimiser.rows, type, index.ids(), {RowView::of(sum)}, rate);
}

StepTally tally_step(const TrainingRun& run, const StepBatch& batch) {
  const int signal = take_signal();
  StepTally tally{.bytes_sent = static_cast<double>(run.bytes_sent()),
                  .terminated = double(signal == SIGTERM),
                  .warned = double(signal == SIGUSR1),
                  .cut_off = double(signal == SIGPIPE)};
  for (const TaskBatch& part : batch) tally += StepTally::of(part.size);
  return tally;
}

StepRecord finish_record(StepRecord record, const Schedule& schedule, int64_t index) {
  record.step = index + 1;
  record.epoch = index / schedule.steps_in_epoch();
  if (!std::isfinite(record.loss)) {
    fail(
        "the loss is {} at step {} (epoch {}). Lower lr, or look for huge or missing feature "
        "values.",
        std::isnan(record.loss) ? "NaN" : "infinite", record.step, record.epoch);
  }
  return record;
}

std::vector<TaskGradients> compute_gradients(const Tasks& tasks, StepBatch& batch,
                                             const Phase& phase,
                                             const std::function<Key(size_t)>& dropout,
                                             Laps& laps) {
  LoadedModel& model = tasks.front()->model;
  std::vector<size_t> trained;
  std::vector<const Route*> routes;
  for (size_t t = 0; t < tasks.size(); ++t) {
    Batch& own = batch[t].batch;
    if (tasks[t]->plan.side == phase.side) {
      trained.push_back(t);
      if (own.encoded_route) routes.push_back(&*own.encoded_route);
    } else if (phase.is_taught) {
      batch[1 - t].batch.targets.taught.labels = teach(*tasks[t], own);
    }
  }
  model.dense.set_tuning(phase.tunes_text);
  std::optional<EncodedStep> encoded;
  if (!routes.empty()) {
    const int64_t room = model.device ? model.device->share_bytes / 4 : model.memory.text_states;
    encoded.emplace(model.encoders, model.group, routes,
                    Tuning{dropout(0).with("text"),
                           phase.tunes_text ? model.config.text.lm_train_nodes : 0, room});
  }
  std::vector<TaskGradients> gradients(tasks.size());
  for (size_t route = 0; const size_t t : trained)
    gradients[t] = task_gradients(*tasks[t], batch[t], dropout(t), encoded, route++, laps);
  if (encoded) encoded->backward();
  laps.end_work(&Breakdown::backward);
  return gradients;
}

StepRecord train_step(TrainingRun& run, const Tasks& tasks, const Schedule& schedule,
                      StepBatch batch, int64_t index, Laps& laps) {
  LoadedModel& model = run.model;
  const Phase phase = schedule.phase(index);
  std::vector<TaskGradients> gradients = compute_gradients(
      tasks, batch, phase, [&](size_t t) { return step_key(model.key, "dropout", t, index); },
      laps);
  double loss = 0;
  for (const TaskGradients& of_task : gradients) loss += of_task.loss;
  const std::vector<Stretch> rates = dense_rates(model.plan, model.dense, phase);
  // What is not trained must not count towards the norm of the gradient.
  for (const Stretch& stretch : rates) {
    if (stretch.rate == 0 && stretch.first < model.dense.active_end())
      model.dense.clear_gradients(stretch.first, stretch.end);
  }
  model.dense.sum_gradients(model.group);
  StepTally tally = (tally_step(run, batch) += {loss}).summed(model.group);
  const JobConfig& config = model.config;
  tally.loss +=
      model.dense.regularise({config.alpha_l2norm, config.max_grad_norm, config.grad_norm_type});
  const StepRecord record = finish_record(tally.record(), schedule, index);
  run.optimiser.dense.update(rates, config.wd_l2norm, model.group.size());
  if (phase.tunes_text) model.encoders.forget_tuned();
  for (int type = 0; type < model.graph.schema().num_node_types(); ++type) {
    const double rate = row_rate(model.plan, type, phase);
    if (model.plan.model.row_widths[type] == 0 || rate == 0) continue;
    std::vector<GradientsOfRows> parts;
    for (size_t t = 0; t < tasks.size(); ++t) {
      if (!gradients[t].rows.empty())
        parts.push_back(
            {std::move(batch[t].updated_rows.nodes[type]), std::move(gradients[t].rows[type])});
    }
    update_rows(run, type, std::move(parts), tasks.size() > 1, rate);
  }
  laps.end_work(&Breakdown::update);
  return record;
}

}  // namespace squall

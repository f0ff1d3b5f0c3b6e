#include "learn/train/step.h"

#include <cmath>
#include <csignal>

#include "base/signals.h"
#include "engine/kernels/simd.h"
#include "engine/fetch/directory.h"
#include "engine/fetch/id_index.h"
#include "learn/train/inputs.h"

namespace squall {
namespace {

/// Collective. Sums the loss and the sizes over the ranks, and has them agree on any signal.
StepRecord total_up(const Job& job, const Batch& batch, double loss) {
  const int signal = take_signal();
  int64_t dests = 0, edges = 0, segments = 0, inputs = 0, learnable = 0;
  for (const TaskBatch& part : batch) {
    if (!part.sample.blocks.empty()) dests += part.sample.blocks.front().num_dests();
    edges += part.edges;
    segments += part.segments;
    inputs += part.input_count;
    learnable += part.learnable_count;
  }
  const std::vector<double> sums = job.group().sum(
      "loss", {loss, double(dests), double(edges), double(inputs), double(learnable),
               static_cast<double>(job.group().bytes_sent() + job.world.prefetch().bytes_sent()),
               double(signal == SIGTERM), double(signal == SIGUSR1), double(segments)});
  return {.loss = sums[0],
          .first_layer_dests = std::llround(sums[1]),
          .edges = std::llround(sums[2]),
          .segments = std::llround(sums[8]),
          .inputs = std::llround(sums[3]),
          .learnable_inputs = std::llround(sums[4]),
          .bytes_sent = std::llround(sums[5]),
          .signal = sums[6] > 0 ? SIGTERM : SIGUSR1 * int{sums[7] > 0}};
}

/// A row that several tasks use gets one update, from the sum of their gradients.
void update_rows(Job& job, const Batch& batch, std::vector<TaskGradients> gradients) {
  const double rate = job.config.sparse_optimizer_lr.value_or(job.config.lr.value_or(0));
  for (int type = 0; type < job.graph.schema().num_node_types(); ++type) {
    const int64_t width = job.plan.model.row_widths[type];
    if (width == 0) continue;
    if (batch.size() == 1) {
      job.inputs->update(type, batch[0].updated_rows.nodes[type],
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
    job.inputs->update(type, index.ids(), {RowView::of(sum)}, rate);
  }
}

void count_sample(const Job& job, TaskBatch& part) {
  const ModelSpec& spec = job.plan.model;
  for (const Block& block : part.sample.blocks) {
    part.edges += block.num_edges();
    part.segments += block.num_dests();
    for (const Segments& edges : block.relations) part.segments += edges.size();
  }
  for (int type = 0; type < std::ssize(part.sample.inputs); ++type) {
    const Buffer<GlobalId>& nodes = part.sample.inputs[type];
    part.input_count += std::ssize(nodes);
    if (spec.row_widths[type] > 0) part.learnable_count += std::ssize(nodes);
    if (spec.features[type].empty() || job.graph.layout().hosts == 1) continue;
    for (const GlobalId node : nodes) {
      part.breakdown.remote_inputs += int{!job.graph.is_local(type, node)};
      part.breakdown.cache_hits += int{job.cache.holds(type, node)};
    }
  }
}

}  // namespace

TaskBatch sample_task(const Job& job, const Tasks& tasks, const Schedule& schedule, int task,
                      int64_t index) {
  Group& group = job.world.prefetch();
  const ModelSpec& spec = job.plan.model;
  TaskBatch part;
  Laps laps(group, part.breakdown);
  part.targets = tasks[task]->targets(group, schedule.ordinals(task, index),
                                      step_key(job.key, "negatives", task, index));
  part.target_route = make_route(job.graph, group, part.targets.nodes, part.targets.holder);
  part.seeds = merge_asked(part.target_route);
  part.sample = sample_blocks(job.graph, group, part.seeds.nodes,
                              {tasks[task]->head.train_fanouts, 0, spec.stages(),
                               step_key(job.key, "neighbours", task, index), job.hidden,
                               part.targets.excluded, spec.edge_features});
  laps.end(&Breakdown::sampling);
  return part;
}

Batch prepare_batch(const Job& job, const Tasks& tasks, const Schedule& schedule, int64_t index) {
  Group& group = job.world.prefetch();
  const ModelSpec& spec = job.plan.model;
  Batch batch;
  for (int t = 0; t < std::ssize(tasks); ++t) {
    TaskBatch& part = batch.emplace_back(sample_task(job, tasks, schedule, t, index));
    Laps laps(group, part.breakdown);
    Sample& sample = part.sample;
    count_sample(job, part);
    use_partial_sums(job, 0, sample);
    part.inputs.features = job.inputs->features(group, sample.inputs, sample.bags);
    if (spec.drops_inputs())
      part.inputs.originals = find_original_ids(job.graph, group, sample.inputs);
    part.inputs.skip_last_self = tasks[t]->head.view.skip_last_self;
    part.row_route = job.rows.values.route_to(group, sample.inputs, sample.bags);
    part.updated_rows = merge_asked(part.row_route);
    laps.end(&Breakdown::fetching);
  }
  return batch;
}

TaskGradients compute_gradients(const Task& task, TaskBatch& batch, Key dropout, Laps& laps) {
  Job& job = task.job;
  Group& group = job.group();
  batch.inputs.rows = job.inputs->pull(group, batch.row_route);
  const Encoding encoding =
      encode_for_training(job.model, batch.sample.blocks, std::move(batch.inputs), dropout);
  const Loss loss = task.loss(
      batch.targets, pull_asked(group, batch.target_route, batch.seeds, encoding.embeddings),
      dropout.with("decoder"));
  laps.end_work(&Breakdown::forward);
  std::vector<Rows> rows =
      encoding.backward(push_rows(group, batch.target_route, batch.seeds, loss.gradients));
  // A lone rank's gradients are already where they belong, which may be a device.
  if (group.size() > 1)
    rows = as_rows(push_rows(group, batch.row_route, batch.updated_rows, on_host(std::move(rows))));
  laps.end_work(&Breakdown::backward);
  return {loss.value, std::move(rows)};
}

StepRecord train_step(Job& job, const Tasks& tasks, const Schedule& schedule, Batch batch,
                      int64_t index, Laps& laps) {
  std::vector<TaskGradients> gradients;
  double loss = 0;
  for (size_t t = 0; t < tasks.size(); ++t) {
    gradients.push_back(
        compute_gradients(*tasks[t], batch[t], step_key(job.key, "dropout", t, index), laps));
    loss += gradients.back().loss;
  }
  job.model.sum_gradients(job.group());
  StepRecord record = total_up(job, batch, loss);
  record.step = index + 1;
  record.epoch = index / schedule.steps_in_epoch();
  const JobConfig& config = job.config;
  record.loss +=
      job.model.regularise({config.alpha_l2norm, config.max_grad_norm, config.grad_norm_type});
  if (!std::isfinite(record.loss)) {
    fail(
        "the loss is {} at step {} (epoch {}). Lower lr, or look for huge or missing feature "
        "values.",
        std::isnan(record.loss) ? "NaN" : "infinite", record.step, record.epoch);
  }
  job.model.update(config.lr.value_or(0), config.wd_l2norm, job.group().size());
  update_rows(job, batch, std::move(gradients));
  laps.end_work(&Breakdown::update);
  return record;
}

}  // namespace squall

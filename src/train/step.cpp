#include "train/step.h"

#include <cmath>
#include <csignal>
#include <numeric>

#include "base/parallel.h"
#include "base/signals.h"
#include "models/encoder.h"

namespace squall {
namespace {

double count_nodes(const std::vector<int64_t>& counts) {
  return static_cast<double>(std::reduce(counts.begin(), counts.end()));
}

/// Collective. Sums the loss and the sizes over the ranks, and has them agree on any signal.
StepRecord total_up(const Job& job, const Batch& batch, double loss) {
  const int signal = take_signal();
  double edges = 0, inputs = 0;
  for (const Block& block : batch.sample.blocks) edges += static_cast<double>(block.num_edges());
  for (const auto& nodes : batch.sample.inputs) inputs += static_cast<double>(nodes.size());
  const std::vector<double> sums = job.group().sum(
      "loss", {loss, static_cast<double>(batch.sample.blocks.front().num_dests()), edges, inputs,
               count_nodes(batch.row_route.counts),
               static_cast<double>(job.group().bytes_sent() + job.world.prefetch().bytes_sent()),
               double(signal == SIGTERM), double(signal == SIGUSR1)});
  return {.loss = sums[0],
          .first_layer_dests = std::llround(sums[1]),
          .edges = std::llround(sums[2]),
          .inputs = std::llround(sums[3]),
          .learnable_inputs = std::llround(sums[4]),
          .bytes_sent = std::llround(sums[5]),
          .signal = sums[6] > 0 ? SIGTERM : SIGUSR1 * int{sums[7] > 0}};
}

}  // namespace

int64_t steps_in_epoch(const Job& job, const Task& task) {
  return divide_up(task.train_count(), job.global_batch_size);
}

Batch prepare_batch(const Job& job, const Task& task, int64_t index) {
  Group& group = job.world.prefetch();
  const Plan& plan = job.plan;
  const int64_t epoch = index / steps_in_epoch(job, task);
  const int64_t first = index % steps_in_epoch(job, task) * job.global_batch_size;
  const Permutation order(job.key.with("order").with(epoch), task.train_count());
  std::vector<int64_t> ordinals(std::min(job.global_batch_size, task.train_count() - first));
  for (int64_t i = 0; i < std::ssize(ordinals); ++i) ordinals[i] = order(first + i);

  Batch batch{task.targets(group, ordinals, job.key.with("negatives").with(index))};
  batch.target_route = make_route(job.graph, group, batch.targets.nodes, batch.targets.holder);
  batch.seeds = merge_asked(batch.target_route);
  batch.sample =
      sample_blocks(job.graph, group, batch.seeds.nodes,
                    {plan.train_fanouts, 0, plan.model.layers,
                     job.key.with("neighbours").with(index), job.hidden, batch.targets.excluded});
  batch.features = fetch_features(job.graph, group, plan.model.features, batch.sample.inputs);
  batch.row_route = job.rows.values.route_to(group, batch.sample.inputs);
  batch.updated_rows = merge_asked(batch.row_route);
  return batch;
}

StepRecord train_step(Job& job, const Task& task, Batch batch, int64_t index) {
  Group& group = job.group();
  const Encoding encoding =
      encode_for_training(job.model, batch.sample.blocks,
                          {std::move(batch.features), job.rows.values.pull(group, batch.row_route)},
                          job.key.with("dropout").with(index));
  const Loss loss = task.loss(
      batch.targets, pull_wanted(group, batch.target_route, batch.seeds, encoding.embeddings));
  const std::vector<Matrix> row_gradients =
      encoding.backward(push_rows(group, batch.target_route, batch.seeds, loss.gradients));

  StepRecord record = total_up(job, batch, loss.value);
  record.epoch = index / steps_in_epoch(job, task);
  record.step = index + 1;
  if (!std::isfinite(record.loss)) {
    fail(
        "the loss is {} at step {} (epoch {}). Lower lr, or look for huge or missing feature "
        "values.",
        std::isnan(record.loss) ? "NaN" : "infinite", record.step, record.epoch);
  }

  const double rate = job.config.lr.value_or(0);
  group.sum_in_place("gradients", job.model.gradients);
  job.model.update(rate, job.config.wd_l2norm);
  job.rows.update(job.graph, batch.updated_rows.nodes,
                  push_rows(group, batch.row_route, batch.updated_rows, row_gradients),
                  job.config.sparse_optimizer_lr.value_or(rate));
  return record;
}

}  // namespace squall

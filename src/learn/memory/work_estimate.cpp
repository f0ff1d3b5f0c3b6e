#include "learn/memory/work_estimate.h"

#include <cmath>
#include <numeric>

#include "engine/sampling/chunks.h"
#include "learn/metrics/label_tally.h"

namespace squall {
namespace {

constexpr double kFloatBytes = 4, kIdBytes = 4;
/// A sampled node was reached by an edge, so it has more of them than the average node.
constexpr double kDegreeBias = 2;
constexpr double kRowsOfEdge = 12, kOutputsInTraining = 5, kOutputsInEvaluation = 3;

using Counts = std::vector<double>;

double sum(const Counts& counts) { return std::reduce(counts.begin(), counts.end()); }

/// The share of the rows that a batch holds as floats of its own. The others are read where they
/// are stored.
double copied_share(const WorkEstimate& work, int type) {
  const NodeType& info = work.plan.manifest.schema.node_types[type];
  const std::vector<int>& columns = work.plan.model.features[type];
  const bool in_place =
      !work.reads_ahead && columns.size() == 1 && info.columns[columns[0]].dtype == DType::kFloat32;
  return in_place ? 1 - 1.0 / work.layout.hosts : 1;
}

double bytes_of_edge(const ModelSpec& spec) {
  if (spec.only_averages(spec.stages() - 1) || (spec.is_light() && spec.fused))
    return 16 * kIdBytes;
  // Without a fused kernel, each operation makes a row for each edge.
  const bool is_fused =
      spec.fused && !spec.has_edge_features() && spec.encoder != EncoderKind::kGatV2;
  return double(spec.hidden_size) * kFloatBytes * (is_fused ? 1 : kRowsOfEdge);
}

/// The decoder's outputs for a rank's share of so many items, and what is made of them.
double output_bytes(const WorkEstimate& work, const TaskPlan& task, int64_t items, double copies) {
  return double(items) / work.layout.world_size() * double(task.decoder.outputs) * kFloatBytes *
         copies;
}

double curve_bytes(const WorkEstimate& work, const TaskPlan& task) {
  const bool keeps = std::ranges::any_of(task.metrics, needs_curve);
  return keeps ? output_bytes(work, task, std::ranges::max(task.eval_counts), 2) : 0;
}

/// Of `draws` among `count` nodes.
double distinct(double draws, int64_t count) {
  return count == 0 ? 0 : -double(count) * std::expm1(-draws / double(count));
}

/// By node type, for a rank's share of `items`. `negatives` are the new nodes for each link.
Counts seeds_of(const Schema& schema, const TaskPlan& task, double items, double negatives) {
  Counts seeds(schema.num_node_types());
  if (task.config.on_nodes()) {
    seeds[task.target] = items;
    return seeds;
  }
  const std::vector<int> relations =
      task.config.on_links() ? task.train_relations : std::vector{task.target};

  for (const int r : relations) {
    seeds[schema.relations[r].source_type] += items / double(relations.size());
    seeds[schema.relations[r].dest_type] +=
        items / double(relations.size()) * (task.config.on_links() ? 1 + negatives : 1);
  }
  return seeds;
}

/// What one rank holds while it computes a sample. Training also keeps each layer's means and
/// gradients, and two samples ahead.
double sample_bytes(const WorkEstimate& work, const Fanouts& fanouts, Counts nodes, bool training) {
  const Schema& schema = work.plan.manifest.schema;
  const ModelSpec& spec = work.plan.model;
  const double row = double(spec.hidden_size) * kFloatBytes;
  double bytes = 0, bias = 1;
  Counts draws = nodes;
  for (size_t t = 0; t < nodes.size(); ++t)
    nodes[t] = std::min(nodes[t], double(schema.node_types[t].count()));
  for (auto layer = fanouts.rbegin(); layer != fanouts.rend(); ++layer, bias = kDegreeBias) {
    bytes += sum(nodes) * row * (training ? 4 : 2);
    for (int r = 0; r < schema.num_relations(); ++r) {
      const Relation& relation = schema.relations[r];
      const double dests = nodes[relation.dest_type];
      const double degree = bias * double(relation.count()) /
                            std::max(1.0, double(schema.node_types[relation.dest_type].count()));
      const double edges =
          std::min(double(relation.count()),
                   dests * ((*layer)[r] < 0 ? degree : std::min(degree, double((*layer)[r]))));
      draws[relation.source_type] += edges;
      bytes += edges * bytes_of_edge(spec) + (training ? std::min(dests, edges) * row : 0);
    }
    for (size_t t = 0; t < nodes.size(); ++t)
      nodes[t] = distinct(draws[t], schema.node_types[t].count());
  }
  for (int t = 0; t < std::ssize(nodes); ++t) {
    const double fetched =
        double(feature_width(schema.node_types[t], spec.features[t])) * copied_share(work, t);
    const double learned =
        double(spec.row_widths[t]) *
        (int{training} + int{work.layout.world_size() > 1} + int{work.reads_ahead});
    // These are made, perhaps sent, and in training have gradients on both sides.
    const double encoded = double(spec.encoded_width(t)) * (training ? 4 : 2);
    bytes += nodes[t] * kFloatBytes *
             (fetched * (training && !work.reads_ahead ? 3 : 1) + learned + encoded);
  }
  return bytes;
}

/// Over all ranks.
int64_t items_in_batch(const Plan& plan, const TaskPlan& task, int64_t most_items) {
  int64_t count = std::ranges::max(task.eval_counts);
  if (task.predicts_labels() && !plan.config.save_prediction_path.empty())
    count = task.target_type(plan.manifest.schema).count();
  if (task.config.on_links() && plan.trains())
    count = std::min(count, task.config.fixed_test_size.value_or(count));
  return std::min({count, task.eval_items(), most_items});
}

int64_t embeddings_in_batch(const Plan& plan, int64_t most_items) {
  int64_t count = 0;
  for (const NodeType& type : plan.manifest.schema.node_types)
    count = std::max(count, type.count());
  return plan.config.save_embed_path.empty()
             ? 0
             : std::min({count, plan.config.eval_batch_size, most_items});
}

/// What one batch of evaluation asks of a rank.
struct Asked {
  /// By type. They are distinct.
  Counts nodes;
  /// Of the lists of negatives, and their scores.
  double bytes = 0;
};

Asked asked_for_links(const Schema& schema, const TaskPlan& task, int r, double edges) {
  // Measured: a negative's place and score, and its ids too unless all edges share it.
  constexpr double kScoreBytes = 8, kDrawnBytes = 36;
  const Relation& relation = schema.relations[r];
  const Candidates kind = task.config.eval_negative_sampler;
  const auto fixed = task.link_columns[r].fixed_negatives;
  const double count = kind == Candidates::kFiltered ? 0
                       : fixed                       ? double(relation.columns[*fixed].width)
                                                     : double(task.config.num_negative_edges_eval);
  const bool is_shared = !fixed && kind == Candidates::kJoint;
  const double drawn = count * (is_shared ? std::min(edges, 1.0) : edges);
  Asked asked{Counts(schema.num_node_types()),
              (fixed ? 1 : 2) * (edges * count * kScoreBytes + drawn * kDrawnBytes)};
  asked.nodes[relation.source_type] += edges + (fixed ? 0 : drawn);
  asked.nodes[relation.dest_type] += edges + drawn;
  for (size_t t = 0; t < asked.nodes.size(); ++t)
    asked.nodes[t] = distinct(asked.nodes[t], schema.node_types[t].count());
  return asked;
}

Asked asked_by(const WorkEstimate& work, const TaskPlan& task, int64_t most_items) {
  const Schema& schema = work.plan.manifest.schema;
  const double all = double(items_in_batch(work.plan, task, most_items));
  const double share = all / work.layout.world_size();
  if (!task.config.on_links()) return {seeds_of(schema, task, share, 0)};
  // Relations are evaluated one at a time. In a filtered ranking, every rank takes every edge.
  const bool is_filtered = task.config.eval_negative_sampler == Candidates::kFiltered;
  Asked most{Counts(schema.num_node_types())};
  for (const int r : task.eval_relations) {
    const Asked asked = asked_for_links(schema, task, r, is_filtered ? all : share);
    if (sum(asked.nodes) > sum(most.nodes)) most.nodes = asked.nodes;
    most.bytes = std::max(most.bytes, asked.bytes);
  }
  return most;
}

/// They are gathered, perhaps received from other ranks, and laid out for a decoder or a file.
double embedding_bytes(const WorkEstimate& work, double nodes) {
  return nodes * double(work.plan.model.out_size) * kFloatBytes *
         (2 + int{work.layout.world_size() > 1});
}

double task_item_bytes(const WorkEstimate& work, const TaskPlan& task, int64_t most_items) {
  const Asked asked = asked_by(work, task, most_items);
  return asked.bytes + embedding_bytes(work, sum(asked.nodes)) +
         output_bytes(work, task, items_in_batch(work.plan, task, most_items),
                      kOutputsInEvaluation);
}

Counts sampled_seeds(const WorkEstimate& work, const TaskPlan& task, int64_t most_items) {
  return asked_by(work, task, task.view.layerwise ? 0 : most_items).nodes;
}

}  // namespace

double WorkEstimate::training_bytes() const {
  if (!plan.trains()) return 0;
  const int64_t of_job = plan.config.global_batch(layout.world_size());
  double bytes = 0;
  for (const TaskPlan& task : plan.tasks) {
    const TaskConfig& config = task.config;
    const int64_t items = plan.global_batch(config, of_job);
    const Counts seeds =
        seeds_of(plan.manifest.schema, task, double(items) / layout.world_size(),
                 is_joint(config.train_negative_sampler) ? 1 : double(config.num_negative_edges));
    bytes += sample_bytes(*this, task.train_fanouts, seeds, true) +
             output_bytes(*this, task, items, kOutputsInTraining);
  }
  return bytes * layout.ranks_per_host;
}

double WorkEstimate::evaluation_bytes(int64_t most_items, int64_t most_seeds) const {
  double bytes = 0;
  for (const TaskPlan& task : plan.tasks) {
    Counts seeds = sampled_seeds(*this, task, most_items);
    const double all = sum(seeds);
    for (double& count : seeds) count *= all > double(most_seeds) ? double(most_seeds) / all : 1;
    bytes =
        std::max(bytes, sample_bytes(*this, task.view.fanouts, seeds, false) +
                            task_item_bytes(*this, task, most_items) + curve_bytes(*this, task));
  }
  return std::max(bytes * layout.ranks_per_host, item_bytes(most_items));
}

double WorkEstimate::item_bytes(int64_t most_items) const {
  double bytes =
      embedding_bytes(*this, double(embeddings_in_batch(plan, most_items)) / layout.world_size());
  for (const TaskPlan& task : plan.tasks)
    bytes = std::max(bytes, task_item_bytes(*this, task, most_items));
  return bytes * layout.ranks_per_host;
}

int64_t WorkEstimate::evaluation_items() const {
  int64_t most = embeddings_in_batch(plan, INT64_MAX);
  for (const TaskPlan& task : plan.tasks)
    most = std::max(most, items_in_batch(plan, task, INT64_MAX));
  return most;
}

int64_t WorkEstimate::evaluation_seeds(int64_t most_items) const {
  double most = 1;
  for (const TaskPlan& task : plan.tasks)
    most = std::max(most, sum(sampled_seeds(*this, task, most_items)));
  return std::llround(std::min(most, 1e15));
}

double WorkEstimate::chunk_bytes(int64_t chunk_cost) const {
  const Schema& schema = plan.manifest.schema;
  const double row = double(plan.model.hidden_size) * kFloatBytes, ranks = layout.world_size();
  double nodes = 0, edges = 0;
  double input = reads_ahead || ranks > 1 ? row : 0;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    nodes += double(type.count());
    input = std::max(input, double(feature_width(type, plan.model.features[t])) * kFloatBytes *
                                    copied_share(*this, t) +
                                2 * double(plan.model.encoded_width(t)) * kFloatBytes);
  }
  for (const Relation& relation : schema.relations) edges += double(relation.count());
  // A chunk is mostly nodes or mostly edges.
  const double dests = std::min(double(chunk_cost) / kNodeCost, nodes / ranks);
  edges = plan.model.stages() == 0 ? 0 : std::min(double(chunk_cost), edges / ranks);
  return layout.ranks_per_host *
         std::max(dests * (2 * row + input),
                  edges * bytes_of_edge(plan.model) + distinct(edges, std::llround(nodes)) * input);
}

int64_t edges_in_slice(const Plan& plan) {
  constexpr double kSliceBytes = 32 << 20, kLeastEdges = 256;
  const Schema& schema = plan.manifest.schema;
  int64_t input = plan.model.hidden_size;
  for (int t = 0; t < schema.num_node_types(); ++t)
    input = std::max(input, feature_width(schema.node_types[t], plan.model.features[t]) +
                                plan.model.encoded_width(t));
  return std::llround(std::max(
      kLeastEdges, kSliceBytes / (bytes_of_edge(plan.model) + double(input) * kFloatBytes)));
}

}  // namespace squall

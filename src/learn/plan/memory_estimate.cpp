#include "learn/plan/memory_estimate.h"

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "learn/models/parameters.h"
#include "engine/fetch/feature_cache.h"

namespace squall {
namespace {

/// Measured: the first process's libraries, and what each further one does not share.
constexpr double kFirstProgramBytes = 150e6, kProgramBytes = 60e6;
/// A number with its gradient and two moments; a learnable one has no lasting gradient.
constexpr double kDenseBytes = 16, kRowBytes = 12, kFloatBytes = 4, kIdBytes = 4;
/// A sampled node was reached by an edge, so it has more of them than the average node.
constexpr double kDegreeBias = 2;

using Counts = std::vector<double>;

double on_host(const Manifest& manifest, const ItemType& type, int host, int hosts) {
  return static_cast<double>(type.part_offsets[manifest.first_part(host + 1, hosts)] -
                             type.part_offsets[manifest.first_part(host, hosts)]);
}

double stored_bytes(const ItemType& type, const std::vector<int>& columns) {
  int64_t bytes = 0;
  for (const int index : columns)
    bytes += type.columns[index].width * size_of(type.columns[index].dtype);
  return static_cast<double>(bytes);
}

void add_host_data(const Plan& plan, int host, MemoryEstimate& estimate) {
  const Schema& schema = plan.manifest.schema;
  const ModelSpec& spec = plan.model;
  const auto here = [&](const ItemType& type) {
    return on_host(plan.manifest, type, host, estimate.layout.hosts);
  };
  const bool by_layer = plan.view.layerwise || !plan.config.save_embed_path.empty();
  double remote = 0;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    estimate.graph += here(type) * (kIdBytes + stored_bytes(type, spec.features[t]));
    estimate.rows +=
        here(type) * double(spec.row_widths[t]) * (plan.trains() ? kRowBytes : kFloatBytes);
    remote += (double(type.count()) - here(type)) * double(feature_width(type, spec.features[t])) *
              kFloatBytes;
    if (by_layer)
      estimate.layer_outputs +=
          here(type) * double(spec.hidden_size) * kFloatBytes * std::clamp(spec.stages(), 1, 2);
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    estimate.graph += here(schema.node_types[relation.dest_type]) * 2 * kIdBytes +
                      here(relation) * (kIdBytes + stored_bytes(relation, spec.edge_features[r]));
  }
  const int64_t usual =
      usual_cache_bytes(std::llround(remote), plan.config.cluster.simulate_hosts.value_or(1));
  if (plan.trains())
    estimate.cache = std::min(remote, double(plan.config.cache_size.value_or(usual)));
}

/// Of `draws` among `count` nodes.
double distinct(double draws, int64_t count) {
  return count == 0 ? 0 : -double(count) * std::expm1(-draws / double(count));
}

/// By node type, for a rank's share of `items`. `negatives` are the new nodes for each link.
Counts seeds_of(const Schema& schema, const Head& head, double items, double negatives) {
  Counts seeds(schema.num_node_types());
  if (head.config.on_nodes()) {
    seeds[head.target] = items;
    return seeds;
  }
  const std::vector<int> relations =
      head.config.on_links() ? head.train_relations : std::vector{head.target};

  for (const int r : relations) {
    seeds[schema.relations[r].source_type] += items / double(relations.size());
    seeds[schema.relations[r].dest_type] +=
        items / double(relations.size()) * (head.config.on_links() ? 1 + negatives : 1);
  }
  return seeds;
}

/// What one rank holds while it computes a sample. Training also keeps each layer's means and
/// gradients, and two samples ahead.
double sample_bytes(const Plan& plan, const Fanouts& fanouts, Counts nodes, const Layout& layout,
                    bool training) {
  const Schema& schema = plan.manifest.schema;
  const ModelSpec& spec = plan.model;
  const double row = double(spec.hidden_size) * kFloatBytes;
  double bytes = 0, bias = 1;
  Counts draws = nodes;
  for (auto layer = fanouts.rbegin(); layer != fanouts.rend(); ++layer, bias = kDegreeBias) {
    bytes += std::reduce(nodes.begin(), nodes.end()) * row * (training ? 4 : 2);
    for (int r = 0; r < schema.num_relations(); ++r) {
      const Relation& relation = schema.relations[r];
      const double dests = nodes[relation.dest_type];
      const double degree = bias * double(relation.count()) /
                            std::max(1.0, double(schema.node_types[relation.dest_type].count()));
      const double edges =
          std::min(double(relation.count()),
                   dests * ((*layer)[r] < 0 ? degree : std::min(degree, double((*layer)[r]))));
      draws[relation.source_type] += edges;
      bytes += edges * (spec.only_averages(spec.stages() - 1) ? 16 * kIdBytes : row) +
               (training ? std::min(dests, edges) * row : 0);
    }
    for (size_t t = 0; t < nodes.size(); ++t)
      nodes[t] = distinct(draws[t], schema.node_types[t].count());
  }
  for (size_t t = 0; t < nodes.size(); ++t) {
    const double fetched =
        double(feature_width(schema.node_types[t], spec.features[t])) * (1 - 1.0 / layout.hosts);
    const double learned =
        double(spec.row_widths[t]) * (int{training} + int{layout.world_size() > 1});
    bytes += nodes[t] * kFloatBytes * (fetched * (training ? 3 : 1) + learned);
  }
  return bytes;
}

double batch_bytes(const Plan& plan, const Layout& layout) {
  const JobConfig& config = plan.config;
  const Schema& schema = plan.manifest.schema;
  const double ranks = layout.world_size();
  const int64_t of_job =
      config.global_batch_size.value_or(config.batch_size.value_or(0) * layout.world_size());
  double training = 0, evaluation = 0;
  for (const Head& head : plan.heads) {
    const TaskConfig& task = head.config;
    if (plan.trains()) {
      const Counts seeds =
          seeds_of(schema, head, double(plan.global_batch(task, of_job)) / ranks,
                   is_joint(task.train_negative_sampler) ? 1 : double(task.num_negative_edges));
      training += sample_bytes(plan, head.train_fanouts, seeds, layout, true);
    }
    if (head.view.layerwise) continue;
    const int64_t items = std::min(task.eval_batch_size, std::ranges::max(head.eval_counts));
    const Counts seeds = seeds_of(schema, head, double(items) / ranks,
                                  task.eval_negative_sampler == Candidates::kUniform
                                      ? double(task.num_negative_edges_eval)
                                      : 1);
    evaluation = std::max(evaluation, sample_bytes(plan, head.view.fanouts, seeds, layout, false));
  }
  return std::max(training, evaluation);
}

}  // namespace

MemoryEstimate estimate_memory(const Plan& plan, const Layout& layout) {
  MemoryEstimate most{layout};
  for (int host = 0; host < layout.hosts; ++host) {
    MemoryEstimate own{layout};
    add_host_data(plan, host, own);
    if (own.total() > most.total()) most = own;
  }
  for (const ParameterSpec& parameter : parameter_specs(plan.manifest.schema, plan.model))
    most.dense += double(parameter.size()) * kDenseBytes * layout.ranks_per_host;
  most.batches = batch_bytes(plan, layout) * layout.ranks_per_host;
  most.programs = kFirstProgramBytes + kProgramBytes * (layout.ranks_per_host - 1);
  return most;
}

std::string describe(const MemoryEstimate& estimate) {
  const auto size = [](double bytes) { return format_bytes(std::llround(std::min(bytes, 4e18))); };
  std::string text =
      fmt::format("A host needs about {} of memory (hosts: {}, ranks on each: {}):\n",
                  size(estimate.total()), estimate.layout.hosts, estimate.layout.ranks_per_host);
  for (const auto& [bytes, what] :
       {std::pair(estimate.graph, "edges and features, mapped; a host that lacks this runs slower"),
        {estimate.rows, "learnable rows; more hosts or a smaller hidden_size need less"},
        {estimate.cache, "the cache of remote features; see cache_size"},
        {estimate.batches,
         "batches, roughly; see batch_size, fanout, eval_batch_size and eval_fanout"},
        {estimate.dense, "dense parameters"},
        {estimate.programs, "the program"}}) {
    if (bytes > 0) text += fmt::format("{:>12}  {}\n", size(bytes), what);
  }
  if (estimate.layer_outputs > 0)
    text += fmt::format("Inference by layers also maps up to {} in scratch_path.\n",
                        size(estimate.layer_outputs));

  return text;
}

}  // namespace squall

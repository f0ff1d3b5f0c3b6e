#include "learn/plan/memory_estimate.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <cmath>
#include <numeric>

#include "base/memory.h"
#include "base/text.h"
#include "engine/fetch/feature_cache.h"
#include "learn/models/parameters.h"

namespace squall {
namespace {

/// Measured: the first process's libraries, and what each further one does not share.
constexpr double kFirstProgramBytes = 150e6, kProgramBytes = 60e6;
/// In training, a dense parameter has a gradient and two moments. A number in a learnable row has
/// only the moments.
constexpr double kDenseBytes = 16, kRowBytes = 12, kFloatBytes = 4, kIdBytes = 4;
/// A sampled node was reached by an edge, so it has more of them than the average node.
constexpr double kDegreeBias = 2;

constexpr std::string_view kRowAdvice =
    "learnable rows; more hosts, a smaller hidden_size or features in their place need less";
constexpr std::string_view kDenseAdvice =
    "dense parameters in each rank; see hidden_size, the numbers of layers, num_bases and "
    "num_classes";

using Counts = std::vector<double>;

double stored_bytes(const ItemType& type, const std::vector<int>& columns) {
  int64_t bytes = 0;
  for (const int index : columns)
    bytes += type.columns[index].width * size_of(type.columns[index].dtype);
  return static_cast<double>(bytes);
}

/// The share of the rows that a batch holds as floats of its own. The others are read where they
/// are stored.
double copied_share(const NodeType& type, const std::vector<int>& columns, int hosts) {
  const bool in_place = columns.size() == 1 && type.columns[columns[0]].dtype == DType::kFloat32;
  return in_place ? 1 - 1.0 / hosts : 1;
}

std::string size_text(double bytes) { return format_bytes(std::llround(std::min(bytes, 4e18))); }

void add_host_data(const Plan& plan, int host, MemoryEstimate& estimate) {
  const Schema& schema = plan.manifest.schema;
  const ModelSpec& spec = plan.model;
  const auto here = [&](const ItemType& type) {
    return static_cast<double>(plan.manifest.count_on_host(type, host, estimate.layout.hosts));
  };
  const bool by_layer = plan.view.layerwise || !plan.config.save_embed_path.empty();
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    estimate.graph += here(type) * (kIdBytes + stored_bytes(type, spec.features[t]));
    estimate.rows +=
        here(type) * double(spec.row_widths[t]) * (plan.trains() ? kRowBytes : kFloatBytes);
    if (by_layer)
      estimate.layer_outputs +=
          here(type) * double(spec.hidden_size) * kFloatBytes * std::clamp(spec.stages(), 1, 2);
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    estimate.graph += here(schema.node_types[relation.dest_type]) * 2 * kIdBytes +
                      here(relation) * (kIdBytes + stored_bytes(relation, spec.edge_features[r]));
  }
  if (!plan.trains()) return;
  Layout first_rank = estimate.layout;
  first_rank.rank = host * first_rank.ranks_per_host;
  const int64_t remote = remote_feature_bytes(plan.manifest, first_rank, spec.features);
  estimate.cache = static_cast<double>(std::min(remote, plan.cache_limit().cache_bytes(remote)));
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
double sample_bytes(const Plan& plan, const Fanouts& fanouts, Counts nodes, const Layout& layout,
                    bool training) {
  const Schema& schema = plan.manifest.schema;
  const ModelSpec& spec = plan.model;
  const double row = double(spec.hidden_size) * kFloatBytes;
  double bytes = 0, bias = 1;
  Counts draws = nodes;
  for (size_t t = 0; t < nodes.size(); ++t)
    nodes[t] = std::min(nodes[t], double(schema.node_types[t].count()));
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
    const double fetched = double(feature_width(schema.node_types[t], spec.features[t])) *
                           copied_share(schema.node_types[t], spec.features[t], layout.hosts);
    const double learned =
        double(spec.row_widths[t]) * (int{training} + int{layout.world_size() > 1});
    bytes += nodes[t] * kFloatBytes * (fetched * (training ? 3 : 1) + learned);
  }
  return bytes;
}

double batch_bytes(const Plan& plan, const Layout& layout) {
  const Schema& schema = plan.manifest.schema;
  const double ranks = layout.world_size();
  const int64_t of_job = plan.config.global_batch(layout.world_size());
  double training = 0, evaluation = 0;
  for (const TaskPlan& task : plan.tasks) {
    const TaskConfig& config = task.config;
    if (plan.trains()) {
      const Counts seeds =
          seeds_of(schema, task, double(plan.global_batch(config, of_job)) / ranks,
                   is_joint(config.train_negative_sampler) ? 1 : double(config.num_negative_edges));
      training += sample_bytes(plan, task.train_fanouts, seeds, layout, true);
    }
    if (task.view.layerwise) continue;
    const int64_t items = std::min(config.eval_batch_size, std::ranges::max(task.eval_counts));
    const Counts seeds = seeds_of(schema, task, double(items) / ranks,
                                  config.eval_negative_sampler == Candidates::kUniform
                                      ? double(config.num_negative_edges_eval)
                                      : 1);
    evaluation = std::max(evaluation, sample_bytes(plan, task.view.fanouts, seeds, layout, false));
  }
  return std::max(training, evaluation);
}

double dense_bytes(const Plan& plan) {
  double numbers = 0;
  for (const ParameterSpec& parameter : parameter_specs(plan.manifest.schema, plan.model))
    numbers += double(parameter.size());
  return numbers * (plan.trains() ? kDenseBytes : kFloatBytes);
}

void require_room(double rows, double dense, double room, std::string_view whose) {
  if (rows + dense <= room) return;
  reject("this job needs at least {} of memory, and {} only {}. Of that, {} is for {}.",
         size_text(rows + dense), whose, size_text(room), size_text(std::max(rows, dense)),
         rows > dense ? kRowAdvice : kDenseAdvice);
}

}  // namespace

MemoryEstimate estimate_memory(const Plan& plan, const Layout& layout) {
  MemoryEstimate most{layout};
  for (int host = 0; host < layout.hosts; ++host) {
    MemoryEstimate own{layout};
    add_host_data(plan, host, own);
    if (own.total() > most.total()) most = own;
  }
  most.dense = dense_bytes(plan) * layout.ranks_per_host;
  most.batches = batch_bytes(plan, layout) * layout.ranks_per_host;
  most.programs = kFirstProgramBytes + kProgramBytes * (layout.ranks_per_host - 1);
  return most;
}

bool check_memory(const Plan& plan, const Layout& layout) {
  const int hosts = plan.config.cluster.simulate_hosts ? layout.hosts : 1;
  MemoryEstimate here{layout};
  for (int i = 0; i < hosts; ++i) add_host_data(plan, hosts > 1 ? i : layout.host(), here);
  const double ranks = double(hosts) * layout.ranks_per_host, dense = dense_bytes(plan);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    require_room(here.rows / ranks, dense, double(limit.rlim_cur), "ulimit -v allows a rank");
  struct sysinfo machine{};
  sysinfo(&machine);
  const auto usable = double(usable_memory_bytes());
  // A row's moments take memory only once it is trained, and some rows may never be.
  require_room(plan.trains() ? here.rows * kFloatBytes / kRowBytes : here.rows, dense * ranks,
               usable + double(machine.totalswap) * machine.mem_unit, "this machine has");
  const MemoryEstimate estimate = estimate_memory(plan, layout);
  return (estimate.total() - estimate.graph) * hosts <= usable;
}

std::string describe(const MemoryEstimate& estimate) {
  std::string text = fmt::format(
      "A host needs about {} of memory (hosts: {}, ranks on each: {}):\n",
      size_text(estimate.total()), estimate.layout.hosts, estimate.layout.ranks_per_host);
  for (const auto& [bytes, what] :
       {std::pair<double, std::string_view>(
            estimate.graph, "edges and features, mapped; a host that lacks this runs slower"),
        {estimate.rows, kRowAdvice},
        {estimate.cache, "the cache of remote features; see cache_size"},
        {estimate.batches,
         "batches, roughly; see batch_size, fanout, eval_batch_size and eval_fanout"},
        {estimate.dense, kDenseAdvice},
        {estimate.programs, "the program"}}) {
    if (bytes > 0) text += fmt::format("{:>12}  {}\n", size_text(bytes), what);
  }
  if (estimate.layer_outputs > 0)
    text += fmt::format("Inference by layers also maps up to {} in scratch_path.\n",
                        size_text(estimate.layer_outputs));

  return text;
}

Residency residency_of(const Plan& plan, int64_t free_bytes) {
  Residency residency{.bytes = plan.config.resident_size.value_or(free_bytes / 2),
                      .features = plan.config.feature_precision,
                      .with_moments = plan.trains()};
  // Only a fused step can use either, and it has no products in bfloat16.
  residency.reaches_peers = residency.wants_edges =
      plan.model.fused && plan.config.compute_precision == Precision::kFull;
  for (const TaskPlan& task : plan.tasks) {
    std::ranges::copy(plan.trains() ? task.train_fanouts : task.view.fanouts,
                      std::back_inserter(residency.fanouts));
  }
  if (plan.tasks.empty()) residency.fanouts = plan.view.fanouts;
  return residency;
}

}  // namespace squall

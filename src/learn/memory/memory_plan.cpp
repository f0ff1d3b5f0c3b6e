// A job that fits is held whole. Otherwise the program, the dense model and a batch come first. Of
// the rest, something stays in memory only if it takes a small share of what is left, since the
// same bytes in a cache that knows the coming steps save more reads.
#include "learn/memory/memory_plan.h"

#include <fstream>

#include "base/hash.h"
#include "engine/transformer/transformer.h"
#include "formats/arrays/disk_array.h"
#include "learn/memory/holdings.h"
#include "learn/memory/work_estimate.h"
#include "learn/models/parameters.h"

namespace squall {
namespace {

using enum Holding::Kind;

/// Measured: the first process's libraries, and what each further one does not share.
constexpr double kFirstProgramBytes = 150e6, kProgramBytes = 60e6;
/// Measured: what a rank takes to write tables.
constexpr double kResultBytes = 45e6;
/// The estimate of a batch may be this much too low.
constexpr double kWorkMargin = 1.25;
/// The least that evaluation and inference are cut down to.
constexpr int64_t kLeastItems = 16, kLeastSeeds = 16, kLeastChunkCost = 1 << 12;
/// Larger chunks are no faster.
constexpr double kMostChunkBytes = 1e9;

double dense_bytes(const Plan& plan) {
  // In training, a parameter has a gradient and two moments.
  double numbers = 0;
  for (const ParameterSpec& parameter : parameter_specs(plan.manifest.schema, plan.model))
    numbers += double(parameter.size()) *
               (plan.trains() && parameter.learning != Learning::kFrozen ? 4 : 1);
  int64_t working = 0;
  for (const LanguageModelSpec& model : plan.model.language_models)
    working = std::max(working, working_bytes(model.architecture,
                                              model.is_tuned ? Keeps::kStates : Keeps::kNothing));
  return numbers * sizeof(float) + double(working);
}

double cache_bytes(const Plan& plan, const MemoryPlan& memory) {
  int64_t most = 0;
  for (int host = 0; plan.trains() && host < memory.layout.hosts; ++host) {
    Layout first_rank = memory.layout;
    first_rank.rank = host * first_rank.ranks_per_host;
    const int64_t remote = remote_feature_bytes(plan.manifest, first_rank, plan.model.features);
    most = std::max(most, memory.cache_limit(plan.config).cache_bytes(remote));
  }
  return double(most);
}

class Planner {
 public:
  Planner(const Plan& plan, const Layout& layout, int64_t limit_bytes)
      : plan_(plan),
        memory_{layout, limit_bytes},
        holdings_(list_holdings(plan, layout)),
        forced_(parse_disk_parts(plan.config.keep_on_disk)) {
    memory_.programs = kFirstProgramBytes + kProgramBytes * (layout.ranks_per_host - 1);
    if (plan.config.writes_results()) memory_.programs += kResultBytes * layout.ranks_per_host;
    memory_.dense = dense_bytes(plan) * layout.ranks_per_host;
    memory_.slice_edges = edges_in_slice(plan);
    memory_.cache = cache_bytes(plan, memory_);
    memory_.bookkeeping = bookkeeping_bytes(plan, layout);
    std::ranges::stable_sort(holdings_, {},
                             [](const Holding& one) { return std::pair(one.kind, one.bytes); });
  }

  MemoryPlan make() && {
    double inputs = 0, layers = 0;
    bool is_forced = false;
    for (const Holding& holding : holdings_) {
      if (holding.kind == kUnused) continue;
      (holding.kind == kLayers ? layers : inputs) += holding.bytes;
      is_forced = is_forced || (holding.kind != kLayers && is_forced_out(holding));
    }
    const WorkEstimate work{plan_, memory_.layout};
    // Very small pieces of evaluation would cost more than the disk does.
    const double least = kWorkMargin * std::max(work.training_bytes(),
                                                std::min(inference_bytes(work), free_bytes() / 16));
    const double room = free_bytes() - inputs;
    const MemoryPlan empty = memory_;
    if (!is_forced && !forced_.layers && room - layers >= least) {
      hold_inputs(work, room - layers, /*with_layers=*/true);
    } else if (!is_forced && room >= least + (works_by_layers(plan_) ? free_bytes() / 2 : 0)) {
      hold_inputs(work, room, /*with_layers=*/false);
    } else {
      hold_some();
    }
    // Evaluation may not shrink as far as was hoped.
    if (!memory_.fits() && !memory_.reads_ahead) {
      const MemoryPlan whole = std::exchange(memory_, empty);
      hold_some();
      if (!memory_.fits()) memory_ = whole;
    }
    const auto [graph, rows, on_disk] = memory_.on_disk;
    // Reading ahead takes all that is left, unless what is on disk is smaller.
    memory_.read_ahead = std::clamp(free_bytes(), 0.0, 1.5 * (graph + rows + on_disk));
    memory_.text_states =
        std::llround(std::max(0.0, free_bytes()) / 2) / memory_.layout.ranks_per_host;
    return std::move(memory_);
  }

 private:
  double free_bytes() const { return double(memory_.budget().host_bytes) - memory_.total(); }

  bool is_forced_out(const Holding& holding) const {
    if (holding.kind == kRows) return forced_.rows;
    if (holding.kind == kLayers) return forced_.layers;
    return holding.kind == kFeatures ? forced_.features : forced_.graph;
  }

  bool has_layers() const { return std::ranges::count(holdings_, kLayers, &Holding::kind) > 0; }

  double evaluation_bytes(const WorkEstimate& work) const {
    return work.evaluation_bytes(memory_.most_items, memory_.most_seeds);
  }

  double inference_bytes(const WorkEstimate& work) const {
    return std::max(evaluation_bytes(work),
                    has_layers() ? work.chunk_bytes(memory_.chunk_cost) : 0);
  }

  void fit_chunks(const WorkEstimate& work, double room) {
    room = std::min(room, kMostChunkBytes * memory_.layout.ranks_per_host);
    while (memory_.chunk_cost > kLeastChunkCost && work.chunk_bytes(memory_.chunk_cost) > room)
      memory_.chunk_cost /= 2;
  }

  /// Cuts evaluation and inference into pieces that take no more than `room`.
  void fit_batches(const WorkEstimate& work, double room) {
    // Items leave half of it for their samples.
    for (int64_t items = work.evaluation_items(); items > kLeastItems &&
                                                  evaluation_bytes(work) > room &&
                                                  work.item_bytes(items) > room / 2;) {
      memory_.most_items = items = divide_up(items, 2);
    }
    for (int64_t seeds = work.evaluation_seeds(memory_.most_items);
         seeds > kLeastSeeds && evaluation_bytes(work) > room;) {
      memory_.most_seeds = seeds = divide_up(seeds, 2);
    }
    fit_chunks(work, room);
    memory_.batches = std::max(work.training_bytes(), inference_bytes(work));
  }

  void place(const Holding& holding, bool on_disk) {
    MemoryPlan::Sizes& sizes = on_disk ? memory_.on_disk : memory_.in_memory;
    if (holding.kind == kRows) {
      sizes.rows += holding.bytes;
      memory_.rows_on_disk = on_disk;
    } else if (holding.kind == kLayers) {
      sizes.layers += works_by_layers(plan_) ? holding.bytes : 0;
      memory_.layers_on_disk = on_disk;
      return;
    } else if (holding.kind != kUnused) {
      sizes.graph += holding.bytes;
    }
    if (!on_disk) return;
    memory_.arrays_on_disk.insert(holding.arrays.begin(), holding.arrays.end());
    memory_.reads_ahead =
        memory_.reads_ahead || (holding.kind != kLookups && holding.kind != kUnused);
  }

  /// All that training reads stays in memory, and leaves this much `room`.
  void hold_inputs(const WorkEstimate& work, double room, bool with_layers) {
    fit_batches(work, room / kWorkMargin);
    if (!with_layers) fit_chunks({plan_, memory_.layout, /*reads_ahead=*/true}, room / 4);
    // An unused array is read only to check it, and then let go.
    room -= kWorkMargin * memory_.batches;
    for (const Holding& holding : holdings_) {
      place(holding, holding.kind == kUnused ? (room -= holding.bytes) < 0
                                             : holding.kind == kLayers && !with_layers);
    }
  }

  void hold_some() {
    const WorkEstimate work{plan_, memory_.layout, /*reads_ahead=*/true};
    memory_.programs +=
        double(Disk::kBufferBytes + DiskArray::kBlockCacheBytes) * memory_.layout.ranks_per_host;
    fit_batches(work, std::max(work.training_bytes(), free_bytes() / 4));
    double left = free_bytes() - (kWorkMargin - 1) * memory_.batches;
    for (const Holding& holding : holdings_) {
      // Rows and layers are written as well as read, which a disk does more slowly.
      const double share = holding.kind == kRows || holding.kind == kLayers ? 0.75 : 0.25;
      const bool stays =
          holding.kind != kUnused && !is_forced_out(holding) && holding.bytes <= share * left;
      place(holding, !stays);
      left -= stays ? holding.bytes : 0;
    }
    memory_.bookkeeping += memory_.on_disk.graph / kPageBytes * sizeof(uint32_t);
  }

  const Plan& plan_;
  MemoryPlan memory_;
  std::vector<Holding> holdings_;
  DiskParts forced_;
};

int64_t share_of_machine(const JobConfig& config) {
  return usable_memory_bytes() / config.cluster.simulate_hosts.value_or(1);
}

}  // namespace

CacheLimit MemoryPlan::cache_limit(const JobConfig& config) const {
  // The cache's size decides the order of some sums, so it does not follow what is free.
  return {config.cache_size, config.memory_limit.value_or(share_of_machine(config))};
}

MemoryPlan plan_memory(const Plan& plan, const Layout& layout, int64_t limit_bytes) {
  return Planner(plan, layout, limit_bytes).make();
}

MemoryPlan plan_memory_here(const Plan& plan, const Layout& layout, int hosts_here) {
  if (plan.config.memory_limit) return plan_memory(plan, layout, *plan.config.memory_limit);
  const int64_t whole = share_of_machine(plan.config);
  MemoryPlan memory =
      plan_memory(plan, layout, std::min(whole, available_memory_bytes() / hosts_here));
  // Other programs may yet give way, so they are no reason to refuse a job.
  return memory.fits() ? memory : plan_memory(plan, layout, whole);
}

MemoryPlan agree_on_memory(const Plan& plan, Group& group, const Layout& layout) {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  const uint64_t machine = hash_bytes(std::as_bytes(std::span(boot)));
  const auto ranks_here =
      std::ranges::count(group.gather("machines", std::vector{machine}), machine);
  const int hosts_here = boot.empty() ? 1 : static_cast<int>(ranks_here) / layout.ranks_per_host;
  const int64_t own = plan_memory_here(plan, layout, std::max(1, hosts_here)).limit_bytes;
  const int64_t least = std::ranges::min(group.gather("memory limits", std::vector{own}));
  // The default size of the cache differs between unlike hosts, and the plan must not.
  Plan same = plan;
  same.config.memory_limit = least;
  return plan_memory(same, layout, least);
}

}  // namespace squall

#pragma once

#include <set>

#include "base/memory.h"
#include "cluster/comm/group.h"
#include "engine/sampling/chunks.h"
#include "learn/plan/plan.h"

namespace squall {

/// How a job keeps within a host's memory. Every host follows the same plan.
struct MemoryPlan {
  Layout layout;
  int64_t limit_bytes;

  std::set<std::string> arrays_on_disk;
  bool rows_on_disk = false, layers_on_disk = false;
  /// Whether edges, features or learnable rows are on disk, so that all batches need a ReadAhead.
  bool reads_ahead = false;
  /// The most items that all ranks together score or write at once.
  int64_t most_items = INT64_MAX;
  /// The most nodes that a rank embeds at once from their samples, and the size of a chunk when it
  /// works by layers.
  int64_t most_seeds = INT64_MAX, chunk_cost = kChunkCost;
  /// A node with more edges than this takes them in slices. It does not depend on the limit or the
  /// layout, since it changes the order of sums.
  int64_t slice_edges = INT64_MAX;
  /// What a rank may spend on a language model's states, which it otherwise makes twice.
  int64_t text_states = 0;

  /// An estimate, in bytes, for the host that needs the most, if it computes on the CPU.
  struct Sizes {
    double graph = 0, rows = 0, layers = 0;
  } in_memory, on_disk;
  double bookkeeping = 0, cache = 0, dense = 0, batches = 0, programs = 0, read_ahead = 0;

  double total() const {
    return in_memory.graph + in_memory.rows + in_memory.layers + bookkeeping + cache + dense +
           batches + programs + read_ahead;
  }
  bool fits() const { return total() <= double(limit_bytes); }

  /// It is a little under the limit, for what the measuring misses.
  MemoryBudget budget() const { return {limit_bytes - limit_bytes / 20, layout.ranks_per_host}; }
  CacheLimit cache_limit(const JobConfig& config) const;
};

/// From the manifest alone. The result may not fit.
MemoryPlan plan_memory(const Plan& plan, const Layout& layout, int64_t limit_bytes);

/// For a host on this machine, which has so many of them. Unless the job gives a limit, it is what
/// is free here now.
MemoryPlan plan_memory_here(const Plan& plan, const Layout& layout, int hosts_here);

/// Collective. The plan for the least of all hosts' limits.
MemoryPlan agree_on_memory(const Plan& plan, Group& group, const Layout& layout);

}  // namespace squall

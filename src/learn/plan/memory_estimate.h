#pragma once

#include "base/layout.h"
#include "engine/batches/residency_plan.h"
#include "learn/plan/plan.h"

namespace squall {

/// In bytes, for the host that needs the most, if it computes on the CPU.
struct MemoryEstimate {
  Layout layout;
  /// The kernel can evict these, at the price of speed.
  double graph = 0, layer_outputs = 0;
  double rows = 0, cache = 0, dense = 0, batches = 0, programs = 0;

  double total() const { return graph + rows + cache + dense + batches + programs; }
};

/// From the manifest alone. Samples are sized by mean degrees, so the batches' part is rough.
MemoryEstimate estimate_memory(const Plan& plan, const Layout& layout);

/// Rejects a job that cannot fit on this machine, which is the host of the `layout`'s rank or else
/// all the simulated hosts. It counts only what the job is sure to use. Returns whether the whole
/// estimate fits too.
bool check_memory(const Plan& plan, const Layout& layout);

/// Lines for the user.
std::string describe(const MemoryEstimate& estimate);

/// What the job may keep on a GPU of which `free_bytes` are its to use.
Residency residency_of(const Plan& plan, int64_t free_bytes);

}  // namespace squall

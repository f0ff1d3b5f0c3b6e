#include "learn/memory/memory_report.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "formats/disk/direct_file.h"
#include "learn/memory/holdings.h"

namespace squall {
namespace {

constexpr std::string_view kRowAdvice =
    "learnable rows; more hosts, a smaller hidden_size or features in their place need less";
constexpr std::string_view kDenseAdvice =
    "dense parameters in each rank; see hidden_size, the numbers of layers, num_bases, num_classes "
    "and any language model";

std::string size_text(double bytes) { return format_bytes(std::llround(std::min(bytes, 4e18))); }

using Share = std::pair<double, std::string_view>;

std::vector<Share> shares_of(const MemoryPlan& memory) {
  return {
      {memory.in_memory.graph, "edges and features"},
      {memory.in_memory.rows, kRowAdvice},
      {memory.in_memory.layers, "the layers of inference, which are mapped from scratch_path"},
      {memory.read_ahead, "reading ahead from disk; more is faster"},
      {memory.cache, "the cache of remote features; see cache_size"},
      {memory.batches, "batches, roughly; see batch_size, fanout, eval_batch_size and eval_fanout"},
      {memory.dense, kDenseAdvice},
      {memory.bookkeeping, "marks on edges, rows and pages; more hosts need less"},
      {memory.programs,
       memory.layout.ranks_per_host > 1 ? "the program; fewer trainers need less" : "the program"}};
}

void require_room(double rows, double dense, double room, std::string_view whose) {
  if (rows + dense <= room) return;
  reject("this job needs at least {} of memory, and {} only {}. Of that, {} is for {}.",
         size_text(rows + dense), whose, size_text(room), size_text(std::max(rows, dense)),
         rows > dense ? kRowAdvice : kDenseAdvice);
}

}  // namespace

std::string describe_disk(const MemoryPlan& memory) {
  Words parts;
  for (const auto& [bytes, what] : {Share(memory.on_disk.graph, "the graph"),
                                    {memory.on_disk.rows, "learnable rows"},
                                    {memory.on_disk.layers, "layers of inference"}}) {
    if (bytes > 0) parts.push_back(fmt::format("{} of {}", size_text(bytes), what));
  }
  if (parts.empty()) return {};
  return fmt::format("Within {} of memory, a host leaves on disk {}.",
                     format_bytes(memory.limit_bytes), join(parts, " and "));
}

std::string describe(const MemoryPlan& memory) {
  std::string text =
      fmt::format("A host needs about {} of memory (hosts: {}, ranks on each: {}):\n",
                  size_text(memory.total()), memory.layout.hosts, memory.layout.ranks_per_host);
  for (const auto& [bytes, what] : shares_of(memory)) {
    if (bytes > 0) text += fmt::format("{:>12}  {}\n", size_text(bytes), what);
  }
  const std::string disk = describe_disk(memory);
  return disk.empty() ? text : text + disk + "\n";
}

void check_memory(const Plan& plan, const MemoryPlan& memory) {
  const JobConfig& config = plan.config;
  if (config.memory_limit && !memory.fits()) {
    std::vector<Share> shares = shares_of(memory);
    // One program cannot be made smaller.
    if (memory.layout.ranks_per_host == 1 && memory.programs < double(memory.limit_bytes))
      shares.pop_back();
    const auto [bytes, what] = std::ranges::max(shares);
    reject("memory_limit is {}, and this job needs at least {}. Of that, {} is for {}.",
           format_bytes(*config.memory_limit), size_text(memory.total()), size_text(bytes), what);
  }
  const double ranks = memory.layout.ranks_per_host;
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    require_room(memory.in_memory.rows / ranks, memory.dense / ranks, double(limit.rlim_cur),
                 "ulimit -v allows a rank");
  }
  struct sysinfo machine{};
  sysinfo(&machine);
  require_room(0, memory.dense * double(config.cluster.simulate_hosts.value_or(1)),
               double(usable_memory_bytes()) + double(machine.totalswap) * machine.mem_unit,
               "this machine has");
  const double spilled = memory.on_disk.rows + (needs_layers(plan) ? memory.on_disk.layers : 0);
  if (spilled > 0 && is_in_memory(config.scratch_folder())) {
    reject(
        "{} of {} must stay on disk, but the scratch folder {} is in memory. Name "
        "one on a disk with scratch_path.",
        size_text(spilled), memory.on_disk.rows > 0 ? "learnable rows" : "layers of inference",
        config.scratch_folder().string());
  }
}

void watch_memory(const Plan& plan, const MemoryPlan& memory) {
  static bool has_warned = false;
  if (!plan.config.memory_limit || has_warned) return;
  const int ranks = memory.layout.ranks_per_host;
  const int64_t excess = -MemoryBudget{memory.limit_bytes, ranks}.spare_bytes() * ranks;
  has_warned = excess > memory.limit_bytes / 20;
  if (!has_warned) return;
  log_warning(
      "a batch took {} more than memory_limit allows. Lower batch_size or fanout, or in "
      "evaluation, eval_batch_size or eval_fanout.",
      format_bytes(excess));
}

}  // namespace squall

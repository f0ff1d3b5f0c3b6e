// What a metrics file says about one run. docs/watching.md gives its events.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace squall {

/// A value for each of some steps.
using Series = std::map<int64_t, double>;

/// One rank's totals over some steps.
struct RankTotals {
  /// Sampling and fetching run on the prefetch thread, at the same time as the other phases.
  static constexpr std::array kPhases = {"forward", "backward", "update",
                                         "waiting", "sampling", "fetching"};
  enum Phase : uint8_t { kForward, kBackward, kUpdate, kWaiting, kSampling, kFetching };

  std::array<double, kPhases.size()> seconds{};
  double steps = 0, bytes_sent = 0, remote_inputs = 0, cache_hits = 0;

  RankTotals& operator+=(const RankTotals& other);
  double work() const { return seconds[kForward] + seconds[kBackward] + seconds[kUpdate]; }
};

struct RunRecord {
  std::string name;

  /// The facts from the start event. They stay empty or zero if the file has no such event.
  std::string graph, part_method, device;
  int64_t hosts = 0, ranks_per_host = 0, threads = 0;
  double edge_cut = 0;
  /// Each partition's counts, under the keys "nodes", "edges" and "train".
  std::map<std::string, std::vector<double>> parts;
  std::map<std::string, std::string> config;

  Series losses, step_seconds;
  /// The evaluations' scores, indexed by metric and then by split.
  std::map<std::string, std::map<std::string, Series>> scores;
  /// Each rank's totals for each epoch, indexed by the epoch's last step and then by rank.
  std::map<int64_t, std::vector<RankTotals>> epochs;

  /// The step of the best evaluation. It is unset if the run has not finished.
  std::optional<int64_t> best_step;
  /// The best evaluation's scores, indexed by split and then by metric.
  std::map<std::string, std::map<std::string, double>> best;

  /// Sums each rank's totals over the epochs that had as many ranks as the last epoch.
  std::vector<RankTotals> ranks() const;
};

RankTotals total_of(const std::vector<RankTotals>& ranks);

/// Reads a metrics file, which may still be growing. Steps that a resumed run took again count
/// once.
RunRecord read_run_record(const std::filesystem::path& file);

}  // namespace squall

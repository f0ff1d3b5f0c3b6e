// What a metrics file says about one run. docs/watching.md gives its events.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace squall {

/// By step.
using Series = std::map<int64_t, double>;

/// One rank's totals over some steps.
struct RankTotals {
  /// The last two run ahead, beside the others.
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

  /// These stay empty for a file without a start event.
  std::string graph, part_method, device;
  int64_t hosts = 0, ranks_per_host = 0, threads = 0;
  double edge_cut = 0;
  /// Under "nodes", "edges" and "train": each partition's.
  std::map<std::string, std::vector<double>> parts;
  std::map<std::string, std::string> config;

  Series losses, step_seconds;
  /// By metric and split.
  std::map<std::string, std::map<std::string, Series>> scores;
  /// By the last step of an epoch, and by rank.
  std::map<int64_t, std::vector<RankTotals>> epochs;

  /// Unset if the run has not finished.
  std::optional<int64_t> best_step;
  /// By split and metric.
  std::map<std::string, std::map<std::string, double>> best;

  /// By rank, over the epochs that had as many ranks as the last.
  std::vector<RankTotals> ranks() const;
};

RankTotals total_of(const std::vector<RankTotals>& ranks);

/// The file may still be growing. Steps that a resumed run took again count once.
RunRecord read_run_record(const std::filesystem::path& file);

}  // namespace squall

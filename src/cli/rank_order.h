#pragma once

#include "cluster/launch/launcher.h"
#include "config/job_config.h"

namespace squall {

/// All that a launcher tells one of its ranks.
struct RankOrder {
  RankPlace place;
  Command command = Command::kTrain;
  /// The identity of the launcher's graph, which the rank's copy must have too.
  std::string graph;
  bool on_terminal = false;
  /// The `metrics_file`, by a name that means the same to the rank.
  std::string metrics_file;
  /// As `pack_store_variables` gives them, if the job uses buckets.
  std::string store_variables;
  /// As in `TextConfig`.
  std::string found_models;
  std::vector<Setting> settings;
};

/// How a launcher starts its ranks. It is not for users. The one argument after it only shows the
/// rank's number in lists of processes.
inline constexpr std::string_view kRankCommand = "__rank";

/// The words that a rank reads from its input: each field as `name=value`, then `--`, and then each
/// value of each setting in the same form.
Words to_arguments(RankOrder order);
RankOrder parse_rank_order(std::span<const std::string> arguments);

}  // namespace squall

// The small languages inside option values. Names are not yet checked against a graph.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/job_config.h"

namespace squall {

struct LayerFanout {
  /// For every relation, when `by_relation` is empty. -1 takes all neighbours.
  int64_t count = -1;
  /// Keyed by "src,rel,dst".
  std::map<std::string, int64_t> by_relation;
};

/// One entry a layer. No words give all neighbours at each layer.
std::vector<LayerFanout> parse_fanout(const Words& words, int64_t layers, std::string_view option);

struct FeatureChoice {
  /// Unset means every node type.
  std::optional<std::string> node_type;
  Words columns;
};

std::vector<FeatureChoice> parse_features(const Words& words);

struct Metric {
  enum class Kind : uint8_t { kAccuracy, kMrr, kHits };
  std::string name;
  Kind kind = Kind::kAccuracy;
  int64_t k = 0;
};

/// No words give the task's default.
std::vector<Metric> parse_metrics(const Words& words, TaskKind task);

/// Pairs of "src,rel,dst" names.
std::vector<std::pair<std::string, std::string>> parse_reverse_map(const Words& words);

}  // namespace squall

#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "config/syntax.h"
#include "graph/manifest.h"
#include "models/spec.h"
#include "sampling/sampler.h"

namespace squall {

/// A config with its names looked up in a graph and its defaults worked out.
struct Plan {
  JobConfig config;
  Manifest manifest;
  ModelSpec model;
  Fanouts train_fanouts;
  Fanouts eval_fanouts;
  bool evaluate_layerwise = false;
  std::vector<Metric> metrics;

  /// What the user should be told before the job starts.
  std::vector<std::string> warnings;

  /// For node classification.
  int target_type = 0;
  std::optional<int> label_column;

  /// For link prediction.
  std::vector<int> train_relations;
  std::vector<int> eval_relations;
  Twins twins;

  /// How many items evaluation covers in a split. Zero if there is to be none.
  int64_t eval_count(std::string_view split) const;
};

/// Reads only the manifest, so it is quick.
Plan make_plan(JobConfig config);

/// With `make_plan`, this rejects whatever can be known to be wrong before the ranks start.
/// `partitions_here` is false if the ranks may see other files than this process.
void check_files(const Plan& plan, bool partitions_here);

}  // namespace squall

#pragma once

#include "construct/read/construct.h"

namespace squall {

/// A folder with `train` and `val`, whose Parquet files pair texts with the vectors to learn.
struct DistillationSet {
  static constexpr const char *kTexts = "textual_feats", *kVectors = "embeddings";

  std::filesystem::path folder;
  TextSpec text;
};

/// Stores the set as a graph without edges, whose nodes have the texts' tokens, and the vectors as
/// labels.
Manifest build_distillation_graph(const DistillationSet& set, const BuildOptions& options);

}  // namespace squall

#pragma once

#include <filesystem>

#include "construct/generate/shapes.h"

namespace squall {

struct GenerateOptions {
  ShapeName shape = ShapeName::kMag;
  std::filesystem::path out;
  double scale = 1;
  int64_t seed = 0;
};

/// Writes a synthetic graph as Parquet tables, with their graph.json and training configs. Every
/// node has a hidden class. A node's features are a weak signal of its class plus noise, so its
/// neighbours tell more than its features alone.
void generate_graph(const GenerateOptions& options);

}  // namespace squall

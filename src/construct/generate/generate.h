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

/// Writes Parquet tables, their graph.json and training configs. Every node has a hidden class.
/// Features are a weak class centre plus noise, so neighbours tell more than features alone.
void generate_graph(const GenerateOptions& options);

}  // namespace squall

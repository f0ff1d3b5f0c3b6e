#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace squall {

enum class ShapeName : uint8_t { kMag, kPapers };

/// A synthetic graph at scale 1.
struct GraphShape {
  struct Nodes {
    std::string name;
    int64_t count;
  };
  struct Edges {
    int source_type;
    std::string name;
    int dest_type;
    int64_t count;
    /// The shapes of the Pareto distributions from which sources and destinations get their
    /// weights. Where one is unset, all nodes weigh the same.
    std::optional<double> source_tail, dest_tail;
    bool predicted = false;
  };
  struct Config {
    std::string file;
    std::string text;
  };

  /// The first type has the features and the labels.
  std::vector<Nodes> nodes;
  std::vector<Edges> edges;
  std::string label;
  int classes;
  bool skewed_classes;
  /// The share of edges that are drawn within the source's class.
  double homophily;
  std::array<double, 3> split;
  std::vector<Config> configs;
};

GraphShape shape_of(ShapeName name);

}  // namespace squall

#pragma once

#include "engine/fetch/route.h"
#include "engine/kernels/rows.h"
#include "engine/sampling/links.h"

namespace squall {

/// The nodes or edges that a decoder predicts for. Each has a row in those matrices that are set.
struct Examples {
  /// For nodes, both are the nodes' own type.
  int source_type = 0, dest_type = 0;
  /// Places in the list of embedded nodes. A node is its own destination, and has no source.
  Buffer<LocalId> sources, dests;
  Buffer<OriginalId> ids;
  Matrix features, labels;
};

/// What a batch is for: one rank's share of the nodes or edges of a step.
struct Targets {
  /// The nodes whose embeddings this rank needs, and who computes them.
  NodeSet nodes;
  Holder holder = Holder::kSelf;
  /// What the whole batch's summed loss is divided by.
  double divisor = 0;
  Examples examples;
  /// In GLEM: the nodes whose labels the other model gives.
  Examples taught;
  std::vector<Links> links;
  ExcludedEdges excluded;
  /// The number of items that all ranks have together.
  int64_t global_size = 0;
};

}  // namespace squall

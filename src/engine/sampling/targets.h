#pragma once

#include "learn/models/decoders.h"

namespace squall {

/// One rank's share of a training batch.
struct Targets {
  /// The nodes whose embeddings the loss needs, and who computes them.
  NodeSet nodes;
  Holder holder = Holder::kSelf;
  /// Of the whole batch's summed loss.
  double divisor = 0;
  Examples examples;
  std::vector<Links> links;
  ExcludedEdges excluded;
  /// The items that all ranks have together.
  int64_t global_size = 0;
};

}  // namespace squall

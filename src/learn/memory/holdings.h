// All that a job holds which grows with its graph, and could stay on disk.
#pragma once

#include "base/layout.h"
#include "learn/plan/plan.h"

namespace squall {

struct Holding {
  /// In the order in which they get memory, since a byte of the earlier ones saves more reads.
  enum class Kind : uint8_t {
    /// Ids, labels and splits, of which a batch reads a few.
    kLookups,
    /// What sampling reads for each node.
    kOffsets,
    /// Learnable rows, and the vectors of texts.
    kRows,
    kEdges,
    kLayers,
    kFeatures,
    /// An array that the job has no use for.
    kUnused
  };

  Kind kind;
  /// On the host that has the most.
  double bytes;
  /// The arrays that it is in each partition. Rows and layers have none.
  std::vector<std::string> arrays;
};

std::vector<Holding> list_holdings(const Plan& plan, const Layout& layout);

/// What a host keeps in memory for each edge and each learnable row, wherever those are.
double bookkeeping_bytes(const Plan& plan, const Layout& layout);

/// Whether the job must compute some nodes a layer at a time.
bool needs_layers(const Plan& plan);
/// Whether it is expected to, if only because that is faster.
bool works_by_layers(const Plan& plan);

}  // namespace squall

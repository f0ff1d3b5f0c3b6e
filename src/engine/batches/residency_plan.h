#pragma once

#include "config/device_choices.h"
#include "engine/sampling/sampler.h"

namespace squall {

/// What may stay on a device for the whole job.
struct Residency {
  /// The budget of each GPU.
  int64_t bytes = 0;
  Precision features = Precision::kFull;
  /// Whether the rows will be trained, and so need room for Adam's moments.
  bool with_moments = false;
  /// Whether the batches' user can fetch rows from the host's other GPUs.
  bool reaches_peers = false;
  /// Whether it would sample on the device, if there were room for the edges.
  bool wants_edges = false;
  /// How the job samples. It decides only which nodes count as hot.
  Fanouts fanouts;
};

/// The columns of a job's inputs, by node type and by relation.
struct InputColumns {
  FeatureColumns nodes, edges;
  /// The node types that have inputs which a node's owner encodes, such as text.
  std::vector<int> encoded_types;
};

/// Where the features of one node type go, in numbers of a host's nodes.
struct FeatureShares {
  int64_t nodes = 0, width = 0;
  bool is_half = false;
  /// On every GPU of the host, and on one of them. The hottest are copied, and the coldest are in
  /// neither.
  int64_t copied = 0, sharded = 0;

  int64_t cold() const { return nodes - copied - sharded; }
  int64_t row_bytes() const { return width * (is_half ? 2 : 4); }
  /// Whether the nodes are treated differently, and so must be ranked.
  bool is_split() const { return copied < nodes && sharded < nodes && cold() < nodes; }
  /// What they take on a GPU, if `gpus` share the sharded ones.
  int64_t gpu_bytes(int gpus) const;
  /// The same plan for a host that has no more nodes than this.
  FeatureShares on_host(int64_t host_nodes) const;
};

/// What resides. The counts and the sizes are for the host that has the most nodes of each type.
struct ResidencyPlan {
  /// By node type. A type without features has no nodes here.
  std::vector<FeatureShares> features;
  /// By node type: whether its learnable rows reside.
  std::vector<bool> holds_rows;
  bool holds_edges = false;
  /// How many GPUs share a sharded table, or 1 if nothing may be sharded.
  int gpus = 1;
  /// On each GPU.
  int64_t row_bytes = 0, edge_bytes = 0;
  /// A host's learnable rows, and those of them that reside.
  int64_t host_row_bytes = 0, held_row_bytes = 0;

  /// All that it takes on a GPU.
  int64_t gpu_bytes() const;
};

/// Spends the budget on learnable rows, then on edges, then on features. The result does not depend
/// on the layout's rank. `has_ring` says that each rank has a GPU of its own, and that they are
/// connected.
ResidencyPlan plan_residency(const Manifest& manifest, const Layout& layout,
                             const InputColumns& columns, const std::vector<int64_t>& row_widths,
                             const Residency& residency, bool has_ring);

/// Whether all these columns are stored as float16.
bool are_halves(const ItemType& type, const std::vector<int>& columns);

/// One sentence for the user.
std::string describe(const ResidencyPlan& plan);

}  // namespace squall

// The inputs that stay on a rank's GPU for the whole job.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace squall {

/// The features of one node type. Each of the host's nodes is "cold", and so stays in host memory,
/// or else has a "slot". The ranks of a host agree on the slots.
struct ResidentFeatures {
  /// [copied + this GPU's share of `sharded`, width], float or half. Undefined if there are none.
  at::Tensor rows;
  /// int32 on the device: the slot of each of the host's nodes. Undefined if the slot is the node's
  /// index on the host, and also if some nodes are cold, since only the host can then make a batch.
  at::Tensor slots;
  /// The slots [0, copied) are rows on every GPU. Slot copied + k, for k < sharded, is row
  /// copied + k / G on the GPU of local rank k % G, where G is the number of ranks on a host.
  int64_t copied = 0, sharded = 0;
  bool has_cold = false;
};

/// The learnable rows of one node type that this rank owns.
struct ResidentRows {
  /// [3 or 1, owned rows, width]: the values and, in training, their two moments. Undefined if they
  /// do not reside. A rank that owns none of a resident type has a tensor without rows.
  at::Tensor state;
  /// int32 for each row, in place of `RowOptimiser::steps`. Undefined without moments.
  at::Tensor updates;
};

struct Resident {
  /// Both are by node type.
  std::vector<ResidentFeatures> features;
  std::vector<ResidentRows> rows;
  /// Whether room is reserved for the edges. If so, no feature is cold and all learnable rows
  /// reside.
  bool holds_edges = false;
};

}  // namespace squall

#pragma once

#include "serve/answers/node_names.h"
#include "serve/answers/raw_inputs.h"

namespace squall {

/// Checks the nodes and edges of a request, and makes its overlay.
class OverlayMaker {
 public:
  /// The arguments must outlive it. It reads from the model's checkpoint.
  OverlayMaker(const LoadedModel& model, const NodeNames& names, const RawInputs& raw);

  /// The query must outlive the overlay.
  Overlay make(const Query& query) const;

 private:
  void add_nodes(const Query& query, Overlay& overlay) const;
  void add_edges(const Query& query, Overlay& overlay) const;
  void require_trained(int relation) const;
  Matrix rows_of(int type, const RawRows& raw, bool are_sent) const;

  const LoadedModel& model_;
  const NodeNames& names_;
  const RawInputs& raw_;
  /// By node type: the learnable row of a new node.
  std::vector<std::vector<float>> mean_rows_;
  /// By relation: whether its messages would pass through weights that were never trained.
  std::vector<bool> untrained_;
};

}  // namespace squall

#pragma once

#include "engine/kernels/pairing.h"
#include "engine/ranking/top_lists.h"
#include "learn/model/loaded_model.h"

namespace squall {

namespace fused {
class Ranking;
}

/// A node at one end of an edge, and an owned node at the other, by its index.
using KnownEdge = std::pair<GlobalId, int64_t>;

/// The embeddings of the nodes of one type that this rank owns, as the candidates of
/// rankings and lists. They are compared on the model's device, if it has room for them.
class OwnCandidates {
 public:
  OwnCandidates(const LoadedModel& model, Pairing pairing, const OwnedRows& rows, int type);
  OwnCandidates(const OwnCandidates&) = delete;
  OwnCandidates& operator=(const OwnCandidates&) = delete;
  ~OwnCandidates();

  /// For each query: how many candidates are better than its truth, equal, and there at all. Those
  /// that make a `known` edge with its anchor are left out.
  std::vector<double> count_better(const Matrix& queries, const RowView& truths,
                                   std::span<const GlobalId> anchors,
                                   std::vector<KnownEdge> known) const;
  /// Offers each candidate, under its `Graph::owned_index`, to the list of each query.
  void offer_all(const Matrix& queries, TopLists& lists) const;

 private:
  Pairing pairing_;
  const OwnedRows& rows_;
  int type_;
  std::unique_ptr<fused::Ranking> on_device_;
};

}  // namespace squall

// Each source's best destinations among all nodes. The queries go to every rank, each of which
// keeps the best of its own nodes, and one rank then merges those. So no candidate travels.
#pragma once

#include <memory>
#include <optional>

#include "learn/retrieval/candidates.h"
#include "learn/retrieval/edges_by_source.h"
#include "learn/retrieval/scored_link.h"

namespace squall {

class FaissIndex;

struct ListRequest {
  int64_t length = 0;
  bool leaves_out_known = true;
  bool leaves_out_self = false;
};

/// This rank's share of a batch's lists.
struct OwnLists {
  /// The place of the first list's source in the batch.
  int64_t first = 0;
  /// Each has its best first. An entry's `index` is its node's global id.
  std::vector<std::vector<Scored>> lists;
};

class Retriever {
 public:
  /// The embedder must hold both ends of the relation, and outlive this.
  Retriever(const ScoredLink& link, const Embedder& embedder, const EdgeTest& is_known);

  /// How many sources are best asked for at once.
  static int64_t batch_size(int64_t length);
  /// Collective. Every rank gives the same sources. With an `index`, only what that finds is
  /// scored, unless it leaves a list short.
  OwnLists lists(std::span<const GlobalId> sources, const ListRequest& request,
                 const FaissIndex* index = nullptr) const;

  const EdgesBySource& known() const { return known_; }
  /// Of the destination with this `Graph::owned_index`.
  OriginalId original(int64_t index) const;

 private:
  using Lists = std::vector<std::vector<Scored>>;

  CandidateFacts facts_of(std::span<const GlobalId> sources, const ListRequest& request) const;
  Lists search_exactly(const Matrix& queries, std::span<const GlobalId> sources,
                       const ListRequest& request) const;
  Lists search_index(const Matrix& queries, std::span<const GlobalId> sources,
                     const ListRequest& request, const FaissIndex& index) const;
  OwnLists merge(Lists lists, int64_t length) const;

  ScoredLink link_;
  const Embedder& embedder_;
  int type_;
  OwnCandidates candidates_;
  EdgesBySource known_;
};

/// Collective. The nodes of a type with these original ids.
Buffer<GlobalId> nodes_of(const LoadedModel& model, int type, Buffer<OriginalId> originals);

}  // namespace squall

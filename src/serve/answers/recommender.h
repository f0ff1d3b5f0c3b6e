#pragma once

#include <map>

#include "engine/ranking/top_lists.h"
#include "learn/retrieval/edges_by_source.h"
#include "learn/retrieval/scored_link.h"
#include "serve/answers/inquiry.h"
#include "serve/answers/overlay_embedder.h"

namespace squall {

/// The lists of `recommend`, in the graph that an overlay stands for.
class Recommender {
 public:
  /// Both must outlive it. It indexes the edges of the relations that were trained on.
  Recommender(LoadedModel& model, const StoredStates& stored);

  /// A list for each source, with its best first. An entry's `index` is its node's global id.
  std::vector<std::vector<Scored>> lists(const ScoredLink& link, const Inquiry& inquiry,
                                         const Overlay& overlay);

 private:
  const EdgesBySource& known_edges(int relation);

  LoadedModel& model_;
  const StoredStates& stored_;
  std::map<int, EdgesBySource> known_;
};

}  // namespace squall

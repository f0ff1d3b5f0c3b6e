// New edges change the embeddings of some candidates. So the scan of the stored ones leaves those
// out, and a second scan offers them, and the new nodes, as they are computed for this request.
#include "serve/answers/recommender.h"

#include <ranges>

namespace squall {
namespace {

OverlayEmbedder::EndRows embed_with_advice(OverlayEmbedder& embedder, const ScoredLink& link,
                                           const Inquiry& inquiry,
                                           std::span<const GlobalId> changed) {
  try {
    return embedder.embed_ends(link.info(), inquiry.nodes, changed);
  } catch (const Refusal& refusal) {
    if (inquiry.lists.stored_candidates) throw;
    refuse(refusal.fault,
           "{} Or set stored_candidates, so that the {} candidates which the request changes are "
           "not all computed again.",
           refusal.what(), changed.size());
  }
}

}  // namespace

Recommender::Recommender(LoadedModel& model, const StoredStates& stored)
    : model_(model), stored_(stored) {
  for (const TaskPlan& task : model.plan.tasks) {
    for (const int relation : task.train_relations) known_edges(relation);
  }
}

const EdgesBySource& Recommender::known_edges(int relation) {
  return known_.try_emplace(relation, model_, relation, shown_edges(model_, relation))
      .first->second;
}

std::vector<std::vector<Scored>> Recommender::lists(const ScoredLink& link, const Inquiry& inquiry,
                                                    const Overlay& overlay) {
  const int source_type = link.info().source_type, type = link.info().dest_type;
  const Inquiry::Lists& wanted = inquiry.lists;
  OverlayEmbedder embedder(model_, stored_, overlay, link.task.view);
  const Buffer<GlobalId> changed =
      wanted.stored_candidates ? overlay.new_nodes(type) : embedder.changed(type);
  const auto [sources, changed_rows] = embed_with_advice(embedder, link, inquiry, changed);
  const Matrix queries = link.queries(sources), stored = stored_.last(link.task.view).of(type);

  std::vector<EdgesBySource::Dests> known(inquiry.nodes.size());
  for (size_t i = 0; !wanted.include_seen && i < known.size(); ++i) {
    if (!overlay.is_new(source_type, inquiry.nodes[i]))
      known[i] = known_edges(link.relation).of(inquiry.nodes[i]);
  }
  const auto node_of = [&](int64_t candidate) {
    return candidate < stored.rows ? GlobalId{candidate} : changed[candidate - stored.rows];
  };
  const auto is_left_out = [&](int64_t query, int64_t candidate) {
    const GlobalId node = node_of(candidate), source = inquiry.nodes[query];
    if (candidate < stored.rows && std::ranges::binary_search(changed, node)) return true;
    if (wanted.exclude_self && source_type == type && node == source) return true;
    if (wanted.include_seen) return false;
    return (!overlay.is_new(type, node) && known[query].contains(value(node))) ||
           std::ranges::count(overlay.into(link.relation, node), source, &NewEdge::source) > 0;
  };
  TopLists top(queries.rows, wanted.length,
               {[&](int64_t candidate) { return overlay.original_id(type, node_of(candidate)); },
                is_left_out});
  top.offer_all({link.pairing(), queries, stored});
  if (!changed.empty())
    top.offer_all({link.pairing(), queries, changed_rows.gather()}, stored.rows);
  std::vector<std::vector<Scored>> lists = std::move(top).release();
  for (Scored& entry : lists | std::views::join) {
    entry.index = value(node_of(entry.index));
    entry.score += link.margin();
  }
  return lists;
}

}  // namespace squall

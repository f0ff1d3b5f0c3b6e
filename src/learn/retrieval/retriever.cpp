#include "learn/retrieval/retriever.h"

#include <algorithm>

#include "engine/fetch/directory.h"
#include "learn/retrieval/faiss_index.h"

namespace squall {

Retriever::Retriever(const ScoredLink& link, const Embedder& embedder, const EdgeTest& is_known)
    : link_(link),
      embedder_(embedder),
      type_(link.info().dest_type),
      candidates_(link.model, link.pairing(), embedder.owned(), type_),
      known_(link.model, link.relation, is_known) {
  embedder.owned().read_runs(
      type_, [](int64_t /*first*/, const Matrix& run) { require_scorable(run.values()); });
}

int64_t Retriever::batch_size(int64_t length) {
  constexpr int64_t kEntries = 1 << 19;
  return std::clamp<int64_t>(kEntries / length, 64, 4096);
}

OriginalId Retriever::original(int64_t index) const {
  const Graph& graph = link_.model.graph;
  return graph.original_id(type_, graph.owned_node(type_, index));
}

CandidateFacts Retriever::facts_of(std::span<const GlobalId> sources,
                                   const ListRequest& request) const {
  std::vector<EdgesBySource::Dests> known(sources.size());
  for (size_t i = 0; request.leaves_out_known && i < sources.size(); ++i)
    known[i] = known_.of(sources[i]);
  const bool leaves_out_self = request.leaves_out_self && link_.info().source_type == type_;
  return {
      std::bind_front(&Retriever::original, this),
      [=, this, known = std::move(known)](int64_t query, int64_t index) {
        return known[query].contains(index) ||
               (leaves_out_self && link_.model.graph.owned_node(type_, index) == sources[query]);
      }};
}

Retriever::Lists Retriever::search_exactly(const Matrix& queries, std::span<const GlobalId> sources,
                                           const ListRequest& request) const {
  TopLists lists(queries.rows, request.length, facts_of(sources, request));
  candidates_.offer_all(queries, lists);
  return std::move(lists).release();
}

Retriever::Lists Retriever::search_index(const Matrix& queries, std::span<const GlobalId> sources,
                                         const ListRequest& request,
                                         const FaissIndex& index) const {
  // The index knows nothing of edges, so it is asked for enough to replace those that are known.
  constexpr int64_t kMostSpare = 256;
  int64_t spare = 0;
  for (const GlobalId source : sources)
    spare = std::max(spare, request.leaves_out_known ? known_.of(source).size() : 0);
  const int64_t count = request.length + 1 + std::min(spare, kMostSpare);
  const std::vector<int64_t> found = index.search(queries, count);
  TopLists top(queries.rows, request.length, facts_of(sources, request));
  RowView short_queries{{}, queries.width};
  Buffer<GlobalId> short_sources;
  std::vector<int64_t> places;
  for (int64_t i = 0; i < queries.rows; ++i) {
    Buffer<GlobalId> nodes;
    for (const int64_t at : std::span(found).subspan(i * count, count)) {
      if (at >= 0) nodes.push_back(link_.model.graph.owned_node(type_, at));
    }
    const RowView rows = embedder_.owned().read(type_, nodes);
    for (int64_t j = 0; j < rows.size(); ++j)
      top.offer(i, link_.model.graph.owned_index(type_, nodes[j]),
                ordered_score(link_.pairing(), queries.row(i), rows.rows[j], queries.width));
    if (top.is_full(i)) continue;
    short_queries.rows.push_back(queries.row(i));
    short_sources.push_back(sources[i]);
    places.push_back(i);
  }
  Lists lists = std::move(top).release(),
        exact = search_exactly(short_queries.gather(), short_sources, request);
  for (size_t i = 0; i < places.size(); ++i) lists[places[i]] = std::move(exact[i]);
  return lists;
}

OwnLists Retriever::merge(Lists lists, int64_t length) const {
  Group& group = link_.model.group;
  const auto start = [&](int rank) { return std::ssize(lists) * rank / group.size(); };
  if (group.size() == 1) return {0, std::move(lists)};
  std::vector<Message> outgoing(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    for (int64_t i = start(rank); i < start(rank + 1); ++i) outgoing[rank].put(lists[i]);
  }
  OwnLists own{start(group.rank()), Lists(start(group.rank() + 1) - start(group.rank()))};
  std::vector<Message> incoming = group.exchange("lists", std::move(outgoing));
  for (std::vector<Scored>& list : own.lists) {
    for (Message& message : incoming)
      std::ranges::copy(message.take<Scored>(), std::back_inserter(list));
    std::ranges::sort(list, &Scored::beats);
    list.resize(std::min(length, std::ssize(list)));
  }
  return own;
}

OwnLists Retriever::lists(std::span<const GlobalId> sources, const ListRequest& request,
                          const FaissIndex* index) const {
  const Graph& graph = link_.model.graph;
  const Matrix queries =
      link_.queries(embed_each(graph, embedder_, link_.info().source_type, sources));
  Lists lists = index != nullptr ? search_index(queries, sources, request, *index)
                                 : search_exactly(queries, sources, request);
  for (Scored& entry : lists | std::views::join)
    entry.index = value(graph.owned_node(type_, entry.index));
  OwnLists own = merge(std::move(lists), request.length);
  for (Scored& entry : own.lists | std::views::join) entry.score += link_.margin();
  return own;
}

Buffer<GlobalId> nodes_of(const LoadedModel& model, int type, Buffer<OriginalId> originals) {
  std::vector<Buffer<OriginalId>> by_type(model.graph.schema().num_node_types());
  by_type[type] = std::move(originals);
  return std::move(find_global_ids(model.graph, model.group, by_type)[type]);
}

}  // namespace squall

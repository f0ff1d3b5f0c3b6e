// Judges the lists that `recommend` would write if the split were hidden. They leave out the edges
// that the model is shown and, in the test, those of validation too.
#include "learn/tasks/list_evaluation.h"

#include <numeric>

#include <cmath>
#include "base/text.h"
#include "learn/retrieval/retriever.h"

namespace squall {
namespace {

EdgeTest edges_in_split(const Graph& graph, int relation, const std::string& name) {
  const auto split = find_named(graph.schema().relations[relation].splits, name);
  std::vector<std::vector<bool>> flags;
  for (const Partition& partition : graph.partitions()) {
    const EdgePart& edges = partition.edges[relation];
    std::vector<bool>& own = flags.emplace_back(edges.sources.size());
    for (int64_t i = 0; split && i < edges.splits[*split].rows.size(); ++i)
      own[edges.splits[*split].rows[i]] = true;
  }
  return [flags = std::move(flags)](Graph::Place edge) { return flags[edge.partition][edge.row]; };
}

EdgeTest known_edges(const ScoredLink& link, Split split) {
  const EdgeTest is_earlier =
      edges_in_split(link.model.graph, link.relation,
                     split == Split::kTest ? link.task.mask(Split::kValidation) : "");
  return [=](Graph::Place edge) {
    const HiddenEdges& hidden = link.model.hidden;
    if (!hidden.hides(link.relation, edge) || is_earlier(edge)) return true;
    // An edge in no split carries no messages, and yet is known.
    return !hidden.holds_out(link.relation, edge) &&
           link.model.graph.partitions()[edge.partition].edges[link.relation].original[edge.row] <
               link.info().input_count;
  };
}

struct Truth {
  GlobalId source;
  int64_t dest;

  auto operator<=>(const Truth&) const = default;
};

/// Collective. The sorted edges of the sources with these original ids, on every rank.
std::vector<Truth> truths_of(const ScoredLink& link, const EdgesBySource& edges,
                             Buffer<OriginalId> sources) {
  std::vector<Truth> truths;
  for (const GlobalId source : nodes_of(link.model, link.info().source_type, std::move(sources))) {
    const EdgesBySource::Dests dests = edges.of(source);
    for (int64_t i = 0; i < dests.size(); ++i)
      truths.push_back(
          {source, value(link.model.graph.owned_node(link.info().dest_type, dests[i]))});
  }
  truths = link.model.group.gather("true destinations", truths);
  std::ranges::sort(truths);
  return truths;
}

}  // namespace

void judge_lists(const ScoredLink& link, Split split, const Embedder& embedder, RankTally& tally) {
  const LoadedModel& model = link.model;
  ListRequest request;
  for (const Metric& metric : link.task.metrics) {
    if (metric.is_of_lists())
      request.length = std::max(request.length, static_cast<int64_t>(metric.at));
  }
  const int64_t edges_in_all = link.info().split_count(link.task.mask(split));
  if (request.length == 0 || edges_in_all == 0) return;
  const Retriever retriever(link, embedder, known_edges(link, split));
  const EdgesBySource edges(model, link.relation,
                            edges_in_split(model.graph, link.relation, link.task.mask(split)));
  const int64_t count = model.graph.schema().node_types[link.info().source_type].count(),
                size = Retriever::batch_size(request.length);
  const Permutation order(model.key.with("listed sources").with(link.relation), count);
  // Training may stop at a sample of the sources, which has at least so many edges.
  const int64_t wanted =
      model.plan.trains() ? link.task.config.fixed_test_size.value_or(INT64_MAX) : INT64_MAX;
  const int64_t step =
      wanted >= edges_in_all
          ? size
          : std::clamp<int64_t>(std::llround(double(count) * double(wanted) / double(edges_in_all)),
                                1, size);
  for (int64_t first = 0, seen = 0; first < count && seen < wanted; first += step) {
    Buffer<OriginalId> originals;
    for (int64_t i = first; i < std::min(count, first + step); ++i)
      originals.push_back(OriginalId{order(i)});
    const std::vector<Truth> truths = truths_of(link, edges, std::move(originals));
    seen += std::ssize(truths);
    Buffer<GlobalId> sources;
    std::ranges::unique_copy(truths | std::views::transform(&Truth::source),
                             std::back_inserter(sources));
    const OwnLists own = retriever.lists(sources, request);
    for (int64_t place = own.first; const std::vector<Scored>& list : own.lists) {
      const auto dests = std::ranges::equal_range(truths, sources[place++], {}, &Truth::source);
      std::vector<int64_t> hits;
      for (int64_t i = 0; i < std::ssize(list); ++i) {
        if (std::ranges::binary_search(dests, list[i].index, {}, &Truth::dest)) hits.push_back(i);
      }
      tally.add_list(hits, std::ssize(dests));
    }
  }
}

}  // namespace squall

// Each edge from another rank is served either by its source's row, which may serve other edges
// too, or by a sum that the rank makes for the edge's segment. The fewest rows would be a least
// vertex cover. This is greedy: a row's cost is spread over its edges, and a segment takes its rows
// if its share of their cost is no more than the one row of a sum.
#include "engine/sampling/partial_sums.h"

namespace squall {
namespace {

/// The input will be here as a row of its own.
constexpr int32_t kAtHand = -1;

struct Input {
  int32_t holder, uses;
};

/// Calls `visit(sources)` for those of a segment's sources that are not at hand, by holder.
class ByHolder {
 public:
  explicit ByHolder(const Buffer<Input>& inputs) : inputs_(inputs) {}

  void operator()(std::span<const LocalId> sources, const auto& visit) {
    // Whether a source is remote cannot be predicted, so it decides no branch.
    remote_.resize(sources.size());
    size_t count = 0;
    for (const LocalId source : sources) {
      remote_[count] = source;
      count += int{inputs_[source].holder != kAtHand};
    }
    if (count == 0) return;
    remote_.resize(count);
    const auto holder = [&](LocalId source) { return inputs_[source].holder; };
    if (std::ranges::count(remote_, holder(remote_[0]), holder) == std::ssize(remote_))
      return visit(remote_);
    std::ranges::sort(remote_, {}, holder);
    for (auto first = remote_.begin(); first != remote_.end();) {
      const auto end = std::ranges::upper_bound(first, remote_.end(), holder(*first), {}, holder);
      visit(std::span<const LocalId>(first, end));
      first = end;
    }
  }

 private:
  const Buffer<Input>& inputs_;
  Buffer<LocalId> remote_;
};

void choose_rows(std::span<Segments* const> relations, Buffer<Input>& inputs) {
  for (const Segments* edges : relations) {
    for (const LocalId source : edges->sources) ++inputs[source].uses;
  }
  ByHolder by_holder(inputs);
  for (const Segments* edges : relations) {
    for (int64_t i = 0; i < edges->size(); ++i) {
      by_holder(edges->sources_of(i, i + 1), [&](std::span<const LocalId> sources) {
        float cost = 0;
        for (const LocalId source : sources) cost += 1 / static_cast<float>(inputs[source].uses);
        if (cost > 1) return;
        for (const LocalId source : sources) inputs[source].holder = kAtHand;
      });
    }
  }
}

void rewrite(std::span<Segments* const> relations, const Buffer<Input>& inputs,
             Buffer<GlobalId>& nodes, Bags& bags) {
  Buffer<GlobalId> kept;
  Buffer<LocalId> numbers(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    numbers[i] = inputs[i].holder == kAtHand ? static_cast<LocalId>(kept.size()) : -1;
    if (numbers[i] >= 0) kept.push_back(nodes[i]);
  }
  ByHolder by_holder(inputs);
  for (Segments* edges : relations) {
    Segments made{edges->rows};
    made.sources.reserve(edges->sources.size());
    for (int64_t i = 0; i < edges->size(); ++i) {
      const std::span<const LocalId> all = edges->sources_of(i, i + 1);
      size_t end = made.sources.size();
      made.sources.resize(end + all.size());
      for (const LocalId source : all) {
        made.sources[end] = numbers[source];
        end += int{numbers[source] >= 0};
      }
      made.sources.resize(end);
      by_holder(all, [&](std::span<const LocalId> sources) {
        made.sources.push_back(static_cast<LocalId>(std::ssize(kept) + bags.size()));
        for (const LocalId source : sources) bags.nodes.push_back(nodes[source]);
        bags.offsets.push_back(std::ssize(bags.nodes));
      });
      made.offsets.push_back(std::ssize(made.sources));
      made.degrees.push_back(static_cast<int32_t>(all.size()));
    }
    *edges = std::move(made);
  }
  nodes = std::move(kept);
}

}  // namespace

void bag_remote_sources(const Graph& graph, std::span<const Holder> holders,
                        const FeatureCache& cache, Sample& sample) {
  const Schema& schema = graph.schema();
  if (graph.layout().world_size() == 1) return;
  Block& block = sample.blocks.front();
  sample.bags.resize(holders.size());
  for (int type = 0; type < schema.num_node_types(); ++type) {
    if (holders[type] == Holder::kSelf) continue;
    Buffer<GlobalId>& nodes = sample.inputs[type];
    // The destinations keep their rows, and so their places.
    Buffer<Input> inputs(nodes.size(), {kAtHand, 0});
    for (int64_t i = block.selves[type].size(); i < std::ssize(nodes); ++i) {
      const int rank = holder_of(graph, holders[type], type, nodes[i]);
      const bool is_cached = holders[type] != Holder::kOwner && cache.holds(type, nodes[i]);
      inputs[i].holder = int{rank == graph.layout().rank} + int{is_cached} > 0 ? kAtHand : rank;
    }
    std::vector<Segments*> relations;
    for (int r = 0; r < schema.num_relations(); ++r) {
      if (schema.relations[r].source_type == type) relations.push_back(&block.relations[r]);
    }
    choose_rows(relations, inputs);
    rewrite(relations, inputs, nodes, sample.bags[type]);
  }
}

}  // namespace squall

// Reduces the number of input rows that other ranks must send. The first layer needs only the sum
// of each segment's sources. So a remote source can be served in two ways: by its own row, which
// then serves all its other edges too, or as part of a sum that its holder makes for the segment, a
// "bag".
//
// Sending the fewest rows means finding a minimum vertex cover between sources and segments. This
// file uses a greedy rule instead. A row's cost of 1 is spread evenly over its edges, and a segment
// takes a holder's rows singly if its share of their cost is no more than 1, the cost of a sum. A
// rewritten segment records its original degree, so its mean is unchanged apart from rounding.
#include "engine/sampling/partial_sums.h"

namespace squall {
namespace {

/// Stands in for the holder of an input that needs no bag, because it is local or cached, or will
/// be fetched as a row of its own.
constexpr int32_t kAtHand = -1;

struct Input {
  int32_t holder, uses;
};

/// Groups those of a segment's sources that are not at hand by their holder, and calls
/// `visit(sources)` for each group.
class ByHolder {
 public:
  explicit ByHolder(const Buffer<Input>& inputs) : inputs_(inputs) {}

  void operator()(std::span<const LocalId> sources, const auto& visit) {
    // The processor cannot predict whether a source is remote, so this filter has no branch: it
    // writes every source, and advances only past the remote ones.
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

/// Applies the greedy rule, marking as at hand the inputs that are to be fetched singly.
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

/// Keeps in `nodes` only the inputs that are at hand, and replaces each segment's other sources by
/// one bag for each holder. The bags are numbered after the nodes that are kept.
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
    // The destinations come first among the inputs and always stay at hand, so their local ids,
    // which later layers use, do not change.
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

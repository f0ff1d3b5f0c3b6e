// A draw depends on the key, on the destination's original id and on the order of its edges, which
// is that of the tables. So a rebuilt graph would list a node's stored edges and then its new ones.
// In a relation that holds both directions, all reversed copies follow those: first the stored, and
// then the new. This file addresses that list without making it, and runs the same shuffle on it.
#include "serve/answers/overlay_sampler.h"

#include <ranges>

#include "engine/fetch/id_index.h"
#include "engine/sampling/item_order.h"
#include "engine/sampling/lazy_shuffle.h"
#include "serve/protocol/refusal.h"

namespace squall {
namespace {

/// The edges into one node in one relation, stored and new.
class JoinedList {
 public:
  JoinedList(const Overlay& overlay, int relation, GlobalId dest)
      : added_(overlay.into(relation, dest)) {
    const Graph& graph = *overlay.graph;
    const Relation& info = graph.schema().relations[relation];
    new_inputs_ = std::ranges::count(added_, false, &NewEdge::is_copy);
    if (overlay.is_new(info.dest_type, dest)) return;
    const Graph::Place place = graph.locate(info.dest_type, dest);
    partition = place.partition;
    stored = &graph.partitions()[partition].edges[relation];
    run_ = stored->into(place.row);
    stored_inputs_ = run_.size();
    if (added_.empty() || !holds_both_ways(graph.schema(), relation)) return;
    const auto rows = std::views::iota(run_.first, run_.end);
    const auto is_input = [&](int64_t row) { return stored->original[row] < info.input_count; };
    stored_inputs_ = std::ranges::partition_point(rows, is_input) - rows.begin();
  }

  int64_t size() const { return run_.size() + std::ssize(added_); }

  /// A new edge, or else a row of the partition.
  struct Entry {
    const NewEdge* added;
    int64_t row;
  };
  Entry operator[](int64_t position) const {
    if (position < stored_inputs_) return {nullptr, run_.first + position};
    if (position < stored_inputs_ + new_inputs_) return {&added_[position - stored_inputs_]};
    if (position < run_.size() + new_inputs_) return {nullptr, run_.first + position - new_inputs_};
    return {&added_[position - run_.size()]};
  }

  int partition = 0;
  /// Null for a new node.
  const EdgePart* stored = nullptr;

 private:
  std::span<const NewEdge> added_;
  EdgeRun run_{0, 0};
  int64_t stored_inputs_ = 0, new_inputs_ = 0;
};

}  // namespace

struct OverlaySampler::Drawn {
  /// All but its sources, which have no local ids yet.
  Segments segments;
  Buffer<GlobalId> sources;
  Buffer<float> features;
};

void OverlaySampler::spend(int64_t edges) {
  spent_ += edges;
  if (spent_ <= most_edges_) return;
  refuse(Fault::kTooLarge,
         "the request reaches more than the server's max_edges, which is {}. Ask for less at once, "
         "or start the server with a higher limit or a lower eval_fanout.",
         most_edges_);
}

OverlaySampler::Drawn OverlaySampler::draw_relation(int relation, int64_t fanout, Key key,
                                                    std::span<const GlobalId> dests,
                                                    std::span<const OriginalId> originals) {
  const std::vector<int>& columns = model_.plan.model.edge_features[relation];
  const int64_t width = feature_width(model_.graph.schema().relations[relation], columns);
  Drawn drawn;
  LazyShuffle shuffle;
  for (LocalId i = 0; i < std::ssize(dests) && fanout != 0; ++i) {
    const JoinedList list(overlay_, relation, dests[i]);
    if (list.size() == 0) continue;
    const bool takes_all = fanout == kAllNeighbours || list.size() <= fanout;
    spend(takes_all ? list.size() : fanout);
    const FlagList hidden = model_.hidden.flags(list.partition, relation);
    int64_t taken = 0;
    const auto take = [&](int64_t position) {
      const auto [added, row] = list[position];
      if (added == nullptr && hidden && hidden[row]) return true;
      drawn.sources.push_back(added != nullptr ? added->source
                                               : GlobalId{list.stored->sources[row]});
      if (width > 0) {
        drawn.features.resize(drawn.features.size() + width);
        float* out = &*(drawn.features.end() - width);
        if (added == nullptr) read_floats(*list.stored, columns, row, out);
        if (added != nullptr)
          std::copy_n(overlay_.relations[relation].features.row(added->row), width, out);
      }
      return ++taken != fanout;
    };
    for (int64_t position = 0; takes_all && position < list.size(); ++position) take(position);
    if (!takes_all) shuffle.run(list.size(), key.with(value(originals[i])), take);
    if (taken == 0) continue;
    drawn.segments.rows.push_back(i);
    drawn.segments.offsets.push_back(std::ssize(drawn.sources));
  }
  return drawn;
}

Sample OverlaySampler::draw(const Fanouts& fanouts, int stage, const NodeSet& dests) {
  const Schema& schema = model_.graph.schema();
  Sample sample;
  Block& block = sample.blocks.emplace_back();
  std::vector<NodeIndex> inputs(dests.size());
  for (int type = 0; type < std::ssize(dests); ++type) {
    inputs[type].add(dests[type]);
    block.selves.push_back(Segments::identity(std::ssize(dests[type])));
    Buffer<OriginalId>& originals = block.dests.emplace_back();
    for (const GlobalId node : dests[type]) originals.push_back(overlay_.original_id(type, node));
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    const int64_t fanout =
        overlay_.stands_alone && fanouts[stage][r] != 0 ? kAllNeighbours : fanouts[stage][r];
    Drawn drawn = draw_relation(r, fanout, evaluation_key(model_.key).with(stage).with(r),
                                dests[relation.dest_type], block.dests[relation.dest_type]);
    drawn.segments.sources = inputs[relation.source_type].add(drawn.sources);
    block.relations.push_back(std::move(drawn.segments));
    const int64_t width = feature_width(relation, model_.plan.model.edge_features[r]);
    const Matrix& features = block.edge_features.emplace_back(
        width > 0 ? Matrix::allocate(std::ssize(drawn.sources), width) : Matrix());
    std::ranges::copy(drawn.features, features.data);
    // Only dropout reads these.
    block.edge_ids.emplace_back(features.rows, OriginalId{});
  }
  for (NodeIndex& index : inputs) sample.inputs.push_back(std::move(index).release());
  return sample;
}

}  // namespace squall

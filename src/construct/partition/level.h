#pragma once

#include "base/parallel.h"
#include "base/random.h"
#include "construct/partition/flat_graph.h"
#include "construct/spill/spool.h"

namespace squall {

/// A run of consecutive nodes, with their arcs. An edge is an arc from each of its ends.
struct NodeBlock {
  NodeNumber first = 0;
  Buffer<Load> loads;
  /// The node at place i has the arcs from offsets[i] up to offsets[i + 1].
  Buffer<uint32_t> offsets = {0};
  Buffer<NodeNumber> neighbours;
  /// Empty if all are 1.
  Buffer<uint32_t> weights;

  int64_t size() const { return std::ssize(loads); }
  uint32_t weight(int64_t arc) const { return weights.empty() ? 1 : weights[arc]; }

  template <typename T>
  void prefetch_neighbours(int64_t place, const BigArray<T>& state) const {
    constexpr uint32_t kMost = 48;
    const uint32_t end = std::min(offsets[place + 1], offsets[place] + kMost);
    for (uint32_t arc = offsets[place]; arc < end; ++arc)
      __builtin_prefetch(&state[neighbours[arc]]);
  }
};

/// The graph at one degree of coarseness, on disk. A node keeps only its first 2^18 arcs, so that a
/// block has a bounded size.
class Level {
 public:
  static Level finest(Workspace& workspace, const FlatGraph& graph);

  int64_t nodes() const { return nodes_; }
  int64_t arcs() const { return arcs_; }
  const Load& total_load() const { return total_load_; }

  /// One pass over the nodes, in order. It counts as `pass_work()` in the workspace's progress.
  void for_blocks(const std::function<void(const NodeBlock&)>& visit) const;
  double pass_work() const { return static_cast<double>(nodes_ + arcs_); }

 private:
  friend class LevelBuilder;
  struct Extent {
    uint32_t nodes, arcs, weights;
  };

  explicit Level(Workspace& workspace)
      : workspace_(&workspace),
        spool_(workspace, std::make_shared<PieceFile>(workspace.folder())) {}

  Workspace* workspace_;
  Spool spool_;
  std::vector<Extent> blocks_;
  int64_t nodes_ = 0, arcs_ = 0;
  Load total_load_{};
};

/// Takes arcs in the order of the nodes that they leave: all with weights, or none.
class LevelBuilder {
 public:
  LevelBuilder(Workspace& workspace, int64_t nodes, LoadOf load_of)
      : level_(workspace), nodes_(nodes), load_of_(std::move(load_of)) {}

  void add(NodeNumber from, NodeNumber to);

  /// Arcs between the same nodes become one.
  void add(NodeNumber from, NodeNumber to, uint32_t weight);

  Level finish();

 private:
  void close_nodes_before(int64_t node);
  void merge_weighted();
  void flush();

  Level level_;
  int64_t nodes_;
  LoadOf load_of_;
  NodeBlock block_;
  /// The arcs of the node that is open.
  std::vector<std::pair<NodeNumber, uint32_t>> weighted_;
};

/// One buffered pass of local moves. A quarter of a block's nodes at a time `propose(block, place,
/// scratch)` on all threads, seeing the same `state`, and then `apply(block, place, proposal)` in
/// order. So the result does not depend on the threads, and neighbours seldom swap places.
template <typename Scratch, typename T, typename Propose, typename Apply>
void move_nodes(const Level& level, const BigArray<T>& state, Key key, const Propose& propose,
                const Apply& apply) {
  constexpr int kRounds = 4, kAhead = 2;
  std::vector<decltype(propose(NodeBlock(), 0, std::declval<Scratch&>()))> proposals;
  level.for_blocks([&](const NodeBlock& block) {
    std::array<std::vector<uint32_t>, kRounds> rounds;
    for (uint32_t place = 0; place < block.size(); ++place) {
      rounds[key.bits(block.first + place) % kRounds].push_back(place);
    }
    for (const std::vector<uint32_t>& places : rounds) {
      proposals.resize(places.size());
      parallel_for(std::ssize(places), 128, [&](int64_t begin, int64_t end) {
        Scratch scratch;
        for (int64_t i = begin; i < end; ++i) {
          if (i + kAhead < end) block.prefetch_neighbours(places[i + kAhead], state);
          proposals[i] = propose(block, places[i], scratch);
        }
      });
      for (size_t i = 0; i < places.size(); ++i) apply(block, places[i], proposals[i]);
    }
  });
}

}  // namespace squall

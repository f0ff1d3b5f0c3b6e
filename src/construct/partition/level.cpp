// Stores a level of the partitioner on disk, as blocks of consecutive nodes with their loads and
// their arcs, so that a pass needs only one block in memory. The finest level comes from sorting an
// arc for each direction of every edge, leaving out self loops. A node keeps at most
// `kMostArcsOfNode` arcs, which bounds the size of a block, so an arc into a hub may lack its
// reverse.
#include "construct/partition/level.h"

#include "construct/spill/sorter.h"

namespace squall {
namespace {

constexpr size_t kBlockArcs = 1 << 18, kBlockNodes = 1 << 15, kMostArcsOfNode = 1 << 18;

}  // namespace

Level Level::finest(Workspace& workspace, const FlatGraph& graph) {
  struct Arc {
    NodeNumber key, to;
  };
  RecordSorter<Arc> sorter(workspace, graph.nodes - 1, 2 * graph.edges);
  graph.for_edges([&](std::span<const Ends> edges) {
    for (const auto [source, dest] : edges) {
      if (source == dest) continue;
      sorter.add({source, dest});
      sorter.add({dest, source});
    }
    workspace.advance(4.0 * static_cast<double>(edges.size()));
  });
  LevelBuilder builder(workspace, graph.nodes, graph.load_of);
  sorter.drain([&](std::span<const Arc> arcs) {
    for (const Arc& arc : arcs) builder.add(arc.key, arc.to);
    workspace.advance(2.0 * static_cast<double>(arcs.size()));
  });
  return builder.finish();
}

void Level::for_blocks(const std::function<void(const NodeBlock&)>& visit) const {
  NodeBlock block;
  int64_t position = 0;
  const auto read = [&](auto& values, size_t count) {
    values.resize(count);
    const auto bytes = std::as_writable_bytes(std::span(values));
    spool_.read_at(position, bytes);
    position += std::ssize(bytes);
  };
  for (const auto [nodes, arcs, weights] : blocks_) {
    read(block.loads, nodes);
    read(block.offsets, nodes + 1);
    read(block.neighbours, arcs);
    read(block.weights, weights);
    visit(block);
    workspace_->advance(nodes + arcs);
    block.first += nodes;
  }
}

void LevelBuilder::add(NodeNumber from, NodeNumber to) {
  if (from != level_.nodes_) close_nodes_before(from);
  if (block_.neighbours.size() - block_.offsets.back() < kMostArcsOfNode) {
    block_.neighbours.push_back(to);
  }
}

void LevelBuilder::add(NodeNumber from, NodeNumber to, uint32_t weight) {
  if (from != level_.nodes_) close_nodes_before(from);
  weighted_.emplace_back(to, weight);
  if (weighted_.size() == 2 * kMostArcsOfNode) merge_weighted();
}

void LevelBuilder::merge_weighted() {
  std::ranges::sort(weighted_);
  size_t kept = 0;
  for (const auto& [to, weight] : weighted_) {
    if (kept > 0 && weighted_[kept - 1].first == to) {
      uint32_t& sum = weighted_[kept - 1].second;
      sum += std::min(weight, UINT32_MAX - sum);
    } else if (kept < kMostArcsOfNode) {
      weighted_[kept++] = {to, weight};
    }
  }
  weighted_.resize(kept);
}

void LevelBuilder::close_nodes_before(int64_t node) {
  merge_weighted();
  for (const auto& [to, weight] : weighted_) {
    block_.neighbours.push_back(to);
    block_.weights.push_back(weight);
  }
  weighted_.clear();
  while (level_.nodes_ < node) {
    block_.loads.push_back(load_of_(static_cast<NodeNumber>(level_.nodes_++)));
    block_.offsets.push_back(static_cast<uint32_t>(block_.neighbours.size()));
    add_load(level_.total_load_, block_.loads.back());
    if (block_.neighbours.size() >= kBlockArcs || block_.loads.size() >= kBlockNodes) flush();
  }
}

void LevelBuilder::flush() {
  level_.blocks_.emplace_back(block_.loads.size(), block_.neighbours.size(), block_.weights.size());
  level_.arcs_ += std::ssize(block_.neighbours);
  const auto write = [&](auto& values) {
    level_.spool_.append_all(values);
    values.clear();
  };
  write(block_.loads);
  write(block_.offsets);
  write(block_.neighbours);
  write(block_.weights);
  block_.offsets.push_back(0);
}

Level LevelBuilder::finish() {
  close_nodes_before(nodes_);
  flush();
  return std::move(level_);
}

}  // namespace squall

#pragma once

#include "construct/assemble/part_files.h"
#include "graph/content_hash.h"

namespace squall {

/// Nodes keep their input order within a partition, so writing them only deals their rows out.
class NodeWriter {
 public:
  /// Numbers the nodes, writes their splits and begins all their other arrays.
  NodeWriter(Workspace& workspace, NodeTable nodes, std::span<const PartIndex> parts, int index,
             PartFiles& files, Manifest& manifest);

  /// The global id of each node, indexed by original id.
  const BigArray<NodeNumber>& global_ids() const { return global_ids_; }

  /// Fills the arrays, on any thread, and gives the `type` the hashes of its ids and columns.
  void fill(NodeType& type);

 private:
  void fill_ids();
  /// Returns the column's hash.
  uint64_t fill_lists(size_t index, const ColumnData& column, const ContentTerms& terms);

  Workspace& workspace_;
  NodeTable nodes_;
  std::span<const PartIndex> parts_;
  BigArray<NodeNumber> global_ids_;
  std::vector<int64_t> part_offsets_;
  Sinks originals_, directory_, raw_, raw_text_;
  /// Both are by column.
  std::vector<Sinks> columns_, list_items_;
};

}  // namespace squall

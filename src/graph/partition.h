#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/ids.h"
#include "formats/arrays/array_file.h"
#include "graph/manifest.h"

namespace squall {

/// A partition's share of a split, in input order.
struct SplitPart {
  /// Each member's place among the split's members in the whole graph. Sorted.
  IdArray ordinals;
  /// Each member's row in this partition.
  IdArray rows;
};

/// What a partition stores for one node type or relation. `original` has each item's original id.
/// `columns` and `splits` are in the schema's order.
struct ItemPart {
  IdArray original;
  std::vector<Array> columns;
  std::vector<SplitPart> splits;
};

/// The owned nodes of one type, in input order. Row i has global id `first + i`.
struct NodePart : ItemPart {
  int64_t first = 0;
  /// The global id of the node whose original id is `first + i`, wherever that node is.
  IdArray directory;
  /// For integer ids, each node's raw id. For text ids, where each one starts in `raw_text`,
  /// followed by where the last one ends.
  std::span<const int64_t> raw;
  std::span<const char> raw_text;
};

/// One relation's edges into the owned nodes, by destination and then in input order.
struct EdgePart : ItemPart {
  /// The edges into the destination type's row i are rows [offsets[i], offsets[i + 1]).
  std::span<const int64_t> offsets;
  /// The global id of each edge's source.
  IdArray sources;

  /// The row of the node that `edge` enters.
  int64_t dest_row(int64_t edge) const;
};

/// One mapped partition. Opening it reads only the index.
struct Partition {
  Partition(const Manifest& manifest, int part);

  int index;
  ArrayFile file;
  std::vector<NodePart> nodes;
  std::vector<EdgePart> edges;
};

/// The prefix of the names of one node type's, or one relation's, arrays in a partition file.
std::string node_prefix(int type);
std::string edge_prefix(int relation);

}  // namespace squall

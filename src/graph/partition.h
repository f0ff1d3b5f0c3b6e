#pragma once

#include <set>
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
  std::vector<StoredArray> columns;
  std::vector<SplitPart> splits;
  /// By column: the ids of its lists, if it has any.
  std::vector<StoredArray> list_items;

  /// One row's list. It lies in the mapping, or else in `spare`. The caller checks the ids.
  std::span<const int32_t> list(size_t column, int64_t row, Buffer<std::byte>& spare) const;
};

/// The owned nodes of one type, in input order. Row i has global id `first + i`.
struct NodePart : ItemPart {
  int64_t first = 0;
  /// The global id of the node whose original id is `first + i`, wherever that node is.
  IdArray directory;
  /// For integer ids, each node's raw id. For text ids, where each one starts in `raw_text`,
  /// followed by where the last one ends.
  StoredArray raw, raw_text;

  /// For text ids. The text lies in the mapping, or else in `spare`.
  std::string_view text_id(int64_t row, Buffer<std::byte>& spare) const;
};

/// The edges in the rows [first, end).
struct EdgeRun {
  int64_t first, end;

  int64_t size() const { return end - first; }
};

/// Whether a partition stores the destination of each of a relation's edges, in place of an offset
/// for each node that they might enter. So a relation takes room only for the edges that it has.
constexpr bool lists_dests(int64_t edges, int64_t nodes) { return 4 * edges < nodes; }

/// One relation's edges into the owned nodes, by destination and then in input order.
struct EdgePart : ItemPart {
  /// One of these two is empty. The edges into the destination type's row i are rows
  /// [offsets[i], offsets[i + 1]), or else those whose entry in `dests` is i.
  IdArray offsets, dests;
  /// The global id of each edge's source.
  IdArray sources;

  bool has_offsets() const { return offsets.size() > 0; }

  EdgeRun into(int64_t row) const {
    if (has_offsets()) return {offsets[row], offsets[row + 1]};
    return {dests.find(row), dests.find(row + 1)};
  }

  /// The row of the node that `edge` enters.
  int64_t dest_row(int64_t edge) const {
    return has_offsets() ? offsets.find(edge + 1) - 1 : dests[edge];
  }

  /// Calls `visit(row, run)` for each row that edges enter, in order.
  void for_runs(const auto& visit) const {
    for (int64_t row = 0; row + 1 < offsets.size(); ++row) {
      if (const EdgeRun run = into(row); run.size() > 0) visit(row, run);
    }
    for (EdgeRun run{0, 0}; run.end < dests.size(); run.first = run.end) {
      const int64_t row = dests[run.first];
      while (run.end < dests.size() && dests[run.end] == row) ++run.end;
      visit(row, run);
    }
  }
};

/// Which arrays of each partition are read through a `disk`, and not mapped.
struct LeftOnDisk {
  std::set<std::string> names;
  std::shared_ptr<Disk> disk;
};

/// One partition. Opening it reads little more than the index.
struct Partition {
  Partition(const Manifest& manifest, int part, const LeftOnDisk& on_disk = {});

  int index;
  ArrayFile file;
  std::vector<NodePart> nodes;
  std::vector<EdgePart> edges;
};

/// The prefix of the names of one node type's, or one relation's, arrays in a partition file.
std::string node_prefix(int type);
std::string edge_prefix(int relation);

}  // namespace squall

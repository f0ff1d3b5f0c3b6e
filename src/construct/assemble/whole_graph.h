// A graph before it is partitioned: streams on disk, in input order. Tables, stored graphs and
// other programs' files are all read into this, and partitions and tables are written from it. All
// ids here are original ids.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "construct/assemble/id_list.h"
#include "construct/partition/flat_graph.h"
#include "construct/spill/spool.h"
#include "graph/list_place.h"
#include "graph/schema.h"

namespace squall {

/// The most nodes that a graph may have, over all types. Edges have no such limit.
inline constexpr int64_t kMostNodes = kNoNode - 1;

struct ColumnData {
  ColumnInfo info;
  Spool bytes;
  /// For a column of lists: the ids that the `ListPlace`s in its rows point into.
  std::shared_ptr<const Spool> list_items;

  int64_t row_bytes() const { return info.width * size_of(info.dtype); }
  int64_t rows() const { return bytes.size_bytes() / row_bytes(); }
};

struct SplitData {
  std::string name;
  int64_t count;
  /// A `bool` for each item.
  Spool members;
};

struct ItemTable {
  std::string name;
  std::string input_name;
  std::vector<ColumnData> columns;
  std::vector<SplitData> splits;

  /// These lookups return null if there is no column or split of that name.
  ColumnData* column(std::string_view column_name);
  const ColumnData* column(std::string_view column_name) const;
  const SplitData* split(std::string_view split_name) const;
};

struct NodeTable : ItemTable {
  IdList ids;
};

struct EdgeTable : ItemTable {
  enum class Direction : uint8_t {
    kForward,
    /// The edges are another relation's, turned round.
    kReversed,
    /// The edges, then their reversed copies, which share their columns and are in no split.
    kBoth
  };

  int source_type = 0;
  int dest_type = 0;
  /// An `Ends` for each stored edge. The rows of the columns and splits are in the same order.
  std::shared_ptr<const Spool> ends;
  Direction direction = Direction::kForward;
  /// The name of the relation that holds these edges reversed.
  std::optional<std::string> reverse;
  std::optional<int> dgl_id;

  int64_t stored() const { return ends->size_bytes() / int64_t{sizeof(Ends)}; }
  int64_t size() const { return direction == Direction::kBoth ? 2 * stored() : stored(); }
  int64_t input_count() const { return direction == Direction::kReversed ? 0 : stored(); }

  /// Visits all `size()` edges in batches, turning round those that are reversed copies.
  void for_edges(const VisitEnds& visit) const;
};

/// Both lists are sorted by name.
struct WholeGraph {
  std::vector<NodeTable> nodes;
  std::vector<EdgeTable> edges;
  /// As in a Manifest.
  bool keeps_repeats = true;

  bool is_homogeneous() const { return nodes.size() == 1 && edges.size() == 1; }

  /// Numbers the nodes of all types end to end, and returns the first number of each type, followed
  /// by the total. Rejects a graph of more than `kMostNodes`.
  std::vector<int64_t> type_starts() const;
};

/// Rejects a name that a type may not have. `where` is the start of the error message.
void require_type_name(std::string_view name, std::string_view where);

/// The node types that "source,relation,destination" joins. Rejects any other name.
std::pair<int, int> end_types(const WholeGraph& graph, std::string_view relation,
                              std::string_view where);

/// The rows of a column of lists have one size like any others, so they can be sorted and joined
/// while the lists stay where they are.
class ListWriter {
 public:
  explicit ListWriter(Workspace& workspace) : places_(workspace), items_(workspace) {}

  /// It may have at most `ListPlace::kLongest` ids.
  void append(std::span<const int32_t> list);

  /// Of the `info`, this sets the type of the rows and the sizes of the lists.
  ColumnData finish(ColumnInfo info);

 private:
  SpoolWriter places_, items_;
  int64_t count_ = 0, longest_ = 0;
};

/// Takes a column's lists in the order of its rows.
class ListReader {
 public:
  explicit ListReader(const ColumnData& column)
      : places_(column.bytes), items_(*column.list_items) {}

  /// It stays valid until the next call.
  std::span<const int32_t> next();

 private:
  SpoolReader places_;
  const Spool& items_;
  Buffer<int32_t> list_;
};

}  // namespace squall

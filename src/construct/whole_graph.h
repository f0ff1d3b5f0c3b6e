// A graph in memory, before it is partitioned. All ids here are original ids.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "construct/id_map.h"
#include "graph/schema.h"

namespace squall {

struct ColumnData {
  ColumnInfo info;
  Buffer<std::byte> bytes;

  int64_t row_bytes() const { return info.width * size_of(info.dtype); }
  int64_t rows() const { return std::ssize(bytes) / row_bytes(); }
  std::span<const std::byte> row(int64_t index) const {
    return std::span(bytes).subspan(index * row_bytes(), row_bytes());
  }
};

struct SplitData {
  std::string name;
  std::vector<bool> members;
};

struct ItemTable {
  std::string name;
  std::string input_name;
  std::vector<ColumnData> columns;
  std::vector<SplitData> splits;
};

struct NodeTable : ItemTable {
  IdMap ids;
};

struct EdgeTable : ItemTable {
  int source_type = 0;
  int dest_type = 0;
  Buffer<int64_t> sources;
  Buffer<int64_t> dests;
  /// Edges from here on are reversed copies.
  int64_t input_count = 0;
  /// The name of the relation that holds these edges reversed.
  std::optional<std::string> reverse;

  int64_t size() const { return std::ssize(sources); }
};

/// Both lists are sorted by name.
struct WholeGraph {
  std::vector<NodeTable> nodes;
  std::vector<EdgeTable> edges;
};

}  // namespace squall

// Checks a partition in two ways. Hashes show whether an array has changed since it was written.
// Range and order checks show that the ids and offsets fit the manifest, since other code uses them
// as indices. Features are most of the bytes and are never used as indices, so their hashes are
// checked separately, and that work can be divided among a host's ranks.
//
// An array that stays on disk is left out of both, since it is checked as it is read. Only in
// format 1, whose pages have no sums, must it be read through for its hash.
#include "graph/verify.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace squall {
namespace {

std::set<std::string> feature_arrays(const Schema& schema) {
  std::set<std::string> names;
  const auto add = [&](const ItemType& type, const std::string& prefix) {
    for (const ColumnInfo& column : type.columns) {
      if (column.role == ColumnRole::kFeature) names.insert(prefix + type.array_of(column));
      if (column.holds_lists()) names.insert(prefix + ItemType::items_of(column));
    }
  };
  for (int t = 0; t < schema.num_node_types(); ++t) add(schema.node_types[t], node_prefix(t));
  for (int r = 0; r < schema.num_relations(); ++r) add(schema.relations[r], edge_prefix(r));
  return names;
}

/// Empty for an array on disk.
template <typename T>
std::span<const T> mapped(const StoredArray& array) {
  return {reinterpret_cast<const T*>(array.mapped().data()), array.mapped().size() / sizeof(T)};
}

/// Applies a test to the mapped ids, at their own width.
bool holds_for(const IdArray& ids, const auto& test) {
  const StoredArray& array = ids.stored();
  return array.dtype == DType::kInt64 ? test(mapped<uint64_t>(array))
                                      : test(mapped<uint32_t>(array));
}

bool all_below(const IdArray& ids, int64_t bound) {
  return holds_for(
      ids, [&](auto all) { return all.empty() || std::cmp_less(std::ranges::max(all), bound); });
}

bool in_bounds(const IdArray& ids) { return all_below(ids, ids.bound()); }

bool rises(const IdArray& ids) {
  return holds_for(ids, [](auto all) {
    return std::ranges::adjacent_find(all, std::greater_equal()) == all.end();
  });
}

bool is_sorted(const IdArray& ids) {
  return holds_for(ids, [](auto all) { return std::ranges::is_sorted(all); });
}

bool items_in_range(const ItemType& type, const ItemPart& items) {
  for (size_t i = 0; i < items.splits.size(); ++i) {
    const auto& [ordinals, rows] = items.splits[i];
    if (!all_below(ordinals, type.splits[i].count) || !rises(ordinals) || !in_bounds(rows))
      return false;
  }
  return in_bounds(items.original);
}

bool nodes_in_range(const NodeType& type, const NodePart& nodes) {
  return items_in_range(type, nodes) && rises(nodes.original) && in_bounds(nodes.directory) &&
         (!type.text_ids ||
          (nodes.raw.at<int64_t>(0) == 0 && std::ranges::is_sorted(mapped<int64_t>(nodes.raw))));
}

bool edges_in_range(const Schema& schema, const Relation& relation, const EdgePart& edges) {
  for (size_t i = 0; i < edges.columns.size(); ++i) {
    if (relation.columns[i].role != ColumnRole::kHardNegatives) continue;
    const int64_t dests = schema.node_types[relation.dest_type].count();
    const auto is_node = [&](int64_t id) { return id >= -1 && id < dests; };
    if (!std::ranges::all_of(mapped<int64_t>(edges.columns[i]), is_node)) return false;
  }
  return items_in_range(relation, edges) && is_sorted(edges.offsets) && is_sorted(edges.dests) &&
         in_bounds(edges.dests) && in_bounds(edges.sources);
}

void verify_array(const Partition& partition, const std::string& name) {
  if (!partition.file.is_checked_when_read(name)) partition.file.verify(name);
}

}  // namespace

void verify_structure(const Manifest& manifest, const Partition& partition) {
  const Schema& schema = manifest.schema;
  const std::set<std::string> features = feature_arrays(schema);
  for (const std::string& name : partition.file.names()) {
    if (!features.contains(name)) verify_array(partition, name);
  }
  const auto require = [&](bool in_range, const ItemType& type) {
    partition.file.release_pages();
    if (in_range) return;
    partition.file.reject_as_damaged(fmt::format("its ids of {} do not fit what {} says",
                                                 quote(type.name), manifest.path.string()));
  };
  for (int t = 0; t < schema.num_node_types(); ++t) {
    require(nodes_in_range(schema.node_types[t], partition.nodes[t]), schema.node_types[t]);
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    require(edges_in_range(schema, schema.relations[r], partition.edges[r]), schema.relations[r]);
  }
}

void verify_features(const Schema& schema, const Partition& partition, int share, int shares) {
  int number = partition.index;
  for (const std::string& name : feature_arrays(schema)) {
    if (number++ % shares == share) verify_array(partition, name);
  }
}

}  // namespace squall

#include "graph/partition.h"
#include "graph/list_place.h"

namespace squall {
namespace {

ItemPart read_items(const ArrayFile& file, const std::string& prefix, const ItemType& type,
                    int part) {
  const int64_t count = type.count_in(part);
  ItemPart items{file.get_ids(prefix + "original", type.count(), count)};
  for (const ColumnInfo& column : type.columns) {
    items.columns.push_back(
        file.get_stored(prefix + type.array_of(column), column.dtype, count, column.width));
    items.list_items.push_back(
        column.holds_lists()
            ? file.get_stored(prefix + ItemType::items_of(column), DType::kInt32, -1)
            : StoredArray());
  }
  for (const SplitInfo& split : type.splits) {
    const IdArray ordinals = file.get_ids(prefix + "ordinals/" + split.name, type.count(), -1);
    items.splits.push_back(
        {ordinals, file.get_ids(prefix + "rows/" + split.name, count, ordinals.size())});
  }
  return items;
}

}  // namespace

std::string node_prefix(int type) { return fmt::format("node/{}/", type); }
std::string edge_prefix(int relation) { return fmt::format("edge/{}/", relation); }

std::span<const int32_t> ItemPart::list(size_t column, int64_t row,
                                        Buffer<std::byte>& spare) const {
  const auto [start, length] = ListPlace::unpack(columns[column].at<int64_t>(row));
  if (start < 0 || start + length > list_items[column].rows)
    reject("the graph is damaged: a node's tokens or categories lie outside its partition");
  if (length == 0) return {};
  const std::span<const std::byte> bytes = list_items[column].read(start, spare, length);
  return {reinterpret_cast<const int32_t*>(bytes.data()), static_cast<size_t>(length)};
}

std::string_view NodePart::text_id(int64_t row, Buffer<std::byte>& spare) const {
  const auto first = raw.at<int64_t>(row);
  const auto bytes = raw_text.read(first, spare, raw.at<int64_t>(row + 1) - first);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Partition::Partition(const Manifest& manifest, int part, const LeftOnDisk& on_disk)
    : index(part), file(manifest.part_file(part)) {
  for (const std::string& name : on_disk.names) file.leave_on_disk(name, on_disk.disk);
  if (file.get("part", DType::kInt64, 1).as<int64_t>()[0] != part) {
    file.reject_as_damaged("it holds another partition");
  }
  const Schema& schema = manifest.schema;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    const std::string prefix = node_prefix(t);
    const int64_t count = type.count_in(part);
    NodePart& owned = nodes.emplace_back(read_items(file, prefix, type, part));
    owned.first = type.part_offsets[part];
    owned.directory = file.get_ids(prefix + "directory", type.count(), count);
    owned.raw = file.get_stored(prefix + "raw", DType::kInt64, count + int{type.text_ids});
    if (type.text_ids) {
      const auto letters = owned.raw.at<int64_t>(count);
      if (letters < 0) file.reject_as_damaged("its ids end before they start");
      owned.raw_text = file.get_stored(prefix + "raw_text", DType::kInt8, letters);
    }
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    const std::string prefix = edge_prefix(r);
    const int64_t dests = schema.node_types[relation.dest_type].count_in(part);
    EdgePart& owned = edges.emplace_back(read_items(file, prefix, relation, part));
    const int64_t count = relation.count_in(part);
    owned.sources =
        file.get_ids(prefix + "sources", schema.node_types[relation.source_type].count(), count);
    if (file.contains(prefix + "dests")) {
      owned.dests = file.get_ids(prefix + "dests", dests, count);
      continue;
    }
    owned.offsets = {file.get_stored(prefix + "offsets", DType::kInt64, dests + 1), count + 1};
    if (owned.offsets[0] != 0 || owned.offsets[dests] != count)
      file.reject_as_damaged("its edge offsets do not match its edges");
  }
}

}  // namespace squall

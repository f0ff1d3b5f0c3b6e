// Writes one node type into the partition files. Global ids run partition by partition, and in
// input order within a partition. So nothing needs sorting: each column is read once, and every row
// is appended to its node's partition. The directory is divided differently, with the entry for
// original id i in the partition that holds global id i.
#include "construct/assemble/write_nodes.h"

#include "graph/partition.h"

namespace squall {

NodeWriter::NodeWriter(Workspace& workspace, NodeTable nodes, std::span<const PartIndex> parts,
                       int index, PartFiles& files, Manifest& manifest)
    : workspace_(workspace),
      nodes_(std::move(nodes)),
      parts_(parts),
      global_ids_(workspace, std::ssize(parts)) {
  const IdList& ids = nodes_.ids;
  Counts counts(manifest.num_parts), text_bytes(manifest.num_parts);
  for (int64_t node = 0; node < ids.size(); ++node) {
    ++counts[parts[node]];
    if (ids.is_text()) text_bytes[parts[node]] += std::ssize(ids.text(node));
  }
  const NodeType& type =
      manifest.schema.node_types.emplace_back(describe(nodes_, counts), ids.is_text());
  Counts next = part_offsets_ = type.part_offsets;
  SpoolWriter places(workspace);
  for (int64_t node = 0; node < ids.size(); ++node) {
    global_ids_[node] = static_cast<NodeNumber>(next[parts[node]]++);
    if (!nodes_.splits.empty()) places.put(int64_t{global_ids_[node]});
  }
  const std::string prefix = node_prefix(index);
  std::ranges::transform(manifest.train_items,
                         files.write_splits(prefix, nodes_, type, places.finish()),
                         manifest.train_items.begin(), std::plus());

  originals_ = files.begin_ids(prefix + "original", type.count(), counts);
  directory_ = files.begin_ids(prefix + "directory", type.count(), counts);
  for (const ColumnData& column : nodes_.columns) {
    columns_.push_back(files.begin_column(prefix, type, column.info));
    list_items_.emplace_back();
    if (!column.info.holds_lists()) continue;
    Counts items(manifest.num_parts);
    SpoolReader rows(column.bytes);
    for (const PartIndex part : parts)
      items[part] += ListPlace::unpack(rows.take<int64_t>()).length;
    list_items_.back() =
        files.begin(prefix + ItemType::items_of(column.info), DType::kInt32, items);
  }
  if (ids.is_text()) raw_text_ = files.begin(prefix + "raw_text", DType::kInt8, text_bytes);
  for (int64_t& count : counts) count += int{ids.is_text()};
  raw_ = files.begin(prefix + "raw", DType::kInt64, counts);
}

void NodeWriter::fill_ids() {
  const IdList& ids = nodes_.ids;
  for (int64_t node = 0; node < ids.size(); ++node) {
    originals_[parts_[node]]->put(node);
    directory_[part_at(part_offsets_, node)]->put(global_ids_[node]);
  }
  Counts text_ends(raw_.size());
  for (size_t part = 0; ids.is_text() && part < raw_.size(); ++part) raw_[part]->put(0);
  for (int64_t node = 0; node < ids.size(); ++node) {
    const PartIndex part = parts_[node];
    if (ids.is_text()) {
      const std::string_view text = ids.text(node);
      raw_text_[part]->append(std::as_bytes(std::span(text.begin(), text.end())));
      text_ends[part] += std::ssize(text);
    }
    raw_[part]->put(ids.is_text() ? text_ends[part] : ids.integer(node));
  }
}

uint64_t NodeWriter::fill_lists(size_t index, const ColumnData& column, const ContentTerms& terms) {
  Counts ends(raw_.size());
  ListReader lists(column);
  uint64_t hash = 0;
  for (int64_t node = 0; const PartIndex part : parts_) {
    const std::span<const int32_t> list = lists.next();
    columns_[index][part]->put(ListPlace{ends[part], std::ssize(list)}.packed());
    if (!list.empty()) list_items_[index][part]->append(std::as_bytes(list));
    ends[part] += std::ssize(list);
    if (terms.counts_in(column.info, node)) hash += ContentTerms::of_row(node, std::as_bytes(list));
    ++node;
  }
  workspace_.advance(static_cast<double>(column.bytes.size_bytes()));
  return hash;
}

void NodeWriter::fill(NodeType& type) {
  fill_ids();
  const ContentTerms terms(type.count());
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnData column = std::move(nodes_.columns[i]);
    uint64_t& hash = type.columns[i].content_hash.emplace();
    if (column.info.holds_lists()) {
      hash = fill_lists(i, column, terms);
      continue;
    }
    int64_t node = 0;
    column.bytes.for_batches(column.row_bytes(), [&](std::span<const std::byte> rows) {
      for (size_t at = 0; at < rows.size(); at += column.row_bytes(), ++node) {
        const auto row = rows.subspan(at, column.row_bytes());
        columns_[i][parts_[node]]->append(row);
        if (terms.counts_in(column.info, node)) hash += ContentTerms::of_row(node, row);
      }
      workspace_.advance(static_cast<double>(rows.size()));
    });
  }
  // An integer hashes as its decimal text, so the kind of file does not matter.
  uint64_t hash = 0;
  for (int64_t node = 0; node < nodes_.ids.size(); ++node) {
    const std::string text = nodes_.ids.spell(node);
    hash = hash_bytes(std::as_bytes(std::span(text)), hash);
  }
  type.ids_hash = fmt::format("{:016x}", hash);
}

}  // namespace squall

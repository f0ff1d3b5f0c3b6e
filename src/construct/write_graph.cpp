#include "construct/write_graph.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "base/hash.h"
#include "base/text.h"
#include "graph/partition.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// Items sorted by a key, and otherwise in input order.
struct Ordering {
  /// The items with key k are [offsets[k], offsets[k + 1]).
  std::vector<int64_t> offsets;
  Buffer<int64_t> originals;
  /// The inverse of `originals`.
  Buffer<int64_t> places;
};

template <typename KeyOf>
Ordering order_by(int64_t count, int64_t keys, const KeyOf& key_of) {
  Ordering order{std::vector<int64_t>(keys + 1), Buffer<int64_t>(count), Buffer<int64_t>(count)};
  for (int64_t item = 0; item < count; ++item) ++order.offsets[key_of(item) + 1];
  std::partial_sum(order.offsets.begin(), order.offsets.end(), order.offsets.begin());
  std::vector<int64_t> next = order.offsets;
  for (int64_t item = 0; item < count; ++item) {
    order.places[item] = next[key_of(item)]++;
    order.originals[order.places[item]] = item;
  }
  return order;
}

ItemType describe(const ItemTable& items, std::vector<int64_t> part_offsets) {
  ItemType type{items.name, items.input_name, std::move(part_offsets)};
  for (const ColumnData& column : items.columns) type.columns.push_back(column.info);
  for (const SplitData& split : items.splits) {
    type.splits.push_back({split.name, std::ranges::count(split.members, true)});
  }
  return type;
}

/// An integer hashes as its decimal text, so the kind of file does not matter.
std::string hash_ids(const RawIds& ids) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < ids.size(); ++i) {
    const std::string text = ids.spell(i);
    hash = hash_bytes(std::as_bytes(std::span(text)), hash);
  }
  return fmt::format("{:016x}", hash);
}

class GraphWriter {
 public:
  GraphWriter(const WholeGraph& graph, const Assignment& assignment, Manifest& manifest)
      : graph_(graph), assignment_(assignment), manifest_(manifest) {
    manifest_.train_items.assign(manifest_.num_parts, 0);
  }

  /// Each type goes to all partitions before the next, so one relation is sorted at a time.
  void write(const fs::path& folder) {
    for (int64_t part = 0; part < manifest_.num_parts; ++part) {
      files_.emplace_back(folder / part_file_name(static_cast<int>(part)))
          .add("part", DType::kInt64, 1, std::array{part});
    }
    for (int type = 0; type < std::ssize(graph_.nodes); ++type) write_nodes(type);
    for (int relation = 0; relation < std::ssize(graph_.edges); ++relation) write_edges(relation);
    std::vector<uint64_t> hashes;
    for (ArrayWriter& file : files_) hashes.push_back(file.finish());
    manifest_.identity = fmt::format("{:016x}", hash_bytes(std::as_bytes(std::span(hashes))));
  }

 private:
  void write_splits(const ItemTable& items, const ItemType& type, const Ordering& order,
                    const std::string& prefix) {
    for (const SplitData& split : items.splits) {
      std::vector<Buffer<int64_t>> ordinals(files_.size()), rows(files_.size());
      int64_t ordinal = 0;
      for (int64_t item = 0; item < type.count(); ++item) {
        if (!split.members[item]) continue;
        const int64_t place = order.places[item];
        const auto part =
            std::ranges::upper_bound(type.part_offsets, place) - type.part_offsets.begin() - 1;
        ordinals[part].push_back(ordinal++);
        rows[part].push_back(place - type.part_offsets[part]);
      }
      for (int part = 0; part < manifest_.num_parts; ++part) {
        const int64_t count = std::ssize(rows[part]);
        files_[part].add_ids(prefix + "ordinals/" + split.name, type.count(), count,
                             [&](int64_t i) { return ordinals[part][i]; });
        files_[part].add_ids(prefix + "rows/" + split.name, type.count_in(part), count,
                             [&](int64_t i) { return rows[part][i]; });
        if (split.name == kTrainSplit) manifest_.train_items[part] += count;
      }
    }
  }

  void write_items(const ItemTable& items, const ItemType& type, const Ordering& order,
                   const std::string& prefix) {
    for (int part = 0; part < manifest_.num_parts; ++part) {
      const auto owned =
          std::span(order.originals).subspan(type.part_offsets[part], type.count_in(part));
      ArrayWriter& file = files_[part];
      file.add_ids(prefix + "original", type.count(), std::ssize(owned),
                   [&](int64_t i) { return owned[i]; });
      for (const ColumnData& column : items.columns) {
        file.begin(prefix + "column/" + column.info.name, column.info.dtype, column.info.width);
        for (const int64_t item : owned) file.append(column.row(item));
      }
    }
    write_splits(items, type, order, prefix);
  }

  static void write_raw_ids(const RawIds& ids, std::span<const int64_t> owned,
                            const std::string& prefix, ArrayWriter& file) {
    Buffer<int64_t> numbers(ids.is_text ? 1 : 0, 0);
    if (ids.is_text) file.begin(prefix + "raw_text", DType::kInt8);
    for (const int64_t node : owned) {
      if (ids.is_text)
        file.append(std::as_bytes(std::span(ids.texts[node].begin(), ids.texts[node].end())));
      numbers.push_back(ids.is_text ? numbers.back() + std::ssize(ids.texts[node])
                                    : ids.integers[node]);
    }
    file.add(prefix + "raw", DType::kInt64, 1, numbers);
  }

  void write_nodes(int index) {
    const NodeTable& nodes = graph_.nodes[index];
    const RawIds& ids = nodes.ids.ids();
    Ordering order = order_by(ids.size(), manifest_.num_parts,
                              [&](int64_t node) { return assignment_[index][node]; });
    const NodeType& type = manifest_.schema.node_types.emplace_back(describe(nodes, order.offsets),
                                                                    ids.is_text, hash_ids(ids));
    const std::string prefix = node_prefix(index);
    write_items(nodes, type, order, prefix);
    for (int part = 0; part < manifest_.num_parts; ++part) {
      const int64_t first = type.part_offsets[part];
      files_[part].add_ids(prefix + "directory", type.count(), type.count_in(part),
                           [&](int64_t i) { return order.places[first + i]; });
      write_raw_ids(ids, std::span(order.originals).subspan(first, type.count_in(part)), prefix,
                    files_[part]);
    }
    global_ids_.push_back(std::move(order.places));
  }

  void write_edges(int index) {
    const EdgeTable& edges = graph_.edges[index];
    const NodeType& dest_type = manifest_.schema.node_types[edges.dest_type];
    const Ordering order = order_by(edges.size(), dest_type.count(), [&](int64_t edge) {
      return global_ids_[edges.dest_type][edges.dests[edge]];
    });
    std::vector<int64_t> part_offsets = dest_type.part_offsets;
    for (int64_t& offset : part_offsets) offset = order.offsets[offset];
    const Relation& relation = manifest_.schema.relations.emplace_back(
        describe(edges, part_offsets), edges.source_type, edges.dest_type, edges.input_count,
        edges.reverse ? find_named(graph_.edges, *edges.reverse) : std::nullopt);
    const std::string prefix = edge_prefix(index);
    write_items(edges, relation, order, prefix);
    const Buffer<int64_t>& source_ids = global_ids_[edges.source_type];
    for (int part = 0; part < manifest_.num_parts; ++part) {
      std::vector<int64_t> offsets(order.offsets.begin() + dest_type.part_offsets[part],
                                   order.offsets.begin() + dest_type.part_offsets[part + 1] + 1);
      for (int64_t& offset : offsets) offset -= part_offsets[part];
      files_[part].add(prefix + "offsets", DType::kInt64, 1, offsets);
      files_[part].add_ids(
          prefix + "sources", std::ssize(source_ids), relation.count_in(part), [&](int64_t i) {
            return source_ids[edges.sources[order.originals[part_offsets[part] + i]]];
          });
    }
    for (int64_t edge = 0; edge < edges.size(); ++edge) {
      manifest_.cut_edges += int{assignment_[edges.source_type][edges.sources[edge]] !=
                                 assignment_[edges.dest_type][edges.dests[edge]]};
    }
  }

  const WholeGraph& graph_;
  const Assignment& assignment_;
  Manifest& manifest_;
  std::deque<ArrayWriter> files_;
  /// By type and original id.
  std::vector<Buffer<int64_t>> global_ids_;
};

}  // namespace

void write_graph(const WholeGraph& graph, const Assignment& assignment, Manifest& manifest) {
  const fs::path old_data =
      fs::exists(manifest.path) ? read_manifest(manifest.path).data_folder() : fs::path();
  const fs::path provisional = manifest.path.parent_path() / manifest.name;
  begin_folder(provisional);
  GraphWriter(graph, assignment, manifest).write(staging_path(provisional));
  publish_folder(staging_path(provisional), manifest.data_folder());
  write_manifest(manifest);
  // A manifest that was copied from another graph's leaves that graph's data alone.
  if (old_data != manifest.data_folder() &&
      old_data.filename().string().starts_with(manifest.name + "-") &&
      old_data.string().size() == manifest.data_folder().string().size()) {
    fs::remove_all(old_data);
  }
}

}  // namespace squall

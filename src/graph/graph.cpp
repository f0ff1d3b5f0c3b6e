#include "graph/graph.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "graph/verify.h"

namespace squall {

Graph::Graph(Manifest manifest, Layout layout) : manifest_(std::move(manifest)), layout_(layout) {
  const auto first_part = [&](int host) { return manifest_.first_part(host, layout_.hosts); };
  std::vector<std::string> missing;
  for (int part = first_part(layout_.host()); part < first_part(layout_.host() + 1); ++part) {
    if (std::filesystem::exists(manifest_.part_file(part))) {
      partitions_.emplace_back(manifest_, part);
    } else {
      missing.push_back(part_file_name(part));
    }
  }
  if (!missing.empty()) {
    reject("this host lacks {} in {}. Copy its partitions there.", join(missing, ", "),
           manifest_.data_folder().string());
  }
  for (const NodeType& type : schema().node_types) {
    std::vector<int64_t>& starts = host_starts_.emplace_back();
    for (int host = 0; host <= layout_.hosts; ++host) {
      starts.push_back(type.part_offsets[first_part(host)]);
    }
    entering_.push_back(index_relations(static_cast<int>(entering_.size())));
  }
}

/// Lists, for each of the host's nodes of a type, the relations in which it has incoming edges, so
/// that sampling can skip the others. A type that few relations enter gets no such index.
Graph::Entering Graph::index_relations(int type) const {
  constexpr int64_t kMostWithoutIndex = 16, kRowsAtOnce = 1 << 10;
  if (std::ranges::count(schema().relations, type, &Relation::dest_type) <= kMostWithoutIndex)
    return {};
  Entering entering{{0}};
  std::vector<std::vector<int32_t>> lists(kRowsAtOnce);
  for (const Partition& partition : partitions_) {
    const int64_t rows = partition.nodes[type].original.size();
    for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
      const int64_t count = std::min(kRowsAtOnce, rows - first);
      for (int r = 0; r < schema().num_relations(); ++r) {
        const std::span<const int64_t> offsets = partition.edges[r].offsets;
        for (int64_t i = 0; schema().relations[r].dest_type == type && i < count; ++i) {
          if (offsets[first + i] != offsets[first + i + 1]) lists[i].push_back(r);
        }
      }
      for (std::vector<int32_t>& list : std::span(lists).first(count)) {
        entering.relations.insert(entering.relations.end(), list.begin(), list.end());
        entering.offsets.push_back(std::ssize(entering.relations));
        list.clear();
      }
    }
  }
  return entering;
}

Graph Graph::verified(Manifest manifest, Layout layout) {
  Graph graph(std::move(manifest), layout);
  int64_t bytes = 0;
  for (const Partition& partition : graph.partitions()) {
    verify_structure(graph.manifest(), partition);
    bytes += partition.file.size_bytes();
  }
  const bool fits = bytes <= usable_memory_bytes() / 2;
  for (const Partition& partition : graph.partitions()) {
    if (fits)
      verify_features(graph.schema(), partition, layout.local_rank(), layout.ranks_per_host);
    // Verifying has touched arrays that the job may never read, so their pages are released.
    partition.file.release_pages();
  }
  return graph;
}

int64_t Graph::owned_count(int type) const {
  const int64_t on_host = host_starts_[type][layout_.host() + 1] - host_start(type);
  return divide_up(on_host - layout_.local_rank(), layout_.ranks_per_host);
}

OriginalId Graph::original_id(int type, GlobalId node) const {
  const Place place = locate(type, node);
  return OriginalId{partitions_[place.partition].nodes[type].original[place.row]};
}

RawIds Graph::raw_ids(int type, std::span<const GlobalId> nodes) const {
  RawIds ids{schema().node_types[type].text_ids};
  for (const GlobalId node : nodes) {
    const auto [partition, row] = locate(type, node);
    const NodePart& part = partitions_[partition].nodes[type];
    if (ids.is_text) {
      const std::string_view all(part.raw_text.data(), part.raw_text.size());
      ids.texts.push_back(all.substr(part.raw[row], part.raw[row + 1] - part.raw[row]));
    } else {
      ids.integers.push_back(part.raw[row]);
    }
  }
  return ids;
}

void Graph::reject_node(int type, GlobalId node) const {
  reject("a partition in {} is damaged: it refers to '{}' node {}, of {}",
         manifest_.data_folder().string(), schema().node_types[type].name, value(node),
         schema().node_types[type].count());
}

}  // namespace squall

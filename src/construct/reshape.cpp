#include "construct/reshape.h"

#include <algorithm>

#include "base/text.h"

namespace squall {
namespace {

bool is_homogeneous(const WholeGraph& graph) {
  return graph.nodes.size() == 1 && graph.edges.size() == 1;
}

/// Appends what `from` held before the call; it may be `to`.
template <typename T>
void append_first(const Buffer<T>& from, size_t count, Buffer<T>& to) {
  to.resize(to.size() + count);
  std::copy_n(from.data(), count, to.data() + to.size() - count);
}

void append_reversed(EdgeTable& edges) {
  const size_t count = edges.size();
  append_first(edges.dests, count, edges.sources);
  append_first(edges.sources, count, edges.dests);
  for (ColumnData& column : edges.columns) {
    append_first(column.bytes, column.bytes.size(), column.bytes);
  }
  for (SplitData& split : edges.splits) split.members.resize(2 * count);
  edges.reverse = edges.name;
}

}  // namespace

void rename_if_homogeneous(WholeGraph& graph) {
  if (!is_homogeneous(graph)) return;
  graph.nodes.front().name = "_N";
  graph.edges.front().name = "_N,_E,_N";
}

void add_reverse_edges(WholeGraph& graph) {
  if (is_homogeneous(graph)) return append_reversed(graph.edges.front());
  std::vector<EdgeTable> added;
  for (EdgeTable& edges : graph.edges) {
    const std::vector<std::string> parts = split(edges.name, ",");
    const std::string name = fmt::format("{},{}-rev,{}", parts[2], parts[1], parts[0]);
    if (find_named(graph.edges, name)) {
      reject("--add-reverse-edges would add {}, which the tables already hold", quote(name));
    }
    edges.reverse = name;
    added.push_back({{name, name},
                     edges.dest_type,
                     edges.source_type,
                     edges.dests,
                     edges.sources,
                     0,
                     edges.name});
  }
  std::ranges::move(added, std::back_inserter(graph.edges));
  std::ranges::sort(graph.edges, {}, &EdgeTable::name);
}

}  // namespace squall

#include "construct/assemble/whole_graph.h"

#include "base/text.h"
#include "formats/files/encoding.h"
#include "graph/type_file_name.h"

namespace squall {

const ColumnData* ItemTable::column(std::string_view column_name) const {
  const auto found = std::ranges::find_if(
      columns, [&](const ColumnData& data) { return data.info.name == column_name; });
  return found == columns.end() ? nullptr : &*found;
}

ColumnData* ItemTable::column(std::string_view column_name) {
  return const_cast<ColumnData*>(std::as_const(*this).column(column_name));
}

const SplitData* ItemTable::split(std::string_view split_name) const {
  const auto index = find_named(splits, split_name);
  return index ? &splits[*index] : nullptr;
}

void EdgeTable::for_edges(const VisitEnds& visit) const {
  if (direction != Direction::kReversed) ends->for_batches<Ends>(visit);
  if (direction == Direction::kForward) return;
  Buffer<Ends> turned;
  ends->for_batches<Ends>([&](std::span<const Ends> edges) {
    turned.resize(edges.size());
    for (size_t i = 0; i < edges.size(); ++i) turned[i] = {edges[i].dest, edges[i].source};
    visit(turned);
  });
}

std::vector<int64_t> WholeGraph::type_starts() const {
  std::vector<int64_t> starts = {0};
  for (const NodeTable& type : nodes) starts.push_back(starts.back() + type.ids.size());
  if (starts.back() > kMostNodes) {
    reject("the graph has {} nodes, and the limit is {}", starts.back(), kMostNodes);
  }
  return starts;
}

void require_type_name(std::string_view name, std::string_view where) {
  if (!is_type_name(name) || !is_utf8(name)) {
    reject("{}: {} cannot name a type. Leave out ',', ':', a leading '.' and outer spaces.", where,
           quote(name));
  }
  if (name.size() > kLongestTypeFileName) {
    reject("{}: {} has {} bytes, and a type's name may have {}, since it also names a folder",
           where, quote(name), name.size(), kLongestTypeFileName);
  }
  if (names_a_result_file(name))
    reject("{}: {} cannot name a type, since a file of results has that name", where, quote(name));
}

std::pair<int, int> end_types(const WholeGraph& graph, std::string_view relation,
                              std::string_view where) {
  const std::vector<std::string> parts = split(relation, ",");
  const auto source = find_named(graph.nodes, parts.front()),
             dest = find_named(graph.nodes, parts.back());
  if (parts.size() != 3 || !source || !dest || join(parts, ",") != relation) {
    reject("{}: {} is not a relation between two of the graph's node types", where,
           quote(relation));
  }
  require_type_name(parts[1], where);
  return {*source, *dest};
}

void ListWriter::append(std::span<const int32_t> list) {
  places_.put(ListPlace{count_, std::ssize(list)}.packed());
  if (!list.empty()) items_.append(std::as_bytes(list));
  count_ += std::ssize(list);
  longest_ = std::max(longest_, std::ssize(list));
}

ColumnData ListWriter::finish(ColumnInfo info) {
  info.dtype = DType::kInt64;
  info.lists = {count_, longest_, info.lists.bound};
  return {std::move(info), places_.finish(), std::make_shared<Spool>(items_.finish())};
}

std::span<const int32_t> ListReader::next() {
  const auto [start, length] = ListPlace::unpack(places_.take<int64_t>());
  list_.resize(length);
  if (length > 0)
    items_.read_at(start * int64_t{sizeof(int32_t)}, std::as_writable_bytes(std::span(list_)));
  return list_;
}

}  // namespace squall

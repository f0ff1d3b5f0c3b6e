#include "api/convert.h"

#include "base/text.h"
#include "engine/fetch/id_index.h"

namespace squall::api {

Ids allocate_ids(int64_t rows, int64_t width) {
  auto values = std::make_shared<Buffer<int64_t>>(rows * width);
  return {values->data(), rows, width, std::move(values)};
}

void check_node(const NodeType& type, int64_t node) {
  if (node >= 0 && node < type.count()) return;
  reject("there is no {} node {}: the ids run from 0 to {}", quote(type.name), node,
         type.count() - 1);
}

void check_nodes(const NodeType& type, Nodes nodes) {
  for (const int64_t node : nodes) check_node(type, node);
}

Distinct::Distinct(const squall::Graph& graph, int type, Nodes given) : nodes(graph.no_nodes()) {
  const NodeType& info = graph.schema().node_types[type];
  check_nodes(info, given);
  Buffer<GlobalId> ids(given.size());
  std::ranges::transform(given, ids.begin(), [](int64_t node) { return GlobalId{node}; });
  NodeIndex index(info.count());
  places = index.add(ids);
  nodes[type] = std::move(index).release();
}

Floats Distinct::spread(const RowView& rows) const {
  RowView chosen{{}, rows.width};
  rows.select(places, chosen.rows);
  return to_floats(chosen.gather());
}

int find_readable(const ItemType& type, const std::string& name, std::string_view asked_by) {
  using enum ColumnRole;
  if (const auto found = find_named(type.columns, name);
      found && type.columns[*found].holds_lists()) {
    reject(
        "{}: {} holds tokens or categories, which only Squall's own models read. Make it with "
        "bert_hf, text_hash or to_categorical.",
        asked_by, quote(name));
  }
  return find_column(type, name, {kFeature, kClassLabel, kRegressionLabel}, "column", asked_by);
}

void require_split(const ItemType& type, const std::string& split) {
  if (find_named(type.splits, split)) return;
  reject("{} has no split {}. {}", quote(type.name), quote(split),
         offer_names(split, names_of(type.splits)));
}

void show_missing_classes(const ColumnInfo& column, const Floats& values) {
  if (column.role == ColumnRole::kClassLabel)
    std::ranges::replace(values.all(), float{kNoClass}, -1.0F);
}

}  // namespace squall::api

#include "graph/schema.h"

#include "base/text.h"

namespace squall {
namespace {

template <typename Types>
int index_of(const Types& types, std::string_view name, std::string_view kind,
             std::string_view asked_by) {
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].name == name || types[i].input_name == name) return static_cast<int>(i);
  }
  reject("{}: the graph has no {} {}. {}", asked_by, kind, quote(name),
         offer_names(name, names_of(types)));
}

}  // namespace

bool is_type_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && name == trim(name) &&
         name.find_first_of(std::string_view(",:\0", 3)) == std::string_view::npos;
}

int64_t ItemType::split_count(std::string_view split) const {
  const auto index = find_named(splits, split);
  return index ? splits[*index].count : 0;
}

std::string ItemType::array_of(const ColumnInfo& column) const {
  const bool is_shared =
      column.is_input() && std::ranges::any_of(columns, [&](const ColumnInfo& other) {
        return other.role != column.role && other.name == column.name;
      });
  return (is_shared ? "feature/" : "column/") + column.name;
}

bool gives_away(const ItemType& holder, const ColumnInfo& column, const ItemType& labelled,
                std::string_view label) {
  const std::string wanted = fmt::format("{}:{}", labelled.input_name, label);
  return (holder.name == labelled.name && column.name == label) ||
         std::ranges::count(column.made_from, wanted) > 0;
}

int find_column(const ItemType& type, const std::string& name,
                std::initializer_list<ColumnRole> roles, std::string_view what,
                std::string_view option) {
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(type.columns); ++i) {
    if (std::ranges::count(roles, type.columns[i].role) == 0) continue;
    if (type.columns[i].name == name) return i;
    names.push_back(type.columns[i].name);
  }
  const bool is_relation = type.name.find(',') != std::string::npos;
  reject("{}: {} {} has no {} {}. {}", option, is_relation ? "relation" : "node type",
         quote(type.name), what, quote(name), offer_names(name, names));
}

int Schema::node_type(std::string_view name, std::string_view asked_by) const {
  return index_of(node_types, name, "node type", asked_by);
}

int Schema::relation(std::string_view name, std::string_view asked_by) const {
  return index_of(relations, join(split(name, ","), ","), "relation", asked_by);
}

}  // namespace squall

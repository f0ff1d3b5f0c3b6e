#include "construct/texts/exported_lists.h"

#include "base/text.h"
#include "construct/description/json_fields.h"

namespace squall {
namespace {

std::vector<std::string> category_names(const ColumnInfo& info) {
  std::vector<std::string> names(info.role == ColumnRole::kCategories ? info.lists.bound : 0);
  if (names.empty()) return names;
  const Json transform = parse_json(info.transform, info.name);
  for (const auto& [name, place] :
       JsonFields(transform, info.name).object("mapping").integers(0, info.lists.bound - 1))
    names[place] = name;
  return names;
}

}  // namespace

ExportedLists::ExportedLists(const ColumnData& column)
    : info_(column.info), reader_(column), names_(category_names(column.info)) {}

OutputColumn::Values ExportedLists::next(int64_t rows, IdLists& lists) {
  lists.ids.is_text = !names_.empty();
  for (; rows > 0; --rows) {
    for (const int32_t id : reader_.next()) {
      if (id < 0 || id >= info_.lists.bound)
        reject("the graph is damaged: {} holds the id {}", quote(info_.name), id);
      names_.empty() ? lists.ids.integers.push_back(id) : lists.ids.texts.push_back(names_[id]);
    }
    lists.offsets.push_back(static_cast<int32_t>(lists.ids.size()));
  }
  return &lists;
}

Json ExportedLists::transform(const ColumnInfo& info, TableFormat format) {
  Json json = parse_json(info.transform, info.name);
  // An empty list may stand for categories that the mapping lacks, and must stay empty.
  json.erase("impute");
  json.erase("separator");
  if (format == TableFormat::kCsv) json["separator"] = ";";
  if (info.role == ColumnRole::kTokens) json["tokenized"] = true;
  return json;
}

}  // namespace squall

// A feature reads a label's column if both name one column of one file. Headers are matched
// loosely, and a type's columns may be repeated in several of its tables, so where the names are
// only alike or the files differ, the first rows of the two columns decide.
#include "construct/description/label_sources.h"

#include <map>
#include <set>

#include "base/text.h"
#include "formats/tables/reader.h"

namespace squall {
namespace {

std::string letters_of(const std::string& column) {
  std::string letters = lower_case(column);
  std::erase_if(letters, [](char c) { return c == ' ' || c == '_'; });
  return letters;
}

bool share_a_file(const TableSpec& a, const TableSpec& b) {
  if (&a == &b) return true;
  std::set<std::filesystem::path> paths;
  for (const TableFile& file : a.files) paths.insert(file.path.lexically_normal());
  return std::ranges::any_of(
      b.files, [&](const TableFile& file) { return paths.contains(file.path.lexically_normal()); });
}

IdLists first_values(const TableSpec& table, const std::string& column) {
  const TableBatch batch = first_batch(table.files, {&column, 1});
  return batch.cells.empty() ? IdLists() : batch.cells.front().id_lists({});
}

/// Whether some rows have a value in both, and all of those start alike.
bool agree(const IdLists& a, const IdLists& b) {
  bool any = false;
  for (size_t row = 0; row + 1 < std::min(a.offsets.size(), b.offsets.size()); ++row) {
    if (a.offsets[row] == a.offsets[row + 1] || b.offsets[row] == b.offsets[row + 1]) continue;
    const std::string_view x = a.ids.texts[a.offsets[row]], y = b.ids.texts[b.offsets[row]];
    if (means_empty(x) || means_empty(y)) continue;
    if (x != y && (!parse_real(x) || parse_real(x) != parse_real(y))) return false;
    any = true;
  }
  return any;
}

void note_label(const TableSpec& labelled, const std::string& label, TableSpec& table) {
  const std::string letters = letters_of(label), name = labelled.name() + ":" + label;
  const auto is_label = [&](const std::string& column) {
    if (letters_of(column) != letters) return false;
    const bool shares = share_a_file(labelled, table);
    if (shares && column == label) return true;
    return (shares || labelled.type == table.type) &&
           agree(first_values(labelled, label), first_values(table, column));
  };
  for (FeatureSpec& feature : table.features) {
    if (std::ranges::count(feature.made_from, name) == 0 &&
        std::ranges::any_of(feature.columns, is_label)) {
      feature.made_from.push_back(name);
    }
  }
  for (LabelSpec& other : table.labels) {
    const bool is_itself = table.type == labelled.type && other.column == label;
    if (!is_itself && !other.column.empty() && is_label(other.column))
      other.made_from.push_back(name);
  }
}

/// A feature may be made a label later, by `partition` or as a regression's `label_field`.
void note_shared_columns(TableSpec& table) {
  std::map<std::string, std::vector<const FeatureSpec*>> readers;
  for (const FeatureSpec& feature : table.features) {
    for (const std::string& column : feature.columns) readers[column].push_back(&feature);
  }
  for (FeatureSpec& feature : table.features) {
    std::set<std::string> names(feature.made_from.begin(), feature.made_from.end());
    for (const std::string& column : feature.columns) {
      for (const FeatureSpec* other : readers[column]) {
        if (other != &feature) names.insert(table.name() + ":" + other->name);
      }
    }
    feature.made_from.assign(names.begin(), names.end());
  }
}

}  // namespace

void note_label_sources(GraphSpec& spec) {
  std::vector<TableSpec*> tables;
  for (auto* kind : {&spec.nodes, &spec.edges}) {
    for (TableSpec& table : *kind) tables.push_back(&table);
  }
  for (const TableSpec* labelled : tables) {
    for (const LabelSpec& label : labelled->labels) {
      if (label.column.empty()) continue;
      for (TableSpec* table : tables) note_label(*labelled, label.column, *table);
    }
  }
  for (TableSpec* table : tables) note_shared_columns(*table);
}

}  // namespace squall

// A transform is recorded by the builder that `construct` would use for it, so the two records are
// equal and a model fits both graphs. A transform that Squall cannot repeat gets a record that no
// constructed graph has. If it was fitted to values that GSProcessing did not save, the record also
// has a hash of the column, since another run would have fitted other values.
#include "construct/importers/gsprocessing_records.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "construct/columns/column_builder.h"
#include "construct/columns/scaling.h"
#include "construct/description/gsprocessing.h"
#include "construct/importers/gsprocessing_classes.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kDescriptionEnding = "_with_transformations.json";

fs::path find_description(const ChunkLayout& layout) {
  const fs::path folder = fs::absolute(layout.file).parent_path();
  std::vector<std::string> names;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (name.ends_with(kDescriptionEnding) && !name.starts_with('.')) names.push_back(name);
  }
  if (names.size() == 1) return folder / names.front();
  if (names.empty()) {
    reject(
        "{} is GSProcessing's, but no CONFIG{} is beside it to say which arrays are labels and how "
        "the features were made. Copy that from where GSProcessing wrote it.",
        layout.file.string(), kDescriptionEnding);
  }
  std::ranges::sort(names);
  reject("{} holds {}. Move away those that are not of the run that wrote {}.", folder.string(),
         join(names, " and "), layout.file.filename().string());
}

std::string type_of(const Json& table) {
  return table.contains("node_type")
             ? table.at("node_type").get<std::string>()
             : join(table.at("relation").get<std::vector<std::string>>(), ",");
}

/// The items of the list under `key`, which may be absent.
template <typename Parent>
auto list_under(Parent& parent, const char* key) {
  std::vector<Parent*> items;
  if (!parent.contains(key)) return items;
  for (Parent& item : parent.at(key)) items.push_back(&item);
  return items;
}

/// A homogeneous graph's types may have been renamed.
template <typename Table>
ItemTable& items_of(const Json& table, std::vector<Table>& tables, const ChunkLayout& layout) {
  if (tables.size() == 1) return tables.front();
  if (const auto index = find_named(tables, type_of(table))) return tables[*index];
  reject("{} lacks {}, which its description has", layout.file.string(), quote(type_of(table)));
}

bool is_fitted(Workspace& workspace, const FeatureSpec& spec) {
  return spec.impute <= Impute::kGiven && !Scaling(workspace, spec).needs_fitting() &&
         (spec.transform != Transform::kCategorical || !spec.mapping.empty());
}

std::string hash_of(const ColumnData& column) {
  Hasher hasher;
  column.bytes.for_batches(column.row_bytes(), [&](auto bytes) { hasher.add(bytes); });
  return fmt::format("{:016x}", hasher.result());
}

void record_transform(Workspace& workspace, const std::string& name, Json& feature,
                      ColumnData& column) {
  feature["feature_dim"] = Json::array({column.info.width});
  if (!feature.contains("transform")) return;
  nlohmann::json foreign = feature.at("transform");
  foreign["made_by"] = "GSProcessing";
  std::string problem = "GSProcessing does not record which weights made it";
  if (!foreign.contains("bert_model")) {
    const FeatureSpec spec = read_feature_spec({feature, "the feature " + quote(name)}, false);
    if (!is_fitted(workspace, spec)) {
      foreign["values"] = hash_of(column);
      problem = "GSProcessing saved no values that Squall could apply again";
    } else if (spec.slide_window_size > 0) {
      problem = "Squall's sliding windows differ from GSProcessing's at the ends of the range";
    } else {
      const auto builder = spec.transform == Transform::kCategorical
                               ? category_column(workspace, spec)
                               : number_column(workspace, spec, NotFinite::kRejected);
      column.info.transform = builder->finish().info.transform;
      return;
    }
  }
  column.info.transform = foreign.dump();
  log_warning("a model that reads {} will refuse a graph that is {}: {}", quote(name),
              foreign.contains("values") ? "made from new data" : "not from GSProcessing", problem);
}

/// Notes the labels that are read from the same column of the type's tables as `source`.
void note_labels(const std::vector<Json*>& tables, const ItemTable& items, const Json& table,
                 const std::string& source, ColumnInfo& feature) {
  for (const Json* other : tables) {
    if (type_of(*other) != type_of(table)) continue;
    for (const Json* label : list_under(*other, "labels")) {
      if (label->value("label_col", "") == source)
        feature.made_from.push_back(fmt::format("{}:{}", items.input_name, source));
    }
  }
}

void record_features(Workspace& workspace, const std::vector<Json*>& tables, Json& table,
                     ItemTable& items) {
  for (Json* feature : list_under(table, "features")) {
    const JsonFields json(*feature, "a feature of " + quote(items.name));
    const std::vector<std::string> sources = json.texts("feature_col");
    if (sources.empty()) json.reject_key("feature_col", "name a column");
    const std::string name = json.optional_text("feature_name").value_or(sources.front());
    // Tokens are stored under other names, and a label replaces a feature of its own name.
    ColumnData* column = items.column(name);
    if (column == nullptr || column->info.role != ColumnRole::kFeature) continue;
    record_transform(workspace, items.name + ":" + name, *feature, *column);
    for (const std::string& source : sources)
      note_labels(tables, items, table, source, column->info);
  }
}

}  // namespace

Json read_gsprocessing_description(const ChunkLayout& layout) {
  if (layout.graph_info.is_null()) return {};
  const fs::path file = find_description(layout);
  const Json document = read_json_file(file, "the description");
  return from_gsprocessing({document, file.string()});
}

bool describes_relation(const Json& description, const std::string& name) {
  return std::ranges::any_of(list_under(description, "edges"),
                             [&](const Json* table) { return type_of(*table) == name; });
}

bool has_added_reverses(const Json& description) {
  return JsonFields(description, "the description").flag("add_reverse_edges");
}

bool splits_edges_at_random(const Json& description) {
  for (const Json* table : list_under(description, "edges")) {
    for (const Json* label : list_under(*table, "labels")) {
      if (!label->contains("custom_split_filenames")) return true;
    }
  }
  return false;
}

void record_columns(Workspace& workspace, const ChunkLayout& layout, Json& description,
                    WholeGraph& graph) {
  std::vector<std::pair<Json*, ItemTable*>> classes;
  const auto record = [&](const char* kind, auto& types) {
    const std::vector<Json*> tables = list_under(description, kind);
    for (Json* table : tables) {
      ItemTable& items = items_of(*table, types, layout);
      record_features(workspace, tables, *table, items);
      for (Json* label : list_under(*table, "labels")) {
        if (label->at("task_type") == "classification") classes.emplace_back(label, &items);
      }
    }
  };
  record("nodes", graph.nodes);
  record("edges", graph.edges);
  for (const auto& [label, items] : classes) {
    const bool is_last = label == classes.back().first;
    (*label)["classes"] = name_classes(layout, {*label, "a label of " + quote(items->name)},
                                       is_last ? LabelOrder::kLast : LabelOrder::kEarlier, *items);
  }
}

}  // namespace squall

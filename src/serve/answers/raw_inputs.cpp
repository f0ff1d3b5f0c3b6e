#include "serve/answers/raw_inputs.h"

#include "base/text.h"
#include "graph/fitted_description.h"
#include "learn/inputs/category_vectors.h"
#include "serve/protocol/refusal.h"

namespace squall {
namespace {

/// A description may give one item in place of a list.
std::vector<Json> listed(const Json& parent, const char* key) {
  if (!parent.is_object() || !parent.contains(key)) return {};
  const Json& value = parent.at(key);
  return value.is_array() ? value.get<std::vector<Json>>() : std::vector(1, value);
}

Words texts_under(const Json& parent, const char* key) {
  Words texts;
  for (const Json& item : listed(parent, key)) {
    if (item.is_string()) texts.push_back(item.get<std::string>());
  }
  return texts;
}

/// The entries of the description's tables that make up the type.
std::vector<Json> tables_of(const ItemType& type, const Json& description) {
  const bool of_edges = type.name.find(',') != std::string::npos;
  std::vector<Json> tables = listed(description, of_edges ? "edges" : "nodes");
  std::erase_if(tables, [&](const Json& table) {
    return join(texts_under(table, of_edges ? "relation" : "node_type"), ",") != type.input_name;
  });
  return tables;
}

Json entry_of(const ColumnInfo& column, const ItemType& type, const Json& description) {
  for (const Json& table : tables_of(type, description)) {
    for (const Json& feature : listed(table, "features")) {
      const Words name = texts_under(feature, "feature_name");
      if ((name.empty() ? texts_under(feature, "feature_col") : name) == Words{column.name})
        return feature;
    }
  }
  return {};
}

std::set<std::string, std::less<>> keys_of(const ItemType& type, const Json& description) {
  std::set<std::string, std::less<>> keys;
  const auto add = [&](const Words& names) { keys.insert(names.begin(), names.end()); };
  add(names_of(type.splits));
  for (const ColumnInfo& column : type.columns) {
    if (!column.is_record()) keys.insert(column.name);
    add(column.joins);
  }
  for (const Json& table : tables_of(type, description)) {
    for (const char* key : {"node_id_col", "source_id_col", "dest_id_col"})
      add(texts_under(table, key));
    for (const Json& feature : listed(table, "features")) add(texts_under(feature, "feature_col"));
  }
  return keys;
}

void put_columns(const Matrix& part, const Matrix& whole, int64_t& start) {
  for (int64_t i = 0; i < part.rows; ++i)
    std::copy_n(part.row(i), part.width, whole.row(i) + start);
  start += part.width;
}

}  // namespace

RawInputs::RawInputs(LoadedModel& model) : model_(model) {
  const Schema& schema = model.graph.schema();
  const ModelSpec& spec = model.plan.model;
  const std::filesystem::path file = fitted_description_file(model.graph.manifest());
  const Json description =
      std::filesystem::exists(file) ? read_json_file(file, "the description") : Json();
  for (int type = 0; type < schema.num_node_types(); ++type) {
    const NodeType& info = schema.node_types[type];
    types_[info.name].keys = keys_of(info, description);
    for (const int column : spec.features[type]) add(info, column, description);
    for (const EncodedInput& input : spec.encoded[type]) {
      const bool has_files =
          input.language_model && *input.language_model < std::ssize(model.model_files);
      FittedFeature& feature = add(info, input.column, description,
                                   has_files ? &model.model_files[*input.language_model] : nullptr);
      if (input.mask)
        feature.rule_out(
            "it holds GraphStorm's padded tokens. Build the graph with squall construct.");
    }
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& info = schema.relations[r];
    types_[info.name].keys = keys_of(info, description);
    for (const int column : spec.edge_features[r]) add(info, column, description);
  }
  for (const DecoderSpec& decoder : spec.decoders) {
    for (const int column : decoder.features)
      add(schema.relations[decoder.relation.value_or(0)], column, description);
  }
}

FittedFeature& RawInputs::add(const ItemType& type, int column, const Json& description,
                              const ModelFiles* files) {
  const ColumnInfo& info = type.columns[column];
  return types_[type.name]
      .features.try_emplace(column, info, entry_of(info, type, description), files)
      .first->second;
}

Workspace RawInputs::make_workspace() const {
  constexpr int64_t kBytes = 64 << 20;
  return {model_.config.scratch_folder(), kBytes};
}

void RawInputs::check_keys(const ItemType& type, const RawRows& raw, std::string_view extra) const {
  const auto& keys = types_.at(type.name).keys;
  for (size_t row = 0; row < raw.rows.size(); ++row) {
    for (const auto& [key, value] : raw.rows[row]->get_ref<const Json::object_t&>()) {
      if (keys.contains(key) || (!extra.empty() && key == extra)) continue;
      reject("{}, row {}: the type's tables have no column {}. {}", raw.source, row + 1, quote(key),
             offer_names(key, Words(keys.begin(), keys.end())));
    }
  }
}

Matrix RawInputs::features(const ItemType& type, const std::vector<int>& columns,
                           const RawRows& raw) const {
  limit_numbers(std::ssize(raw.rows) * feature_width(type, columns), raw.source);
  const Matrix all = Matrix::allocate(std::ssize(raw.rows), feature_width(type, columns));
  if (all.values().empty()) return all;
  Workspace workspace = make_workspace();
  int64_t start = 0;
  for (const int column : columns)
    put_columns(types_.at(type.name).features.at(column).numbers(workspace, raw), all, start);
  return all;
}

Matrix RawInputs::encoded(int type, const RawRows& raw) const {
  const ModelSpec& spec = model_.plan.model;
  const NodeType& info = model_.graph.schema().node_types[type];
  const Matrix all = Matrix::allocate(std::ssize(raw.rows), spec.encoded_width(type));
  if (all.values().empty()) return all;
  Workspace workspace = make_workspace();
  int64_t start = 0;
  for (const EncodedInput& input : spec.encoded[type]) {
    const TokenLists lists = types_.at(info.name).features.at(input.column).lists(workspace, raw);
    put_columns(input.language_model
                    ? model_.encoders.transformer(*input.language_model).encode(lists)
                    : category_vectors(model_.dense, category_table(info, input), lists).vectors,
                all, start);
  }
  return all;
}

Words RawInputs::columns_read(const ItemType& type) const {
  Words columns;
  for (const auto& [column, feature] : types_.at(type.name).features) {
    for (const std::string& name : feature.spec().columns) {
      if (std::ranges::count(columns, name) == 0) columns.push_back(name);
    }
  }
  return columns;
}

}  // namespace squall

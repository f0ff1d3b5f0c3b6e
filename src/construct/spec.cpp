#include "construct/spec.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "construct/find_files.h"
#include "construct/json_fields.h"
#include "tables/reader.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kWidestFeature = 1 << 20;

void read_plain_options(const JsonFields& json, FeatureSpec& feature) {
  if (json.has("separator")) feature.separator = json.text("separator");
  if (json.has("truncate_dim")) {
    feature.truncate_dim = json.integer("truncate_dim", 1, kWidestFeature);
  }
}

void read_transform(const JsonFields& json, FeatureSpec& feature) {
  feature.transform = static_cast<Transform>(
      json.choice("name", {"no-op", "max_min_norm", "to_categorical"},
                  {"standard", "rank_gauss", "bucket_numerical", "edge_dst_hard_negative",
                   "tokenize_hf", "bert_hf", "tabular"}));
  read_plain_options(json, feature);
  if (feature.transform == Transform::kNone) {
    json.allow_only({"name", "separator", "truncate_dim"});
  } else if (feature.transform == Transform::kMaxMinNorm) {
    json.allow_only({"name", "separator", "min_val", "max_val", "min_bound", "max_bound"});
    feature.min_val = json.numbers("min_val");
    feature.max_val = json.numbers("max_val");
    feature.min_bound = json.optional_number("min_bound");
    feature.max_bound = json.optional_number("max_bound");
  } else {
    json.allow_only({"name", "separator", "mapping"});
    if (feature.columns.size() > 1) json.reject_key("name", "to_categorical takes one column");
    feature.dtype = DType::kInt8;
    if (!json.has("mapping")) return;
    const JsonFields mapping = json.object("mapping");
    for (const std::string& key : mapping.keys()) {
      feature.mapping[key] = mapping.integer(key, 0, kWidestFeature);
    }
  }
}

FeatureSpec read_feature(const JsonFields& json) {
  json.allow_only({"feature_col", "feature_name", "out_dtype", "transform", "separator",
                   "truncate_dim", "feature_dim"});
  FeatureSpec feature{.columns = json.texts("feature_col")};
  if (feature.columns.empty()) json.reject_key("feature_col", "name at least one column");
  feature.name = json.has("feature_name") || feature.columns.size() > 1 ? json.text("feature_name")
                                                                        : feature.columns.front();
  read_plain_options(json, feature);
  if (json.has("transform")) read_transform(json.object("transform"), feature);
  if (json.has("out_dtype")) {
    constexpr std::array kTypes = {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kInt8};
    feature.dtype = kTypes.at(json.choice("out_dtype", {"float16", "float32", "float64", "int8"}));
  }
  return feature;
}

CustomSplit read_custom_split(const JsonFields& json, size_t id_count, const fs::path& base) {
  json.allow_only({"train", "valid", "test", "column"});
  CustomSplit split{.columns = json.texts("column")};
  const std::array<std::string, 3> keys = {"train", "valid", "test"};
  for (size_t i = 0; i < keys.size(); ++i) {
    split.files[i] = find_files(json.texts(keys[i]), base, json.where() + ": the file");
    if (split.columns.size() == id_count) continue;
    for (const fs::path& file : split.files[i]) {
      if (lower_case(file.extension().string()).starts_with(".json")) continue;
      json.reject_key(
          "column", fmt::format("name the {} of {}", id_count == 1 ? "id column" : "two id columns",
                                file.string()));
    }
  }
  return split;
}

LabelSpec read_label(const JsonFields& json, bool on_edges, const fs::path& base) {
  json.allow_only({"task_type", "label_col", "split_pct", "custom_split_filenames",
                   "mask_field_names", "label_stats_type"});
  JsonFields::Names tasks = {"classification", "regression"};
  if (on_edges) tasks.emplace_back("link_prediction");
  const size_t task = json.choice("task_type", tasks);
  LabelSpec label{task == 2 ? "" : json.text("label_col"),
                  task == 0 ? ColumnRole::kClassLabel : ColumnRole::kRegressionLabel};
  if (json.has("split_pct")) {
    const std::vector<double> shares = json.numbers("split_pct");
    if (shares.size() != 3 || !std::ranges::all_of(shares, [](double p) { return p >= 0; }) ||
        std::reduce(shares.begin(), shares.end()) > 1 + 1e-6) {
      json.reject_key("split_pct",
                      "give three shares that add up to at most 1, such as [0.8, 0.1, 0.1]");
    }
    std::ranges::copy(shares, label.shares.begin());
  }
  if (json.has("mask_field_names")) {
    const JsonFields::Names names = json.texts("mask_field_names");
    if (names.size() != 3) json.reject_key("mask_field_names", "give three names");
    std::ranges::copy(names, label.split_names.begin());
  }
  if (json.has("custom_split_filenames")) {
    label.custom = read_custom_split(json.object("custom_split_filenames"), on_edges ? 2 : 1, base);
  }
  return label;
}

std::vector<TableFile> read_files(const JsonFields& json, const fs::path& base) {
  const JsonFields format = json.object("format");
  format.allow_only({"name", "separator"});
  TableFile model{.format = static_cast<TableFormat>(
                      format.choice("name", {"parquet", "csv"}, {"json", "hdf5"}))};
  if (const auto separator = format.optional_text("separator")) {
    if (separator->size() != 1 && separator != "\\t") {
      format.reject_key("separator", quote(*separator) + " is not one character");
    }
    model.separator = separator->size() == 1 ? separator->front() : '\t';
  }
  std::vector<TableFile> files;
  for (const fs::path& path : find_files(json.texts("files"), base, json.where() + ": the file")) {
    files.push_back({path, model.format, model.separator});
  }
  if (files.empty()) json.reject_key("files", "name at least one file");
  return files;
}

TableSpec read_table_spec(const JsonFields& json, bool edges, const fs::path& base) {
  TableSpec table{json.where()};
  if (edges) {
    json.allow_only(
        {"relation", "source_id_col", "dest_id_col", "format", "files", "features", "labels"});
    table.type = json.texts("relation");
    if (table.type.size() != 3) json.reject_key("relation", "give [source, name, destination]");
    if (json.has("source_id_col") || json.has("dest_id_col")) {
      table.id_columns = {json.text("source_id_col"), json.text("dest_id_col")};
    }
  } else {
    json.allow_only({"node_type", "node_id_col", "format", "files", "features", "labels"});
    table.type = {json.text("node_type")};
    if (json.has("node_id_col")) table.id_columns = {json.text("node_id_col")};
  }
  for (const std::string& name : table.type) {
    // Options separate names with these, and a node type's name becomes a folder.
    if (name.empty() || name.starts_with('.') || name != trim(name) ||
        name.find_first_of(std::string_view(",:/\0", 4)) != std::string::npos) {
      reject("{}: {} cannot name a type. Leave out ',', ':', '/', a leading '.' and outer spaces.",
             table.where, quote(name));
    }
  }
  table.files = read_files(json, base);
  for (const JsonFields& item : json.objects("features")) {
    table.features.push_back(read_feature(item));
  }
  for (const JsonFields& item : json.objects("labels")) {
    table.labels.push_back(read_label(item, edges, base));
  }
  return table;
}

void check_columns(const TableSpec& table) {
  std::vector<std::string> columns = table.id_columns;
  for (const FeatureSpec& feature : table.features) {
    columns.insert(columns.end(), feature.columns.begin(), feature.columns.end());
  }
  for (const LabelSpec& label : table.labels) {
    if (!label.column.empty()) columns.push_back(label.column);
  }
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  if (columns.empty()) return;
  for (const TableFile& file : table.files) check_table(file, columns);
}

}  // namespace

GraphSpec read_graph_spec(const fs::path& file) {
  const Json document = read_json_file(file, "--conf-file");
  const JsonFields json(document, file.string());
  if (document.value("version", Json()).dump().starts_with("\"gsprocessing")) {
    json.reject_key("version", "GSProcessing's schema is not supported. Use gconstruct's.");
  }
  json.allow_only({"version", "nodes", "edges", "is_homogeneous", "add_reverse_edges"});
  GraphSpec spec{.add_reverse_edges = document.value("add_reverse_edges", Json()) == true};
  for (const JsonFields& item : json.objects("nodes")) {
    spec.nodes.push_back(read_table_spec(item, false, file.parent_path()));
  }
  for (const JsonFields& item : json.objects("edges")) {
    spec.edges.push_back(read_table_spec(item, true, file.parent_path()));
  }
  if (spec.edges.empty()) json.reject_key("edges", "a graph needs at least one table of edges");
  std::ranges::for_each(spec.nodes, check_columns);
  std::ranges::for_each(spec.edges, check_columns);
  return spec;
}

}  // namespace squall

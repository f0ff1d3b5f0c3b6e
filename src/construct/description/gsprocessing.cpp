#include "construct/description/gsprocessing.h"

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace {

void copy_keys(const JsonFields& from, const JsonFields::Names& keys, Json& to) {
  for (const std::string& key : keys) {
    if (from.has(key)) to[key] = from.at(key);
  }
}

void check_arguments(const std::string& name, const JsonFields& arguments) {
  JsonFields::Names keys = {"separator", "out_dtype"};
  if (name == "huggingface")
    keys.insert(keys.end(),
                {"action", "hf_model", "max_seq_length", "pooling", "normalize", "revision"});
  if (name == "no-op") keys.emplace_back("truncate_dim");
  if (name.ends_with("numerical")) keys.emplace_back("imputer");
  if (name.starts_with("bucket")) {
    keys.insert(keys.end(), {"range", "bucket_cnt", "slide_window_size"});
  } else if (name.ends_with("numerical")) {
    keys.insert(keys.end(), {"normalizer", "epsilon"});
  }
  arguments.allow_only(keys);
}

Json convert_transform(const JsonFields& json) {
  json.allow_only({"name", "kwargs"});
  const Json no_arguments = Json::object();
  const JsonFields arguments =
      json.has("kwargs") ? json.object("kwargs") : JsonFields(no_arguments, json.where());
  const JsonFields::Names names = {"no-op",
                                   "categorical",
                                   "multi-categorical",
                                   "bucket-numerical",
                                   "bucket_numerical",
                                   "edge_dst_hard_negative",
                                   "huggingface",
                                   "numerical",
                                   "multi-numerical"};
  const JsonFields::Names ours = {"no-op",
                                  "to_categorical",
                                  "to_categorical",
                                  "bucket_numerical",
                                  "bucket_numerical",
                                  "edge_dst_hard_negative",
                                  "bert_hf"};
  const size_t index = json.choice("name", names);
  check_arguments(names[index], arguments);
  Json transform = {{"name", index < ours.size() ? ours[index] : "no-op"}};
  if (index >= ours.size() && arguments.has("normalizer")) {
    const JsonFields::Names scalings = {"no-op", "max_min_norm", "standard", "rank_gauss"};
    transform["name"] =
        scalings[arguments.choice("normalizer", {"none", "min-max", "standard", "rank-gauss"})];
  }
  copy_keys(arguments,
            {"separator", "truncate_dim", "out_dtype", "epsilon", "range", "bucket_cnt",
             "slide_window_size"},
            transform);
  copy_keys(arguments, {"max_seq_length", "pooling", "normalize", "revision"}, transform);
  if (names[index] == "huggingface") {
    if (arguments.choice("action", {"tokenize_hf", "embedding_hf"}) == 0)
      transform["name"] = "tokenize_hf";
    transform["bert_model"] = arguments.text("hf_model");
  }
  if (arguments.has("imputer")) {
    const JsonFields::Names methods = {"none", "mean", "median", "most_frequent"};
    const size_t method = arguments.choice("imputer", methods);
    if (method > 0) transform["impute"] = methods[method];
  }
  return transform;
}

/// The value of an object that has one for each of a feature's columns, of which there is one.
Json only_value(const JsonFields& by_column) {
  const JsonFields::Names columns = by_column.keys();
  if (columns.size() != 1) reject("{}: expected the value of one column", by_column.where());
  return by_column.numbers(columns.front());
}

/// Fills in what an earlier run fitted. It records nothing for rank-gauss, nor for several values
/// in a cell.
void copy_fitted(const JsonFields& fitted, Json& transform) {
  if (transform["name"] == "to_categorical" && fitted.has("string_indexer_labels_arrays")) {
    const Json& lists = fitted.at("string_indexer_labels_arrays");
    if (!lists.is_array() || lists.size() != 1)
      fitted.reject_key("string_indexer_labels_arrays", "expected the categories of one column");
    const Json column = {{"categories", lists.front()}};
    Json::object_t mapping;
    for (const std::string& name : JsonFields(column, fitted.where()).texts("categories"))
      mapping.emplace_back(name, mapping.size());
    transform["mapping"] = mapping;
  }
  if (fitted.optional_text("transformation_name") != "DistNumericalTransformation") return;
  if (transform.contains("impute")) {
    const JsonFields values = fitted.object("imputer_model").object("imputed_val_dict");
    if (!values.keys().empty()) transform["impute"] = only_value(values);
  }
  const JsonFields scale = fitted.object("normalizer_model").object("norm_reconstruction");
  if (transform["name"] == "standard" && scale.has("col_sums"))
    transform["sum"] = only_value(scale.object("col_sums"));
  const auto low = scale.numbers("originalMinValues"), high = scale.numbers("originalMaxValues");
  // Spark scales a constant column to 0.5, which no range does.
  if (transform["name"] != "max_min_norm" || low == high) return;
  transform["min_val"] = low;
  transform["max_val"] = high;
}

Json convert_feature(const JsonFields& json) {
  json.allow_only(
      {"column", "name", "transformation", "data", "dim", "precomputed_transformation"});
  Json feature = {{"feature_col", json.at("column")}};
  if (json.has("name")) feature["feature_name"] = json.text("name");
  if (json.has("transformation")) {
    feature["transform"] = convert_transform(json.object("transformation"));
    if (json.has("precomputed_transformation"))
      copy_fitted(json.object("precomputed_transformation"), feature["transform"]);
  }
  return feature;
}

Json convert_label(const JsonFields& json) {
  json.allow_only({"type", "column", "split_rate", "custom_split_filenames", "separator",
                   "mask_field_names", "label_stats_type", "classes"});
  Json label = {{"task_type", json.text("type")}};
  if (label["task_type"] != "link_prediction") label["label_col"] = json.text("column");
  copy_keys(
      json,
      {"custom_split_filenames", "separator", "mask_field_names", "label_stats_type", "classes"},
      label);
  if (json.has("custom_split_filenames")) {
    // GSProcessing's manual spells the key both ways.
    const JsonFields lists = json.object("custom_split_filenames");
    if (lists.has("val") && !lists.has("valid")) {
      label["custom_split_filenames"]["valid"] = lists.at("val");
      label["custom_split_filenames"].erase("val");
    }
  }
  if (json.has("split_rate")) {
    const JsonFields rates = json.object("split_rate");
    rates.allow_only({"train", "val", "test"});
    label["split_pct"] = {rates.at("train"), rates.at("val"), rates.at("test")};
  }
  return label;
}

Json with_files(const JsonFields& data, Json table) {
  data.allow_only({"format", "files", "separator", "encoding"});
  table["format"] = {{"name", data.text("format")}};
  copy_keys(data, {"separator", "encoding"}, table["format"]);
  copy_keys(data, {"files"}, table);
  return table;
}

/// Appends the table to `tables`, and then another for each feature that has files of its own.
/// `names` holds the keys that name the type and its id columns.
void convert_table(const JsonFields& json, const Json& names, Json& tables) {
  const size_t index = tables.size();
  tables.push_back(with_files(json.object("data"), names));
  for (const JsonFields& item : json.objects("features")) {
    if (item.keys().empty()) continue;
    if (item.has("data")) tables.push_back(with_files(item.object("data"), names));
    (item.has("data") ? tables.back() : tables[index])["features"].push_back(convert_feature(item));
  }
  for (const JsonFields& item : json.objects("labels")) {
    if (!item.keys().empty()) tables[index]["labels"].push_back(convert_label(item));
  }
}

}  // namespace

Json from_gsprocessing(const JsonFields& document) {
  const JsonFields graph = document.object("graph");
  graph.allow_only({"nodes", "edges", "is_homogeneous", "add_reverse_edges"});
  document.allow_only({"version", "graph", "is_homogeneous", "add_reverse_edges"});
  Json converted = Json::object();
  copy_keys(graph, {"is_homogeneous", "add_reverse_edges"}, converted);
  copy_keys(document, {"is_homogeneous", "add_reverse_edges"}, converted);
  for (const JsonFields& json : graph.objects("nodes")) {
    json.allow_only({"data", "type", "column", "features", "labels"});
    const std::string column = json.text("column");
    convert_table(
        json, {{"node_type", json.optional_text("type").value_or(column)}, {"node_id_col", column}},
        converted["nodes"]);
  }
  for (const JsonFields& json : graph.objects("edges")) {
    json.allow_only({"data", "source", "relation", "dest", "features", "labels"});
    const JsonFields source = json.object("source"), dest = json.object("dest");
    source.allow_only({"column", "type"});
    dest.allow_only({"column", "type"});
    json.object("relation").allow_only({"type"});
    const Json relation = {source.text("type"), json.object("relation").text("type"),
                           dest.text("type")};
    convert_table(json,
                  {{"relation", relation},
                   {"source_id_col", source.text("column")},
                   {"dest_id_col", dest.text("column")}},
                  converted["edges"]);
  }
  return converted;
}

}  // namespace squall

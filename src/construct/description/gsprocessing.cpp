#include "construct/description/gsprocessing.h"

#include "base/text.h"

namespace squall {
namespace {

void copy_keys(const JsonFields& from, const JsonFields::Names& keys, Json& to) {
  for (const std::string& key : keys) {
    if (from.has(key)) to[key] = from.at(key);
  }
}

Json convert_transform(const JsonFields& json) {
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
  return transform;
}

Json convert_label(const JsonFields& json) {
  Json label = {{"task_type", json.text("type")}};
  if (label["task_type"] != "link_prediction") label["label_col"] = json.text("column");
  copy_keys(json, {"custom_split_filenames", "separator", "mask_field_names"}, label);
  if (json.has("split_rate")) {
    const JsonFields rates = json.object("split_rate");
    label["split_pct"] = {rates.at("train"), rates.at("val"), rates.at("test")};
  }
  return label;
}

Json convert_table(const JsonFields& json, Json table) {
  const JsonFields data = json.object("data");
  table["format"] = {{"name", data.text("format")}};
  copy_keys(data, {"separator"}, table["format"]);
  copy_keys(data, {"files"}, table);
  for (const JsonFields& item : json.objects("features")) {
    if (item.keys().empty()) continue;
    Json feature = {{"feature_col", item.at("column")}};
    if (item.has("name")) feature["feature_name"] = item.text("name");
    if (item.has("transformation"))
      feature["transform"] = convert_transform(item.object("transformation"));
    table["features"].push_back(feature);
  }
  for (const JsonFields& item : json.objects("labels")) {
    if (!item.keys().empty()) table["labels"].push_back(convert_label(item));
  }
  return table;
}

}  // namespace

Json from_gsprocessing(const JsonFields& document) {
  const JsonFields graph = document.object("graph");
  Json converted = Json::object();
  for (const JsonFields& json : graph.objects("nodes")) {
    json.allow_only({"data", "type", "column", "features", "labels"});
    converted["nodes"].push_back(convert_table(
        json, {{"node_type", json.text("type")}, {"node_id_col", json.text("column")}}));
  }
  for (const JsonFields& json : graph.objects("edges")) {
    json.allow_only({"data", "source", "relation", "dest", "features", "labels"});
    const JsonFields source = json.object("source"), dest = json.object("dest");
    const Json relation = {source.text("type"), json.object("relation").text("type"),
                           dest.text("type")};
    converted["edges"].push_back(convert_table(json, {{"relation", relation},
                                                      {"source_id_col", source.text("column")},
                                                      {"dest_id_col", dest.text("column")}}));
  }
  return converted;
}

}  // namespace squall

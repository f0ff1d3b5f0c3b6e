#include "graph/feature_record.h"

#include "base/text.h"

namespace squall {
namespace {

/// Gaps may first appear in later tables, so those may fill them where the `stored` ones did not.
/// Unlike `Json`, nlohmann::json does not mind the order of keys.
bool same_transform(nlohmann::json stored, nlohmann::json wanted) {
  // A language model is known by its fingerprints, wherever it was found.
  for (nlohmann::json* transform : {&stored, &wanted}) {
    if (!transform->contains("tokenizer")) continue;
    for (const char* key : {"bert_model", "revision", "tokenized"}) transform->erase(key);
    if (!transform->contains("weights")) transform->erase("pooling");
  }
  if (!stored.contains("impute") && wanted.contains("impute")) {
    wanted.erase("impute");
    if (stored.is_null() && wanted.value("name", "") == "no-op") return true;
  }
  return stored == wanted;
}

/// Columns may be renamed from day to day, but one that keeps its name must keep its place.
bool moves_a_column(const Json& stored, const Json& wanted) {
  std::map<Json, size_t> places;
  for (size_t i = 0; stored.is_array() && i < stored.size(); ++i) places.emplace(stored[i], i);
  for (size_t i = 0; i < std::min(wanted.size(), places.size()); ++i) {
    if (wanted[i] != stored[i] && places.contains(wanted[i])) return true;
  }
  return false;
}

Json field_of(const Json& record, const char* name) { return record.value(name, Json::object()); }

}  // namespace

void record_feature(const ItemType& type, const ColumnInfo& feature, Json& record) {
  const std::string name = type.name + ":" + feature.name;
  record["transforms"][name] =
      feature.transform.empty() ? Json() : parse_json(feature.transform, name);
  if (!feature.joins.empty()) record["joins"][name] = feature.joins;
}

void check_features(const Json& stored, const Json& wanted, const std::filesystem::path& file) {
  const std::string folder = file.parent_path().string();
  const Json old_joins = field_of(stored, "joins"), joins = field_of(wanted, "joins");
  for (const auto& item : joins.items()) {
    const Json old = old_joins.value(item.key(), Json());
    if (!moves_a_column(old, item.value())) continue;
    reject(
        "the feature {} joins the columns {} in this graph, and {} for the checkpoint {}. List "
        "them in that order in feature_col, and construct the graph again.",
        quote(item.key()), quote(item.value().dump()), quote(old.dump()), folder);
  }
  const Json old = field_of(stored, "transforms"), transforms = field_of(wanted, "transforms");
  for (const auto& item : transforms.items()) {
    if (same_transform(old.value(item.key(), item.value()), item.value())) continue;
    reject(
        "the feature {} was transformed otherwise for the checkpoint {}, so its numbers would mean "
        "something else. Construct this graph with --restore-model-path, or copy the transform "
        "from {} in the checkpoint.",
        quote(item.key()), folder, file.filename().string());
  }
}

}  // namespace squall

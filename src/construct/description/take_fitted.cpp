// Merges the description that a model was trained with into that of new tables. The new one says
// where the rows are and how they are split. The model's says what a feature's numbers and a
// label's classes mean. Features are matched by type and name, and labels by type and column,
// whichever tables hold them. The new description may leave out or repeat what the model's says, so
// the one that was first written serves every day. What the model never had is left as it is.
#include "construct/description/take_fitted.h"

#include <cmath>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "construct/description/feature_spec.h"

namespace squall {
namespace {

using Names = JsonFields::Names;
/// Its type, and its own name.
using FeatureName = std::pair<std::string, std::string>;
/// A feature's keys and those of its transform, together. Unlike `Json`, it sorts its keys.
using FeatureKeys = nlohmann::json;

constexpr std::array kKeysOfFeature = {"separator", "truncate_dim", "out_dtype",
                                       "impute",    "feature_dim",  "missing_values"};

bool is_one_of(const std::string& word, const Names& words) {
  return std::ranges::count(words, word) > 0;
}

/// A description may give a single object in place of a list of one.
Json& item_of(Json& parent, const char* key, size_t index) {
  Json& value = parent.at(key);
  return value.is_array() ? value.at(index) : value;
}

std::string type_of(const JsonFields& table, bool on_edges) {
  return on_edges ? join(table.texts("relation"), ",") : table.text("node_type");
}

std::string name_of_feature(const JsonFields& feature) {
  return feature.optional_text("feature_name").value_or(join(feature.texts("feature_col"), ","));
}

std::string spell(const FeatureKeys& value) {
  return lower_case(trim(value.is_string() ? value.get<std::string>() : value.dump()));
}

bool has_classes(const JsonFields& label) {
  return spell(label.text("task_type")) == "classification";
}

FeatureKeys keys_of(const JsonFields& feature) {
  FeatureKeys keys = FeatureKeys::object();
  for (const char* key : kKeysOfFeature) {
    if (feature.has(key)) keys[key] = feature.at(key);
  }
  if (!feature.has("transform")) return keys;
  const JsonFields transform = feature.object("transform");
  for (const std::string& key : transform.keys()) {
    if (transform.has(key)) keys[key] = transform.at(key);
  }
  return keys;
}

/// One value may stand for every column. GraphStorm records numbers in single precision.
bool same_setting(const FeatureKeys& one, const FeatureKeys& other) {
  if (one.is_object() || other.is_object()) {
    return one.size() == other.size() && one.is_object() &&
           std::ranges::all_of(one.get_ref<const FeatureKeys::object_t&>(), [&](const auto& item) {
             return other.contains(item.first) && same_setting(item.second, other.at(item.first));
           });
  }
  if (!one.is_array() && !other.is_array()) {
    const std::optional<double> a = parse_real(spell(one)), b = parse_real(spell(other));
    return spell(one) == spell(other) || (a && b && (*a == *b || float(*a) == *b));
  }
  const FeatureKeys a = one.is_array() ? one : FeatureKeys::array({one}),
                    b = other.is_array() ? other : FeatureKeys::array({other});
  if (a.empty() || b.empty() || (a.size() != b.size() && std::min(a.size(), b.size()) > 1))
    return a == b;
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    if (!same_setting(a[i % a.size()], b[i % b.size()])) return false;
  }
  return true;
}

/// Whether the key tells how today's cells are written or stored, and not what they mean. A
/// language model is known by its fingerprints, wherever it is found.
bool may_change(const std::string& key, const FeatureKeys& fitted) {
  if (key == "separator")
    return is_one_of(spell(fitted.at("name")), {"no-op", "edge_dst_hard_negative"});
  // Gaps may first appear in later tables, and a column that is cut must still have its width.
  if (key == "impute" || key == "truncate_dim") return !fitted.contains(key);
  return is_one_of(key, {"out_dtype", "missing_values", "bert_model", "revision", "tokenized",
                         "infer_batch_size"});
}

bool agrees(const std::string& key, FeatureKeys given, const FeatureKeys& fitted) {
  if (!fitted.contains(key)) return false;
  // Only what such a method found is recorded.
  if (key == "impute" && is_one_of(spell(given), {"mean", "median", "most_frequent"})) return true;
  if (same_setting(given, fitted.at(key))) return true;
  if (key != "range") return false;
  std::reverse(given.begin(), given.end());
  return same_setting(given, fitted.at(key));
}

void set_keys(const FeatureKeys& keys, Json& feature) {
  Json transform = Json::object();
  for (const auto& item : keys.items()) {
    const bool is_on_feature = std::ranges::count(kKeysOfFeature, item.key()) > 0;
    (is_on_feature ? feature : transform)[item.key()] = item.value();
  }
  feature.erase("transform");
  if (transform != Json{{"name", "no-op"}}) feature["transform"] = std::move(transform);
}

class FittedMerge {
 public:
  FittedMerge(const JsonFields& fitted, const std::string& model) : fitted_(fitted), model_(model) {
    for (const bool on_edges : {false, true}) {
      for (const JsonFields& table : fitted.objects(on_edges ? "edges" : "nodes")) {
        const std::string type = type_of(table, on_edges);
        types_.insert(type);
        for (const JsonFields& feature : table.objects("features"))
          features_.emplace(std::pair(type, name_of_feature(feature)), feature);
        for (const JsonFields& label : table.objects("labels")) {
          if (has_classes(label)) labels_.emplace(LabelName(type, label.text("label_col")), label);
        }
      }
    }
  }

  std::set<LabelName> into(Json& description, const std::string& file) && {
    const Json unchanged = description;
    const JsonFields given(unchanged, file);
    std::set<std::string> shared;
    for (const bool on_edges : {false, true}) {
      const char* kind = on_edges ? "edges" : "nodes";
      for (size_t index = 0; const JsonFields& table : given.objects(kind)) {
        take_table(table, on_edges, item_of(description, kind, index++));
        if (types_.contains(type_of(table, on_edges))) shared.insert(type_of(table, on_edges));
      }
    }
    if (shared.empty()) {
      reject("{} describes another graph than that of the model {}, which has {}", file, model_,
             join(Names(types_.begin(), types_.end()), " and "));
    }
    take_reverses(given, description);
    warn_of_absences(shared, file);
    log_info("The transforms, classes and reverse edges are those of the model {}", model_);
    return std::move(trained_);
  }

 private:
  [[noreturn]] void refuse(const JsonFields& given, const std::string& key, const std::string& here,
                           const std::string& there) const {
    given.reject_key(key, fmt::format("it is {} here, and {} for the model {}. Make it the model's "
                                      "or, to train a new model, leave out --restore-model-path.",
                                      here, there, model_));
  }

  /// The model may not read them, so only a job can refuse the graph.
  void warn_of_absences(const std::set<std::string>& shared, const std::string& file) const {
    for (const std::string& type : types_) {
      if (shared.contains(type)) continue;
      log_warning("{} has no table of {}, which the graph of the model {} had", file, quote(type),
                  model_);
    }
    for (const auto& [name, feature] : features_) {
      if (!shared.contains(name.first) || taken_.contains(name)) continue;
      log_warning("{} has no feature {} of {}, which the graph of the model {} had", file,
                  quote(name.second), quote(name.first), model_);
    }
  }

  void take_table(const JsonFields& table, bool on_edges, Json& merged) {
    const std::string type = type_of(table, on_edges);
    for (size_t index = 0; const JsonFields& feature : table.objects("features")) {
      Json& own = item_of(merged, "features", index++);
      const auto found = features_.find({type, read_feature_spec(feature, on_edges).name});
      if (found == features_.end()) continue;
      take_feature(feature, found->second, own);
      taken_.insert(found->first);
    }
    for (size_t index = 0; const JsonFields& label : table.objects("labels")) {
      Json& own = item_of(merged, "labels", index++);
      if (!label.has("task_type") || !has_classes(label)) continue;
      const auto found = labels_.find({type, label.text("label_col")});
      if (found != labels_.end() && take_classes(label, found->second, own))
        trained_.insert(found->first);
    }
  }

  void take_feature(const JsonFields& feature, const JsonFields& earlier, Json& merged) const {
    const Names columns = feature.texts("feature_col"), old = earlier.texts("feature_col");
    if (columns != old && std::ranges::is_permutation(columns, old))
      refuse(feature, "feature_col", quote(join(columns, ",")), quote(join(old, ",")));
    const FeatureKeys given = keys_of(feature);
    FeatureKeys fitted = keys_of(earlier);
    fitted.emplace("name", "no-op");
    if (fitted.erase("tokenized") > 0) fitted.erase("separator");
    if (given.contains("bert_model") && !agrees("bert_model", given.at("bert_model"), fitted))
      fitted.erase("revision");
    if (given.contains("name") && !agrees("name", given.at("name"), fitted))
      refuse(feature, "transform", quote(spell(given.at("name"))), quote(spell(fitted.at("name"))));
    for (const auto& item : given.items()) {
      const std::string& key = item.key();
      if (may_change(key, fitted)) {
        fitted[key] = item.value();
      } else if (!agrees(key, item.value(), fitted)) {
        refuse(feature, key, quote(item.value().dump()),
               fitted.contains(key) ? quote(fitted.at(key).dump()) : "absent");
      }
    }
    set_keys(fitted, merged);
  }

  /// Further classes may follow the model's, for a new decoder. Returns whether the label now has
  /// just the model's.
  bool take_classes(const JsonFields& label, const JsonFields& earlier, Json& merged) const {
    const Names given = label.spellings("classes"), known = earlier.spellings("classes");
    if (given.empty() && !known.empty()) merged["classes"] = known;
    if (given.empty()) return !known.empty();
    if (known.empty() || std::ranges::mismatch(known, given).in1 != known.end()) {
      refuse(label, "classes", quote(join(given, ",")),
             known.empty() ? "absent" : quote(join(known, ",")));
    }
    return given == known;
  }

  void take_reverses(const JsonFields& given, Json& merged) const {
    // An imported graph's description may not say.
    if (!fitted_.has("add_reverse_edges")) return;
    const bool adds = fitted_.flag("add_reverse_edges");
    if (given.has("add_reverse_edges") && given.flag("add_reverse_edges") != adds)
      refuse(given, "add_reverse_edges", fmt::to_string(!adds), fmt::to_string(adds));
    merged["add_reverse_edges"] = adds;
    const std::string style = spell(fitted_.optional_text("reverse_names").value_or("suffix"));
    const std::string wanted = spell(given.optional_text("reverse_names").value_or(style));
    if (wanted != style) refuse(given, "reverse_names", quote(wanted), quote(style));
    if (fitted_.has("reverse_names")) merged["reverse_names"] = style;
  }

  const JsonFields& fitted_;
  const std::string& model_;
  std::set<std::string> types_;
  std::map<FeatureName, JsonFields> features_;
  std::set<FeatureName> taken_;
  std::map<LabelName, JsonFields> labels_;
  std::set<LabelName> trained_;
};

}  // namespace

std::set<LabelName> take_fitted(const JsonFields& fitted, const std::string& model,
                                Json& description, const std::string& file) {
  return FittedMerge(fitted, model).into(description, file);
}

}  // namespace squall

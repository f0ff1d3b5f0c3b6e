#include "construct/description/feature_spec.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"

namespace squall {
namespace {

JsonFields::Names transform_names() {
  return {"no-op",
          "max_min_norm",
          "standard",
          "rank_gauss",
          "bucket_numerical",
          "to_categorical",
          "edge_dst_hard_negative",
          "category_embedding",
          "text_hash",
          "tokenize_hf",
          "bert_hf"};
}

void read_plain_options(const JsonFields& json, FeatureSpec& feature) {
  if (json.has("separator")) feature.separator = json.text("separator");
  if (json.has("truncate_dim")) {
    feature.truncate_dim = json.integer("truncate_dim", 1, kWidestFeature);
  }
  if (json.has("out_dtype")) {
    constexpr std::array kTypes = {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kInt8};
    feature.dtype = kTypes.at(json.choice("out_dtype", {"float16", "float32", "float64", "int8"}));
  }
}

void read_impute(const JsonFields& json, FeatureSpec& feature) {
  if (!json.has("impute") || feature.transform >= Transform::kTextHash) return;
  const bool has_categories = feature.has_categories();
  const JsonFields::Names methods = {"mean", "median", "most_frequent"};
  const std::string word = json.at("impute").is_string() ? json.text("impute") : "";
  if (has_categories ? std::ranges::count(methods, lower_case(word)) > 0
                     : !word.empty() && !parse_real(word)) {
    constexpr std::array kMethods = {Impute::kMean, Impute::kMedian, Impute::kMostFrequent};
    feature.impute = kMethods.at(json.choice("impute", methods));
    if (has_categories && feature.impute != Impute::kMostFrequent) {
      json.reject_key("impute", name_of(feature.transform) + " takes most_frequent, or a category");
    }
    return;
  }
  const size_t count = json.spellings("impute").size();
  if (count == 0 || (has_categories && count > 1)) json.reject_key("impute", "give one value");
  feature.impute = Impute::kGiven;
  if (has_categories) feature.fill_category = json.spellings("impute").front();
  if (!has_categories) feature.fill_values = json.numbers("impute");
}

/// Some keys may stand on the feature or in its transform.
void check_agreement(const JsonFields& json, const JsonFields& transform) {
  for (const char* key : {"separator", "truncate_dim", "out_dtype"}) {
    if (json.has(key) && transform.has(key) && json.at(key) != transform.at(key)) {
      json.reject_key(key, "the transform gives another value. Keep one.");
    }
  }
  if (json.has("impute") && transform.has("impute")) {
    json.reject_key("impute", "the transform has one too. Keep one.");
  }
}

void check_effects(const JsonFields& json, const FeatureSpec& feature) {
  const std::string reason = "with " + name_of(feature.transform);
  if (feature.transform >= Transform::kBucket) json.forbid({"truncate_dim"}, reason);
  if (feature.transform == Transform::kHardNegatives) json.forbid({"impute", "out_dtype"}, reason);
  if (feature.transform == Transform::kCategoryLists) json.forbid({"out_dtype"}, reason);
  if (feature.transform >= Transform::kTextHash) json.forbid({"impute"}, reason);
  if (feature.transform >= Transform::kTextHash && !feature.text.tokenized)
    json.forbid({"separator"}, reason);
  const bool scales =
      (feature.transform != Transform::kNone && feature.transform < Transform::kBucket) ||
      feature.transform == Transform::kTextHash || feature.transform == Transform::kTextVectors;
  if (scales && feature.dtype == DType::kInt8) {
    json.reject_key("out_dtype", fmt::format("int8 cannot hold the fractions that {} gives",
                                             name_of(feature.transform)));
  }
}

void read_curves(const JsonFields& json, FeatureSpec& feature) {
  const auto inputs = json.number_lists("inputs"), outputs = json.number_lists("outputs");
  for (size_t i = 0; i < std::max(inputs.size(), outputs.size()); ++i) {
    if (inputs.size() != outputs.size() || inputs[i].size() != outputs[i].size() ||
        inputs[i].empty() || !std::ranges::is_sorted(inputs[i])) {
      json.reject_key("inputs", "give rising numbers for each column, and as many outputs");
    }
    feature.curves.push_back({inputs[i], outputs[i]});
  }
}

void read_buckets(const JsonFields& json, FeatureSpec& feature) {
  const std::vector<double> range = json.numbers("range");
  if (range.size() != 2 || range[0] == range[1]) json.reject_key("range", "give [low, high]");
  feature.range = std::minmax(range[0], range[1]);
  feature.bucket_cnt = json.integer("bucket_cnt", 1, kWidestFeature);
  feature.slide_window_size = json.optional_number("slide_window_size").value_or(0);
  if (feature.slide_window_size < 0) json.reject_key("slide_window_size", "it is negative");
}

/// Each list has one value for all columns, or one for each.
void check_range(const JsonFields& json, const char* low_key, const char* high_key) {
  const std::vector<double> lows = json.numbers(low_key), highs = json.numbers(high_key);
  if (lows.empty() || highs.empty()) return;
  if (lows.size() > 1 && highs.size() > 1 && lows.size() != highs.size()) {
    json.reject_key(low_key, fmt::format("it lists {} numbers, and {} lists {}", lows.size(),
                                         high_key, highs.size()));
  }
  for (size_t i = 0; i < std::max(lows.size(), highs.size()); ++i) {
    const double low = lows[i % lows.size()], high = highs[i % highs.size()];
    if (low < high) continue;
    json.reject_key(low_key,
                    fmt::format("{} must be less than {}, which is {}", low, high_key, high));
  }
}

void read_text_options(const JsonFields& json, TextSpec& text) {
  text.model = {json.text("bert_model"), json.optional_text("revision").value_or("")};
  if (json.has("max_seq_length")) text.max_seq_length = json.integer("max_seq_length", 3, 1 << 16);
  if (json.has("pooling"))
    text.pooling =
        static_cast<Pooling>(json.choice("pooling", {kPoolingNames.begin(), kPoolingNames.end()}));
  if (json.has("normalize")) text.normalize = json.flag("normalize");
  text.tokenized = json.flag("tokenized");
  text.tokenizer = json.optional_text("tokenizer");
  text.weights = json.optional_text("weights");
}

void check_keys(const JsonFields& json, const FeatureSpec& feature) {
  // Texts are taken by their tokens, so GraphStorm's infer_batch_size changes nothing.
  const std::array<JsonFields::Names, 11> own_keys = {
      {{"truncate_dim"},
       {"min_val", "max_val", "min_bound", "max_bound"},
       {"sum"},
       {"epsilon", "uniquify", "inputs", "outputs"},
       {"range", "bucket_cnt", "slide_window_size"},
       {"mapping"},
       {},
       {"mapping"},
       {"dim"},
       {"tokenized"},
       {"normalize", "weights", "infer_batch_size"}}};
  JsonFields::Names keys = own_keys.at(static_cast<size_t>(feature.transform));
  keys.insert(keys.end(), {"name", "separator", "out_dtype", "impute"});
  if (feature.needs_language_model())
    keys.insert(keys.end(), {"bert_model", "revision", "max_seq_length", "pooling", "tokenizer"});
  json.allow_only(keys);
  const bool joins = feature.transform < Transform::kBucket ||
                     feature.transform == Transform::kTextHash ||
                     feature.transform == Transform::kTextVectors;
  if (!joins && feature.columns.size() > 1)
    json.reject_key("name", name_of(feature.transform) + " takes one column");
}

void read_transform(const JsonFields& json, FeatureSpec& feature) {
  if (json.text("name") == "tabular") {
    json.reject_key("name",
                    "'tabular' needs a pretrained model of tables, which Squall does not have. "
                    "Compute the vectors beforehand, and give them as a column.");
  }
  feature.transform = static_cast<Transform>(json.choice("name", transform_names()));
  check_keys(json, feature);
  if (feature.needs_language_model()) read_text_options(json, feature.text);
  if (json.has("dim"))
    feature.dim = json.integer("dim", 1, kWidestFeature / std::ssize(feature.columns));
  if (feature.transform == Transform::kCategorical) feature.dtype = DType::kInt8;
  if (feature.transform == Transform::kBucket) read_buckets(json, feature);
  read_plain_options(json, feature);
  read_impute(json, feature);
  read_curves(json, feature);
  check_range(json, "min_val", "max_val");
  check_range(json, "min_bound", "max_bound");
  feature.min_val = json.numbers("min_val");
  feature.max_val = json.numbers("max_val");
  feature.sum = json.numbers("sum");
  feature.min_bound = json.optional_number("min_bound");
  feature.max_bound = json.optional_number("max_bound");
  feature.uniquify = json.flag("uniquify");
  feature.epsilon = json.optional_number("epsilon").value_or(feature.epsilon);
  if (feature.epsilon < 1e-15 || feature.epsilon >= 1) {
    json.reject_key("epsilon", "give a number from 1e-15 up to 1");
  }
  if (!json.has("mapping")) return;
  for (const auto& [key, index] : json.object("mapping").integers(0, kWidestFeature)) {
    feature.mapping[key] = index;
  }
}

}  // namespace

std::string name_of(Transform transform) {
  return transform_names().at(static_cast<size_t>(transform));
}

DeclaredValues read_missing_values(const JsonFields& json) {
  if (!json.has("missing_values")) return std::nullopt;
  return json.spellings("missing_values");
}

FeatureSpec read_feature_spec(const JsonFields& json, bool on_edges) {
  json.allow_only({"feature_col", "feature_name", "out_dtype", "transform", "separator",
                   "truncate_dim", "feature_dim", "impute", "missing_values", "made_from"});
  FeatureSpec feature{.columns = json.texts("feature_col")};
  if (feature.columns.empty()) json.reject_key("feature_col", "name at least one column");
  feature.name = json.has("feature_name") || feature.columns.size() > 1 ? json.text("feature_name")
                                                                        : feature.columns.front();
  if (json.has("transform")) {
    const JsonFields transform = json.object("transform");
    read_transform(transform, feature);
    check_agreement(json, transform);
    check_effects(transform, feature);
  }
  read_plain_options(json, feature);
  read_impute(json, feature);
  check_effects(json, feature);
  feature.missing_values = read_missing_values(json);
  feature.made_from = json.texts("made_from");
  if (feature.transform == Transform::kHardNegatives && !on_edges) {
    json.reject_key("transform", "edge_dst_hard_negative is for edges");
  }
  if (on_edges && feature.transform == Transform::kTokens)
    json.reject_key("transform",
                    "no model is tuned on the text of edges. Use bert_hf or text_hash.");
  if (on_edges && feature.transform == Transform::kCategoryLists)
    json.reject_key("transform", "category_embedding is for nodes. Use to_categorical.");
  if (const std::vector<double> shape = json.numbers("feature_dim"); !shape.empty()) {
    const double width = std::reduce(shape.begin(), shape.end(), 1.0, std::multiplies());
    if (width < 1 || width > kWidestFeature) json.reject_key("feature_dim", "it is out of range");
    feature.feature_dim = static_cast<int64_t>(width);
  }
  return feature;
}

}  // namespace squall

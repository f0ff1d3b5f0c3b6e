#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "construct/description/json_fields.h"
#include "formats/arrays/array.h"
#include "text/pretrained/architecture.h"
#include "text/pretrained/hub.h"

namespace squall {

inline constexpr int64_t kWidestFeature = 1 << 20;

enum class Transform : uint8_t {
  kNone,
  kMaxMinNorm,
  kStandard,
  kRankGauss,
  kBucket,
  kCategorical,
  kHardNegatives,
  kCategoryLists,
  // These take text.
  kTextHash,
  kTokens,
  kTextVectors
};

/// The name that gconstruct gives the transform.
std::string name_of(Transform transform);

/// What fills a feature's gaps. The last three are fitted to the data.
enum class Impute : uint8_t { kNothing, kGiven, kMean, kMedian, kMostFrequent };

/// The list under `missing_values`, if there is one. Numbers are held as text.
using DeclaredValues = std::optional<std::vector<std::string>>;
DeclaredValues read_missing_values(const JsonFields& json);

/// A function of one number, given by at least one point. The inputs rise.
struct RankCurve {
  std::vector<double> inputs, outputs;
};

/// What `tokenize_hf` and `bert_hf` say of their language model.
struct TextSpec {
  ModelName model;
  std::optional<int64_t> max_seq_length;
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;
  /// Whether the cells hold the tokens' ids already.
  bool tokenized = false;
  /// The fingerprints that the model had when the transform was fitted, or nothing.
  std::optional<std::string> tokenizer, weights;
};

/// One entry of a table's `features`. The members are named after gconstruct's keys.
struct FeatureSpec {
  std::string name;
  std::vector<std::string> columns;
  DType dtype = DType::kFloat32;
  Transform transform = Transform::kNone;
  std::optional<std::string> separator;
  std::optional<int64_t> truncate_dim;
  /// The width that the feature had in the tables that its transform was fitted to.
  std::optional<int64_t> feature_dim;
  /// The labels, as TYPE:LABEL, whose column the feature reads too.
  std::vector<std::string> made_from;

  DeclaredValues missing_values;
  Impute impute = Impute::kNothing;
  /// With `Impute::kGiven`: one number for all columns or one for each, or else a category.
  std::vector<double> fill_values;
  std::optional<std::string> fill_category;

  /// Each of these three lists is empty, or holds one value for all columns, or one for each
  /// column.
  std::vector<double> min_val, max_val, sum;
  std::optional<double> min_bound, max_bound;
  double epsilon = 1e-6;
  bool uniquify = false;
  /// rank_gauss as it was fitted to each column, or nothing if it is still to be fitted.
  std::vector<RankCurve> curves;
  std::pair<double, double> range;
  int64_t bucket_cnt = 0;
  double slide_window_size = 0;
  /// The index of each category. If it is empty, the categories are found in the data.
  std::map<std::string, int64_t> mapping;

  /// The numbers that text_hash gives for each column.
  int64_t dim = 1024;
  TextSpec text;

  bool has_categories() const {
    return transform == Transform::kCategorical || transform == Transform::kCategoryLists;
  }
  bool needs_language_model() const { return transform >= Transform::kTokens; }
};

FeatureSpec read_feature_spec(const JsonFields& json, bool on_edges);

}  // namespace squall

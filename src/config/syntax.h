// The small languages inside option values. Names are not yet checked against a graph.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/model_choices.h"
#include "config/task_config.h"

namespace squall {

struct LayerFanout {
  /// For every relation, when `by_relation` is empty. -1 takes all neighbours.
  int64_t count = -1;
  /// Keyed by "src/rel/dst", or by "rel" alone.
  std::map<std::string, int64_t> by_relation;
};

/// One entry a layer. No words give all neighbours at each layer.
std::vector<LayerFanout> parse_fanout(const Words& words, int64_t layers, std::string_view option);

struct FeatureChoice {
  /// A node type or a relation. Unset means every one.
  std::optional<std::string> type;
  Words columns;
};

/// One word `a,b`, or words of the form `type:a,b`.
std::vector<FeatureChoice> parse_features(const Words& words, std::string_view option);

/// One for each class, or none.
std::vector<float> parse_weights(const Words& words, int64_t classes, std::string_view option);

struct Metric {
  enum class Kind : uint8_t {
    kAccuracy,
    kFScore,
    kF1ByClass,
    kMacroF1,
    kPrecision,
    kRecall,
    // These need every prediction at once.
    kRocAuc,
    kRocAucByClass,
    kPrecisionRecall,
    kPrecisionAtRecall,
    kRecallAtPrecision,
    kTopPositives,
    // For these, less is better.
    kRmse,
    kMse,
    kMae,
    // These rank links.
    kMrr,
    kHits,
    kAmri,
    // These judge each source's list of its best destinations.
    kListRecall,
    kNdcg,
    kMeanPrecision
  };
  std::string name;
  Kind kind = Kind::kAccuracy;
  /// The number that ends the name, if any.
  double at = 0;
  /// The one class that it is about. Unset for an average over the classes.
  std::optional<int64_t> of_class;
  /// For a metric that is reported by class, if the classes have names.
  Words class_names;

  bool is_by_class() const { return kind == Kind::kF1ByClass || kind == Kind::kRocAucByClass; }
  /// Whether it can be about one class.
  bool takes_a_class() const {
    return kind <= Kind::kTopPositives && kind != Kind::kAccuracy && kind != Kind::kMacroF1 &&
           !is_by_class();
  }
  bool is_of_lists() const { return kind >= Kind::kListRecall; }
  bool lower_is_better() const { return kind >= Kind::kRmse && kind <= Kind::kMae; }
};

/// No words give the task's default. Which class a metric is about is left to the plan.
std::vector<Metric> parse_metrics(const TaskConfig& task);

/// No words give the whole model.
ModelParts parse_model_parts(const Words& words);

/// The folder for TensorBoard's files, or nothing.
std::filesystem::path parse_tracker(const std::string& text);

/// Pairs of "src,rel,dst" names.
std::vector<std::pair<std::string, std::string>> parse_reverse_map(const Words& words);

}  // namespace squall

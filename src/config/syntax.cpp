#include "config/syntax.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "config/answer_config.h"

namespace squall {
namespace {

constexpr size_t kMostMetrics = 1000;

int64_t parse_count(const std::string& text, std::string_view option) {
  const auto count = parse_integer(plain_number(text));
  if (!count || *count < -1) {
    reject("{}: {} is not a number of neighbours. Give 0 or more, or -1 for all, as in \"15,10\".",
           option, quote(text));
  }
  return *count;
}

LayerFanout parse_layer(const std::string& text, std::string_view option) {
  if (text.find_first_of("/:") == std::string::npos) return {parse_count(text, option)};
  LayerFanout layer;
  for (const std::string& entry : split(text, "@")) {
    const size_t colon = entry.rfind(':');
    if (colon == std::string::npos)
      reject("{}: {} is not of the form src/rel/dst:10 or rel:10", option, quote(entry));
    const std::string name = join(split(entry.substr(0, colon), "/"), "/");
    if (!layer.by_relation.emplace(name, parse_count(entry.substr(colon + 1), option)).second)
      reject("{}: one layer names {} twice", option, quote(name));
  }
  return layer;
}

/// A name that ends in _N takes a number, up to `at`.
std::vector<Metric> known_metrics(const TaskConfig& task) {
  using enum Metric::Kind;
  if (task.on_links()) {
    return {{"mrr", kMrr},
            {"hit_at_N", kHits, 1e12},
            {"amri", kAmri},
            {"recall_at_N", kListRecall, kLongestList},
            {"ndcg_at_N", kNdcg, kLongestList},
            {"map_at_N", kMeanPrecision, kLongestList}};
  }
  if (task.reconstructs()) return {{"mse", kMse}, {"rmse", kRmse}, {"mae", kMae}};
  if (!task.classifies()) return {{"rmse", kRmse}, {"mse", kMse}, {"mae", kMae}};
  return {{"accuracy", kAccuracy},
          {"f1_score", kMacroF1},
          {"per_class_f1_score", kF1ByClass},
          {"precision", kPrecision},
          {"recall", kRecall},
          {"fscore_at_N", kFScore, 1e6},
          {"roc_auc", kRocAuc},
          {"per_class_roc_auc", kRocAucByClass},
          {"precision_recall", kPrecisionRecall},
          {"precision_at_recall_N", kPrecisionAtRecall, 1},
          {"recall_at_precision_N", kRecallAtPrecision, 1},
          {"hit_at_N", kTopPositives, 1e12}};
}

}  // namespace

std::vector<LayerFanout> parse_fanout(const Words& words, int64_t layers, std::string_view option) {
  if (words.empty()) return std::vector<LayerFanout>(layers);
  const std::string text = join(words, ",");
  std::vector<LayerFanout> fanout;
  for (const std::string& entry : split(text, ",")) fanout.push_back(parse_layer(entry, option));
  if (std::ssize(fanout) != layers) {
    reject("{} {} has {} {}, and num_layers is {}. Give one for each layer, as in \"{}\".", option,
           quote(text), fanout.size(), fanout.size() == 1 ? "entry" : "entries", layers,
           join(Words(layers, "10"), ","));
  }
  return fanout;
}

std::vector<FeatureChoice> parse_features(const Words& words, std::string_view option) {
  std::vector<FeatureChoice> choices;
  for (const std::string& word : words) {
    const size_t colon = word.find(':');
    FeatureChoice choice{.columns = split(word.substr(colon + 1), ",")};
    if (colon != std::string::npos) choice.type = join(split(word.substr(0, colon), ","), ",");
    if (!choice.type && words.size() > 1) {
      reject(
          "{}: {} names no type, so it must stand alone. Otherwise write each entry as "
          "type:feat1,feat2.",
          option, quote(word));
    }
    choices.push_back(std::move(choice));
  }
  return choices;
}

std::vector<float> parse_weights(const Words& words, int64_t classes, std::string_view option) {
  std::vector<float> weights;
  for (const std::string& word : words.empty() ? words : split(join(words, ","), ",")) {
    const double weight = parse_real(plain_number(word)).value_or(-1);
    if (!std::isfinite(weight) || weight < 0)
      reject("{}: {} is not a weight of 0 or more", option, quote(word));
    weights.push_back(static_cast<float>(weight));
  }
  if (!words.empty() && std::ssize(weights) != classes)
    reject("{} has {} weights, and num_classes is {}", option, weights.size(), classes);
  return weights;
}

std::vector<Metric> parse_metrics(const TaskConfig& task) {
  const std::vector<Metric> known = known_metrics(task);
  // Few items have all their labels right, so accuracy would tell early models apart poorly.
  if (task.eval_metric.empty() && task.multilabel)
    return {{"roc_auc", Metric::Kind::kRocAuc}, {"accuracy", Metric::Kind::kAccuracy}};
  if (task.eval_metric.empty()) return {known.front()};
  std::vector<Metric> metrics;
  for (const std::string& word : task.eval_metric) {
    const std::string name = lower_case(trim(word));
    const auto at = parse_real(name.substr(name.rfind('_') + 1));
    const auto index = find_named(known, at ? name.substr(0, name.rfind('_')) + "_N" : name);
    if (!index)
      reject("eval_metric: {} is not supported for this task. {}", quote(word),
             offer_names(name, names_of(known)));
    if (at && (!std::isfinite(*at) || *at <= 0 || *at > known[*index].at))
      reject("eval_metric: the number in {} must be above 0, and at most {}", quote(word),
             known[*index].at);
    const Metric::Kind kind = known[*index].kind;
    if (kind >= Metric::Kind::kPrecisionAtRecall && kind <= Metric::Kind::kTopPositives &&
        (task.multilabel || task.num_classes > 2) && task.positive_class.empty()) {
      reject("eval_metric: {} is for one label of two classes, or needs a positive_class",
             quote(word));
    }
    if (known[*index].is_of_lists() && (!at || *at != std::floor(*at)))
      reject("eval_metric: {} must end in a whole number, the length of the lists", quote(word));
    if (find_named(metrics, name)) continue;
    if (metrics.size() == kMostMetrics)
      reject("eval_metric lists more than the limit of {} metrics", kMostMetrics);
    metrics.push_back({name, kind, at.value_or(0)});
  }
  return metrics;
}

ModelParts parse_model_parts(const Words& words) {
  if (words.empty()) return kWholeModel;
  // The first are in the order of ModelPart. The last two stand for dense_embed and sparse_embed,
  // and dense_embed takes in the language models.
  const Words names = {"dense_embed",  "edge_embed", "gnn",        "decoder",
                       "sparse_embed", "lm",         "node_embed", "embed"};
  ModelParts parts{};
  for (const std::string& word : split(join(words, ","), ",")) {
    const size_t index = std::ranges::find(names, word) - names.begin();
    if (index == names.size())
      reject("restore_model_layers: {} is unknown. {}", quote(word), offer_names(word, names));
    if (index < parts.size()) {
      parts.at(index) = true;
    } else {
      parts.front() = parts.at(static_cast<size_t>(ModelPart::kRows)) = true;
    }
  }
  parts.back() = parts.back() || parts.front();
  return parts;
}

std::filesystem::path parse_tracker(const std::string& text) {
  const size_t colon = text.find(':');
  const std::string name = lower_case(text.substr(0, colon));
  const Words names = {"tensorboard_task_tracker", "sagemaker_task_tracker"};
  if (name == names[0]) return colon == std::string::npos ? "runs" : text.substr(colon + 1);
  if (name != names[1])
    reject("task_tracker: {} is unknown. {}", quote(name), offer_names(name, names));
  return {};
}

std::vector<std::pair<std::string, std::string>> parse_reverse_map(const Words& words) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& word : words) {
    const Words parts = split(word, ",");
    if (parts.size() != 4) {
      reject("reverse_edge_types_map: {} is not of the form \"src,rel,reverse,dst\"", quote(word));
    }
    pairs.emplace_back(join(Words{parts[0], parts[1], parts[3]}, ","),
                       join(Words{parts[3], parts[2], parts[0]}, ","));
  }
  return pairs;
}

}  // namespace squall

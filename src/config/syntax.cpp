#include "config/syntax.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace {

int64_t parse_count(const std::string& text, std::string_view option) {
  const auto count = parse_integer(text);
  if (!count || *count < -1) {
    reject("{}: {} is not a number of neighbours. Give 0 or more, or -1 for all, as in \"15,10\".",
           option, quote(text));
  }
  return *count;
}

LayerFanout parse_layer(const std::string& text, std::string_view option) {
  if (text.find('/') == std::string::npos) return {parse_count(text, option)};
  LayerFanout layer;
  for (const std::string& entry : split(text, "@")) {
    const size_t colon = entry.rfind(':');
    const Words parts = split(entry.substr(0, colon), "/");
    if (colon == std::string::npos || parts.size() != 3) {
      reject("{}: {} is not of the form src/rel/dst:10", option, quote(entry));
    }
    layer.by_relation[join(parts, ",")] = parse_count(entry.substr(colon + 1), option);
  }
  return layer;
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

std::vector<FeatureChoice> parse_features(const Words& words) {
  std::vector<FeatureChoice> choices;
  for (const std::string& word : words) {
    const size_t colon = word.find(':');
    FeatureChoice choice{.columns = split(word.substr(colon + 1), ",")};
    if (colon != std::string::npos) choice.node_type = trim(word.substr(0, colon));
    if (!choice.node_type && words.size() > 1) {
      reject(
          "node_feat_name: {} names no node type, so it must stand alone. Otherwise write each "
          "entry as type:feat1,feat2.",
          quote(word));
    }
    choices.push_back(std::move(choice));
  }
  return choices;
}

std::vector<Metric> parse_metrics(const Words& words, TaskKind task) {
  constexpr std::string_view kHitsPrefix = "hit_at_";
  const bool links = task == TaskKind::kLinkPrediction;
  std::vector<Metric> metrics;
  for (const std::string& word : words.empty() ? Words{links ? "mrr" : "accuracy"} : words) {
    const std::string name = lower_case(trim(word));
    const int64_t k = name.starts_with(kHitsPrefix)
                          ? parse_integer(name.substr(kHitsPrefix.size())).value_or(0)
                          : 0;
    if (!links && name == "accuracy") {
      metrics.push_back({name, Metric::Kind::kAccuracy});
    } else if (links && name == "mrr") {
      metrics.push_back({name, Metric::Kind::kMrr});
    } else if (links && k > 0) {
      metrics.push_back({name, Metric::Kind::kHits, k});
    } else {
      reject("eval_metric: {} is not supported for this task. Choose {}.", quote(word),
             links ? "mrr, or hit_at_K such as hit_at_10" : "accuracy");
    }
  }
  return metrics;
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

// Computes the metrics of link prediction from the rank of each true edge among its candidates.
// The metrics of lists are means over sources instead. All are kept as plain sums, so two tallies
// merge by addition.
#include "learn/metrics/ranking.h"
#include <algorithm>
#include <cmath>

namespace squall {

void RankTally::add(const Standing& standing) {
  const double rank = standing.rank();
  for (size_t i = 0; i < metrics.size(); ++i) {
    if (metrics[i].kind == Metric::Kind::kMrr) sums[i] += 1 / rank;
    if (metrics[i].kind == Metric::Kind::kHits) sums[i] += int{rank <= metrics[i].at};
    if (metrics[i].kind == Metric::Kind::kAmri) sums[i] += rank - 1;
  }
  sums[metrics.size()] += standing.negatives + 1;
  ++sums.back();
}

void RankTally::add_list(std::span<const int64_t> hits, int64_t truths) {
  const auto gain = [](int64_t place) { return 1 / std::log2(static_cast<double>(place) + 2); };
  for (size_t i = 0; i < metrics.size(); ++i) {
    if (!metrics[i].is_of_lists()) continue;
    const auto length = static_cast<int64_t>(metrics[i].at);
    const int64_t possible = std::min(truths, length);
    double found = 0, gained = 0, precisions = 0, ideal = 0;
    for (const int64_t place : hits) {
      if (place >= length) break;
      gained += gain(place);
      precisions += ++found / static_cast<double>(place + 1);
    }
    for (int64_t place = 0; place < possible; ++place) ideal += gain(place);
    if (metrics[i].kind == Metric::Kind::kListRecall)
      sums[i] += found / static_cast<double>(truths);
    if (metrics[i].kind == Metric::Kind::kNdcg) sums[i] += gained / ideal;
    if (metrics[i].kind == Metric::Kind::kMeanPrecision)
      sums[i] += precisions / static_cast<double>(possible);
  }
  ++sums[metrics.size() + 1];
}

void RankTally::add(const RankTally& other) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += other.sums[i];
}

Scores RankTally::scores(const std::string& suffix) const {
  Scores scores;
  for (size_t i = 0; i < metrics.size(); ++i) {
    const bool is_amri = metrics[i].kind == Metric::Kind::kAmri;
    const double count = metrics[i].is_of_lists() ? sums[metrics.size() + 1] : sums.back();
    scores.push_back({metrics[i].name + suffix,
                      is_amri ? 1 - 2 * sums[i] / sums[metrics.size()] : sums[i] / count});
  }
  return scores;
}

}  // namespace squall

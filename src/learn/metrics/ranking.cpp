// Computes the metrics of link prediction from the rank of each true edge among its candidates.
// `sums` has one entry for each metric, then the number of candidates, and last the number of true
// edges. All of these are plain sums, so two tallies merge by addition.
#include "learn/metrics/ranking.h"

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

void RankTally::add(const RankTally& other) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += other.sums[i];
}

Scores RankTally::scores(const std::string& suffix) const {
  Scores scores;
  for (size_t i = 0; i < metrics.size(); ++i) {
    const bool is_amri = metrics[i].kind == Metric::Kind::kAmri;
    scores.push_back({metrics[i].name + suffix,
                      is_amri ? 1 - 2 * sums[i] / sums[metrics.size()] : sums[i] / sums.back()});
  }
  return scores;
}

}  // namespace squall

#pragma once

#include "cluster/comm/group.h"
#include "config/syntax.h"
#include "engine/kernels/rows.h"
#include "learn/metrics/scores.h"

namespace squall {

/// The class that a row of probabilities speaks for. One alone is that of class 1.
int64_t likeliest_class(const Matrix& probabilities, int64_t row);

/// Compares one rank's predictions with their labels. It keeps only sums, unless a metric needs a
/// curve.
class LabelTally {
 public:
  /// A prediction has `width` numbers.
  LabelTally(const TaskConfig& task, std::span<const Metric> metrics, int64_t width);

  void add(const Matrix& predictions, const Matrix& labels);

  /// Collective. A metric by class is followed by NAME/CLASS for each.
  Scores finish(Group& group);

 private:
  enum Total : uint8_t { kExamples, kRight, kSquaredError, kAbsoluteError, kTotals };
  enum ByClass : uint8_t { kBoth, kPredicted, kActual, kByClass };

  double& sum(ByClass kind, int64_t of_class) {
    return sums_[kTotals + kind * classes_ + of_class];
  }
  void add_classes(const Matrix& predictions, int64_t row, const float* label);
  /// NaN for a class that does not count.
  std::vector<double> by_class(const Metric& metric);
  std::vector<std::vector<double>> by_curve(Group& group) const;

  std::span<const Metric> metrics_;
  bool classifies_, multilabel_, keeps_cases_;
  int64_t width_, classes_;
  std::vector<double> sums_;
  Buffer<float> predictions_, labels_;
};

}  // namespace squall

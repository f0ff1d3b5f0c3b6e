// ROC and precision-recall curves. The cases are sorted by falling score, and a point records the
// positives and negatives so far after each distinct score, so equal scores cross a threshold
// together. The areas are sums of trapezoids between the points.
#pragma once

#include <cstdint>
#include <vector>

namespace squall {

/// How many positives and negatives lie above a threshold on the score, as that threshold falls.
class Curve {
 public:
  struct Case {
    float score;
    int32_t is_positive;
  };

  explicit Curve(std::vector<Case> cases);

  /// The ROC area is NaN unless there are both positives and negatives. The precision-recall area
  /// is NaN unless there are positives.
  double roc_area() const;
  double precision_recall_area() const;

  /// The best precision at this recall, or else at the nearest lower one.
  double precision_at_recall(double recall) const;
  /// The best recall at this precision, or else the recall at which precision first falls below it.
  double recall_at_precision(double precision) const;

  /// The number of positives among the `count` highest scores. A group of equal scores that
  /// straddles the border contributes in proportion to its share of positives.
  double positives_in_top(double count) const;

 private:
  struct Point {
    double positives = 0, negatives = 0;
    double all() const { return positives + negatives; }
    double precision() const { return all() == 0 ? 1 : positives / all(); }
  };

  double recall_of(const Point& point) const { return point.positives / points_.back().positives; }

  std::vector<Point> points_ = {{}};
};

}  // namespace squall

#pragma once

#include <cstdint>
#include <vector>

namespace squall {

/// What a threshold on one score finds as it falls. Equal scores cross it together.
class Curve {
 public:
  struct Case {
    float score;
    int32_t is_positive;
  };

  explicit Curve(std::vector<Case> cases);

  /// These two are NaN unless there are both positives and negatives, or positives.
  double roc_area() const;
  double precision_recall_area() const;

  /// The best precision at this recall, or else at the nearest lower one.
  double precision_at_recall(double recall) const;
  /// The best recall at this precision, or else the recall at which precision first falls below it.
  double recall_at_precision(double precision) const;

  /// Among the `count` highest scores. A tie at the border counts by its share of positives.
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

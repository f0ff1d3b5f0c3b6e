#include "learn/metrics/curve.h"

#include <algorithm>
#include <functional>

namespace squall {

Curve::Curve(std::vector<Case> cases) {
  std::ranges::sort(cases, std::greater(), &Case::score);
  for (size_t i = 0; i < cases.size(); ++i) {
    if (i == 0 || cases[i].score != cases[i - 1].score) points_.push_back(points_.back());
    ++(cases[i].is_positive != 0 ? points_.back().positives : points_.back().negatives);
  }
}

double Curve::roc_area() const {
  double area = 0;
  for (size_t i = 1; i < points_.size(); ++i) {
    area += (points_[i].negatives - points_[i - 1].negatives) *
            (points_[i].positives + points_[i - 1].positives) / 2;
  }
  return area / (points_.back().positives * points_.back().negatives);
}

double Curve::precision_recall_area() const {
  double area = 0;
  for (size_t i = 1; i < points_.size(); ++i) {
    area += (points_[i].positives - points_[i - 1].positives) *
            (points_[i].precision() + points_[i - 1].precision()) / 2;
  }
  return area / points_.back().positives;
}

double Curve::precision_at_recall(double recall) const {
  const Point* best = points_.data();
  for (const Point& point : points_) {
    if (recall_of(point) <= recall && point.positives > best->positives) best = &point;
  }
  return best->precision();
}

double Curve::recall_at_precision(double precision) const {
  const auto exact =
      std::ranges::find(points_.rbegin(), points_.rend(), precision, &Point::precision);
  if (exact != points_.rend()) return recall_of(*exact);
  const auto below = std::ranges::find_if(
      points_, [&](const Point& point) { return point.precision() < precision; });
  return recall_of(below == points_.end() ? points_.back() : *below);
}

double Curve::positives_in_top(double count) const {
  const auto after = std::ranges::lower_bound(points_, count, {}, &Point::all);
  if (after == points_.end()) return points_.back().positives;
  const Point& before = after[-1];
  return before.positives + (after->positives - before.positives) * (count - before.all()) /
                                (after->all() - before.all());
}

}  // namespace squall

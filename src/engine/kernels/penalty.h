#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

namespace squall {

/// A penalty of `alpha` times the parameters' summed squares, and a bound on their gradient's norm.
struct Regularisation {
  double alpha = 0;
  std::optional<double> max_norm;
  double power = 2;

  /// The factor by which clipping scales the gradient. `sum` is the sum of the magnitudes of the
  /// gradient's entries, each raised to `power`.
  double clipping_factor(double sum) const {
    return std::min(1.0, max_norm.value_or(INFINITY) / (std::pow(sum, 1 / power) + 1e-6));
  }
};

/// Adds the penalty's gradient to the gradients, then clips them together with `others`, which
/// get no penalty. Returns the penalty.
double regularise(const Regularisation& rule, std::span<const float> values,
                  std::span<float> gradients, std::span<float> others = {});

}  // namespace squall

#include "engine/kernels/penalty.h"

#include <numeric>

#include "engine/kernels/simd.h"

namespace squall {

double regularise(const Regularisation& rule, std::span<const float> values,
                  std::span<float> gradients) {
  double penalty = 0;
  if (rule.alpha > 0) {
    penalty = rule.alpha * std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    simd::add_scaled(gradients.data(), values.data(), static_cast<float>(2 * rule.alpha),
                     std::ssize(values));
  }
  if (!rule.max_norm) return penalty;
  double sum = 0;
  for (const double x : gradients)
    sum += rule.power == 2 ? x * x : std::pow(std::abs(x), rule.power);
  simd::scale(gradients.data(), static_cast<float>(rule.clipping_factor(sum)),
              std::ssize(gradients));
  return penalty;
}

}  // namespace squall

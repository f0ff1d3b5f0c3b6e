#include "engine/kernels/penalty.h"

#include <numeric>

#include "engine/kernels/simd.h"

namespace squall {

double regularise(const Regularisation& rule, std::span<const float> values,
                  std::span<float> gradients, std::span<float> others) {
  double penalty = 0;
  if (rule.alpha > 0) {
    penalty = rule.alpha * std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    simd::add_scaled(gradients.data(), values.data(), static_cast<float>(2 * rule.alpha),
                     std::ssize(values));
  }
  if (!rule.max_norm) return penalty;
  double sum = 0;
  for (const std::span<float> some : {gradients, others}) {
    for (const double x : some) sum += rule.power == 2 ? x * x : std::pow(std::abs(x), rule.power);
  }
  for (const std::span<float> some : {gradients, others})
    simd::scale(some.data(), static_cast<float>(rule.clipping_factor(sum)), std::ssize(some));
  return penalty;
}

}  // namespace squall

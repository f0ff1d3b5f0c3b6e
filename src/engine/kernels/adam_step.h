// Adam (Kingma and Ba, 2015) has PyTorch's constants, on the CPU and on devices alike.
#pragma once

#include <cstdint>
#include <vector>

namespace squall {

inline constexpr double kAdamFirstDecay = 0.9;
inline constexpr double kAdamSecondDecay = 0.999;
inline constexpr double kAdamEpsilon = 1e-8;

struct AdamStep {
  /// The learning rate divided by the first moment's bias correction.
  float size;
  /// The reciprocal of the second moment's bias correction.
  float second_scale;
};

/// `step` counts from 1.
AdamStep adam_step(int64_t step, double rate);
/// Those of the steps from 1 on. The last serves all later ones too.
std::vector<AdamStep> adam_steps(double rate);

}  // namespace squall

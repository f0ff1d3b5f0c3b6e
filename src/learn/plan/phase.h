#pragma once

#include "learn/plan/plan.h"

namespace squall {

/// What one training step trains.
struct Phase {
  Side side = Side::kOnly;
  /// In GLEM, after the first epochs: whether the other side gives some of the labels.
  bool is_taught = false;
  bool tunes_text = false;

  /// `index` counts the run's steps from zero. An epoch of GLEM has two passes of equal length.
  static Phase of(const Plan& plan, int64_t index, int64_t steps_in_epoch);

  /// Takes a group of parameters by the name that GLEM's options have for it.
  bool trains_group(const Plan& plan, std::string_view group) const;
  bool trains_parameter(const Plan& plan, std::string_view name) const;
};

}  // namespace squall

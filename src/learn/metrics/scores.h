#pragma once

#include <string>
#include <vector>

namespace squall {

struct Score {
  std::string name;
  /// NaN where the metric is not defined, such as ROC AUC when only one class occurs.
  double value;
};

/// Empty for a split that was not evaluated.
using Scores = std::vector<Score>;

}  // namespace squall

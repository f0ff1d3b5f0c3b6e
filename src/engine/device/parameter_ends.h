#pragma once

#include <cstdint>

namespace squall {

/// Where each kind of parameter ends in a model's buffers. Those that follow are frozen.
struct ParameterEnds {
  int64_t trained = 0, averaged = 0, tuned = 0;
};

}  // namespace squall

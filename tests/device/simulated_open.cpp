// There are as many devices as CUDA_VISIBLE_DEVICES lists, or else one.
#include "base/text.h"
#include "engine/device/opened.h"
#include "simulation.h"

namespace squall::backend {

Opened open(int wanted) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == 0) return {"no GPU is visible"};
  const int index = visible != nullptr ? wanted % static_cast<int>(split(visible, ",").size()) : 0;
  simulation::register_with_torch();
  return {"",
          "privateuseone",
          index,
          "Simulation",
          static_cast<uint64_t>(index),
          simulation::capacity_bytes()};
}

}  // namespace squall::backend

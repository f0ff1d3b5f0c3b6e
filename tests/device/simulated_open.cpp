// There are as many devices as CUDA_VISIBLE_DEVICES lists, or else one. MIG-CARD/N is a slice of a
// card, and a process sees only the first that is listed, as with drivers before 570.
// SIMULATED_DEVICE_BROKEN gives a reason why no device opens.
#include "base/text.h"
#include "cluster/hosts/network.h"
#include "engine/device/opened.h"
#include "simulation.h"

namespace squall::backend {

Opened open(int wanted) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == 0) return {"no GPU is visible"};
  if (const char* reason = std::getenv("SIMULATED_DEVICE_BROKEN"))
    return {reason, /*is_present=*/true};
  const std::vector<std::string> names = split(visible != nullptr ? visible : "0", ",");
  const int count = names.front().starts_with("MIG-") ? 1 : static_cast<int>(names.size());
  const int index = wanted % count;
  const auto identify = [](const std::string& name) {
    return std::hash<std::string>()(host_name() + "/" + name);
  };
  simulation::register_with_torch();
  return {.is_present = true,
          .type = "privateuseone",
          .index = index,
          .name = "Simulation",
          .identity = identify(names[index]),
          .card = identify(split(names[index], "/").front()),
          .free_bytes = simulation::capacity_bytes(),
          .visible = count};
}

}  // namespace squall::backend

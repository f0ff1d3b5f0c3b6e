// Compiles the kernels' own source for the simulated device.
#include "simulated_threads.h"

namespace squall::simulation {

void run_now(const simt::Launch& launch) {
  ensure(launch.family >= 0 && launch.family < int{std::tuple_size_v<simt::Families>},
         "a launch has a family");
  simt::visit_family(launch.family, [&](auto family) { run_family(family, launch); });
}

}  // namespace squall::simulation

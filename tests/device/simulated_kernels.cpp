// Compiles the kernels' own source for the simulated device.
#include <vector>

#include "simulated_threads.h"

namespace squall::simulation {
namespace {

void spoil(simt::Product& job) { job.right.row_stride = 0; }
void spoil(simt::Sum& job) { job.rectifies = !job.rectifies; }
void spoil(const auto& /*job*/) {}

/// Runs the launch on a copy of its jobs, in which some do the wrong thing.
template <typename Shared, typename... Jobs>
void run_faulty(simt::Family<Shared, Jobs...> family, simt::Launch launch) {
  const std::byte* given = reveal(launch.jobs.data);
  std::vector jobs(given, given + launch.jobs.size);
  for (int64_t i = 0; i < launch.blocks.size; ++i) {
    const simt::Assignment own = launch.blocks[i];
    ((own.block == 0 && own.kind == family.template kind_of<Jobs>()
          ? spoil(reinterpret_cast<Jobs&>(jobs.at(own.offset)))
          : void()),
     ...);
  }
  launch.jobs.data = flip_mark(jobs.data());
  run_family(family, launch);
}

}  // namespace

void run_now(const simt::Launch& launch) {
  ensure(launch.family >= 0 && launch.family < int{std::tuple_size_v<simt::Families>},
         "a launch has a family");
  simt::visit_family(launch.family, [&](auto family) {
    is_faulty() ? run_faulty(family, launch) : run_family(family, launch);
  });
}

}  // namespace squall::simulation

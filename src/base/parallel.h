#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>

namespace squall {

constexpr int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

/// The cores that this process may run on.
int available_cores();

/// The number of threads that the calling thread's parallel loops use. It starts as one for each
/// core, and may be assigned to.
int& loop_threads();

/// Calls `body(begin, end)` for each run of `grain` indices in [0, count), on OpenMP's threads. The
/// runs do not depend on the number of threads. If some throw, one of the exceptions is rethrown.
template <typename Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  const int64_t runs = divide_up(count, grain);
  std::exception_ptr error;
#pragma omp parallel for schedule(dynamic) if (runs > 1) num_threads(loop_threads())
  for (int64_t run = 0; run < runs; ++run) {
    try {
      body(run * grain, std::min(count, (run + 1) * grain));
    } catch (...) {
#pragma omp critical(squall_parallel_error)
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace squall

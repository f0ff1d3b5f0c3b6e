#include "base/parallel.h"

#include <omp.h>

namespace squall {

int available_cores() { return omp_get_num_procs(); }

int& loop_threads() {
  thread_local int threads = available_cores();
  return threads;
}

}  // namespace squall

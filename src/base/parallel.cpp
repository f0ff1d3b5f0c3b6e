#include "base/parallel.h"

#include <omp.h>

namespace squall {

int available_cores() { return omp_get_num_procs(); }

void run_loops_serially() { omp_set_num_threads(1); }

}  // namespace squall

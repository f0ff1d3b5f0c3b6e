#include "engine/backends/table.h"

namespace backend = squall::backend;

const backend::Table squall_backend_table = {backend::open,     backend::run,  backend::launch,
                                             backend::record,   backend::mark, backend::new_ring_id,
                                             backend::join_ring};

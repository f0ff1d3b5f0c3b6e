// A backend's functions as one value, so that a library can hand them to the program that loads it.
#pragma once

#include "engine/device/backend.h"

namespace squall::backend {

struct Table {
  decltype(&backend::open) open;
  decltype(&backend::run) run;
  decltype(&backend::launch) launch;
  decltype(&backend::record) record;
  decltype(&backend::mark) mark;
  decltype(&backend::new_ring_id) new_ring_id;
  decltype(&backend::join_ring) join_ring;
};

}  // namespace squall::backend

/// The one symbol of such a library.
extern "C" __attribute__((visibility("default"))) const squall::backend::Table squall_backend_table;

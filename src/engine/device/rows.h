#pragma once

#include <vector>

#include "engine/kernels/rows.h"

namespace squall {

struct DeviceRows;

/// Rows of floats. They are on the device if `device` is set, and otherwise in `host`.
struct Rows {
  RowView host;
  std::shared_ptr<const DeviceRows> device;
};

std::vector<Rows> as_rows(std::vector<RowView> views);

/// Returns the rows in host memory, copying them there if they are on a device.
RowView on_host(Rows rows);
std::vector<RowView> on_host(std::vector<Rows> rows);

}  // namespace squall

#pragma once

#include <vector>

#include "engine/kernels/rows.h"

namespace squall {

struct DeviceRows;

/// Rows of floats: on the device if that is set, and otherwise on the host.
struct Rows {
  RowView host;
  std::shared_ptr<const DeviceRows> device;
};

std::vector<Rows> as_rows(std::vector<RowView> views);

/// Those on a device are copied.
RowView on_host(Rows rows);
std::vector<RowView> on_host(std::vector<Rows> rows);

}  // namespace squall

#pragma once

#include "engine/device/device.h"

namespace squall::fused {

/// Updates some made-up parameters and rows on the device and on the CPU, with a penalty, clipping
/// and weight decay. Gives the largest difference, as a share of the learning rate.
double find_update_error(const Device& device);

}  // namespace squall::fused

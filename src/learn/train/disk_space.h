#pragma once

#include "learn/model/loaded_model.h"

namespace squall {

/// Rejects a disk that is too small for the results, for the scratch files, or for this many
/// `checkpoints`. Each host checks its own.
void check_disk_space(const LoadedModel& model, int64_t checkpoints);

}  // namespace squall

#pragma once

#include "learn/model/loaded_model.h"

namespace squall {

/// Collective. Writes the lists of `recommend`, or the scores of `infer --pairs`. The caller must
/// have claimed the folder.
void write_answers(LoadedModel& model);

}  // namespace squall

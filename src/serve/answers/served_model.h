#pragma once

#include "learn/plan/plan.h"
#include "serve/protocol/answerer.h"

namespace squall {

/// Loads the plan's checkpoint and graph on the CPU, and computes all stored nodes. The plan's
/// `restore_model_path` must be the checkpoint's own folder. `files` is kept as long as the model,
/// for whatever holds those two in place.
std::shared_ptr<Answerer> load_served_model(Plan plan, std::shared_ptr<const void> files);

}  // namespace squall

#pragma once

#include "serve/answers/raw_inputs.h"
#include "serve/protocol/query.h"

namespace squall {

/// What /model gives.
Reply describe_served(const LoadedModel& model, const RawInputs& raw);

}  // namespace squall

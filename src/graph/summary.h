#pragma once

#include "formats/files/json.h"
#include "graph/manifest.h"

namespace squall {

/// What `squall info --json` prints.
Json summarise(const Manifest& manifest);

}  // namespace squall

#pragma once

#include "config/answer_config.h"
#include "formats/files/json.h"

namespace squall {

/// The JSON Schema of each body and response, by name, as OpenAPI's `components.schemas`.
Json body_schemas(const ServeConfig& limits);

}  // namespace squall

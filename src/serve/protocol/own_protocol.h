// The bodies of /predict, /embed, /score and /recommend. docs/serving.md gives their fields.
#pragma once

#include "config/answer_config.h"
#include "serve/protocol/query.h"

namespace squall {

/// Whatever the bytes, it returns or throws an InputError.
Query parse_query(Ask ask, std::string_view body, const ServeConfig& limits);

}  // namespace squall

#pragma once

#include "construct/description/json_fields.h"

namespace squall {

/// The gconstruct description that says what one in GSProcessing's schema says.
Json from_gsprocessing(const JsonFields& document);

}  // namespace squall

#pragma once

#include "construct/description/feature_spec.h"
#include "construct/spill/spool.h"

namespace squall {

/// Replaces each value by its rank within its column, mapped onto a bell curve. `rows` holds rows
/// of `width` doubles, and the result has the spec's type.
Spool rank_gauss(Workspace& workspace, const FeatureSpec& spec, const Spool& rows, int64_t width);

}  // namespace squall

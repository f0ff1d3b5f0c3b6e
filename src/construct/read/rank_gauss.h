#pragma once

#include "construct/description/feature_spec.h"
#include "construct/spill/spool.h"

namespace squall {

/// Replaces each of the rows of `width` doubles by its ranks, mapped to a bell curve and stored as
/// the spec's type.
Spool rank_gauss(Workspace& workspace, const FeatureSpec& spec, const Spool& rows, int64_t width);

}  // namespace squall

#pragma once

#include "construct/assemble/whole_graph.h"
#include "graph/manifest.h"

namespace squall {

/// Reads a stored graph back into input order. A damaged partition is rejected.
WholeGraph load_graph(Workspace& workspace, const Manifest& manifest);

}  // namespace squall

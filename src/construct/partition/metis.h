#pragma once

#include "construct/partition/level.h"

namespace squall {

/// The most memory that METIS has been seen to need for a graph of this size.
int64_t metis_bytes(int64_t nodes, int64_t arcs);
bool fits_metis_indices(int64_t nodes, int64_t arcs);

/// Loads the level into memory and has METIS divide it. Returns false, leaving `parts` alone, if
/// the level has no edges or too few nodes for METIS to divide.
bool divide_with_metis(const Level& level, int num_parts, int tries, Key key, Parts& parts);

}  // namespace squall

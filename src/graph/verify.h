// Both functions reject a damaged partition, naming its file.
#pragma once

#include "graph/partition.h"

namespace squall {

/// Checks all but the features against their checksums, and that every id, row and offset is in
/// range. After this, nothing that the partition holds can lead a reader outside it.
void verify_structure(const Manifest& manifest, const Partition& partition);

/// Checks every `shares`-th feature against its checksum, starting with number `share`.
void verify_features(const Schema& schema, const Partition& partition, int share = 0,
                     int shares = 1);

}  // namespace squall

// Both functions reject a damaged partition, naming its file.
#pragma once

#include "graph/partition.h"

namespace squall {

/// Checks every array but the features against its checksum, and checks that every id, row and
/// offset is in range. After this, nothing that the partition holds can lead a reader outside it.
void verify_structure(const Manifest& manifest, const Partition& partition);

/// Checks the feature columns against their checksums. The columns are dealt out into `shares`
/// shares, so that several ranks can divide the work, and this call checks the one numbered
/// `share`.
void verify_features(const Schema& schema, const Partition& partition, int share = 0,
                     int shares = 1);

}  // namespace squall

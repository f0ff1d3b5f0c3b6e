// What a checkpoint records of the features that its model reads, so that it is never given
// numbers that mean something else.
#pragma once

#include <filesystem>

#include "formats/files/json.h"
#include "graph/schema.h"

namespace squall {

/// Adds the feature to the fields `transforms` and `joins` of the `record`.
void record_feature(const ItemType& type, const ColumnInfo& feature, Json& record);

/// Rejects a feature that both records have, and that was made in different ways. The `stored` one
/// is from the `file`.
void check_features(const Json& stored, const Json& wanted, const std::filesystem::path& file);

}  // namespace squall

#pragma once

#include "formats/files/json.h"

namespace squall {

/// Rewrites the checkpoint.json of format 1 in the fields of format 2. The other files of the two
/// formats need no change. What format 1 did not record stays absent: the config, most of the spec,
/// the graph's nodes and the rows' raw ids. It throws a Json::exception if the file is damaged.
Json migrate_from_format_1(Json json);

}  // namespace squall

#pragma once

#include <string>

#include "cluster/comm/group.h"
#include "engine/sampling/items.h"

namespace squall {

/// Collective. Rejects two splits that share items. A split that the type lacks is empty, and one
/// name that is given for both says that they are meant to be the same.
void require_apart(const Graph& graph, Group& group, TypeIndex type, const std::string& first,
                   const std::string& second);

}  // namespace squall

#pragma once

#include <optional>

#include "engine/fetch/owned_rows.h"
#include "engine/sampling/edge_filter.h"
#include "learn/plan/plan.h"

namespace squall {

/// For LightGCN, the `LoadedModel::degrees`. Hidden edges do not count, and nor do relations on
/// which no task passes messages.
std::optional<OwnedRows> count_degrees(const Plan& plan, const Graph& graph,
                                       const HiddenEdges& hidden);

}  // namespace squall

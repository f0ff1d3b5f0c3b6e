// What a model was trained on, as a sample that its checkpoints keep. A graph that is built again
// draws its random splits again, and the sample tells whether the new ones are still held out.
#pragma once

#include <optional>

#include "formats/files/json.h"
#include "learn/plan/plan.h"

namespace squall {

/// Collective. Adds a sample of each task's training items to the list `earlier`, which may be
/// null.
Json sample_trained_items(const Plan& plan, const Graph& graph, Group& group,
                          const HiddenEdges& hidden, Json earlier);

/// Collective. If a split that the job scores holds items of the `trained` sample, it says which.
std::optional<std::string> find_trained_items(const Plan& plan, const Graph& graph, Group& group,
                                              const Json& trained);

/// Collective. Rejects a split in `hide_splits` that the weights were `trained` on.
void check_hidden_splits(const Plan& plan, const Graph& graph, Group& group, const Json& trained);

}  // namespace squall

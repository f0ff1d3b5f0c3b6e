#pragma once

#include "engine/fetch/feature_cache.h"
#include "engine/sampling/sampler.h"

namespace squall {

/// Rewrites the sample's first block so that fewer rows cross the network. Where that saves rows,
/// the sources that a segment has on one other rank are replaced by a bag, whose sum that rank
/// sends as one row, and they leave the sample's inputs. This is valid only if the first layer uses
/// its inputs through their means alone. `holders` has an entry for each node type.
void bag_remote_sources(const Graph& graph, std::span<const Holder> holders,
                        const FeatureCache& cache, Sample& sample);

}  // namespace squall

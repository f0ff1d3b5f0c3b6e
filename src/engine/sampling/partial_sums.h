#pragma once

#include "engine/sampling/sampler.h"
#include "engine/fetch/feature_cache.h"

namespace squall {

/// For a first layer that only takes means of its inputs. Where that saves rows, the sources that a
/// segment has on one other rank become one bag, and leave the sample's inputs. `holders` are by
/// type.
void bag_remote_sources(const Graph& graph, std::span<const Holder> holders,
                        const FeatureCache& cache, Sample& sample);

}  // namespace squall

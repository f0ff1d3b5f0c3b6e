#pragma once

#include "engine/sampling/sampler.h"

namespace squall {

/// For each of the host's nodes of a type, a number that grows with how often samples with these
/// fanouts read it. None is negative. It depends on nothing but the host's edges.
Buffer<float> estimate_heat(const Graph& graph, const Fanouts& fanouts, int type);

}  // namespace squall

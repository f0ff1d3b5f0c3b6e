// Compares queries with every candidate, and stores no score.
//
// A score is added up in the order of its columns, wherever in a tile its pair falls. So it is the
// same on any layout and any number of threads, and equal rows tie exactly.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/kernels/pairing.h"
#include "engine/kernels/rows.h"

namespace squall {

struct Scan {
  Pairing pairing;
  const Matrix& queries;
  const Matrix& candidates;
};

/// The very score that a scan gives this pair.
float ordered_score(Pairing pairing, const float* query, const float* candidate, int64_t width);

/// For each query: how many candidates are better than its truth, and then how many are equal. A
/// NaN counts as better.
std::vector<int64_t> count_better(const Scan& scan, std::span<const float> truths);

using ReachVisit = std::function<void(int64_t query, int64_t candidate, float score)>;
/// Calls `visit` for each pair whose score reaches its query's floor, which `visit` may raise. One
/// query's calls do not overlap, but those of different queries may.
void find_reaching(const Scan& scan, std::span<const float> floors, const ReachVisit& visit);

}  // namespace squall

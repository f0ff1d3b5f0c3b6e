// Greedy descent on the sum, over partitions and kinds of load, of the squared distance from the
// allowed band. Each pass visits the nodes in a keyed order and accepts a move that lowers the sum,
// if it loses no more than some share of the node's edges to the cut. That share grows by the pass.
#include "construct/balance.h"

#include <algorithm>
#include <cmath>

namespace squall {
namespace {

constexpr double kTolerance = 0.03;
// Aiming inside the band lets one kind of load give a little while another is mended.
constexpr double kAim = 0.02;
constexpr std::array kLossByPass = {0.0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.0, 1.0, 1.0, 1.0};

class PartLoads {
 public:
  PartLoads(std::span<const int32_t> parts, int num_parts, std::span<const Load> loads)
      : loads_(num_parts), total_(total_load(loads)) {
    for (size_t node = 0; node < loads.size(); ++node) add(parts[node], loads[node], 1);
  }

  void add(int part, const Load& load, int sign) {
    for (int kind = 0; kind < kLoadKinds; ++kind) loads_[part][kind] += sign * load[kind];
  }

  double change_if_added(int part, const Load& load, int sign) const {
    double change = 0;
    for (int kind = 0; kind < kLoadKinds; ++kind) {
      const double before = excess(loads_[part][kind], kind, kAim);
      const double after = excess(loads_[part][kind] + sign * load[kind], kind, kAim);
      change += after * after - before * before;
    }
    return change;
  }

  bool balanced() const {
    for (const Load& load : loads_) {
      for (int kind = 0; kind < kLoadKinds; ++kind) {
        if (excess(load[kind], kind, kTolerance) > 0) return false;
      }
    }
    return true;
  }

 private:
  double excess(int64_t load, int kind, double band) const {
    if (total_[kind] == 0) return 0;
    const double mean = static_cast<double>(total_[kind]) / static_cast<double>(loads_.size());
    return std::max(0.0, std::abs(static_cast<double>(load) / mean - 1) - band);
  }

  std::vector<Load> loads_;
  Load total_;
};

/// Fills `ties` with the node's edges to each partition, and returns their sum.
double count_ties(const Adjacency* adjacency, std::span<const int32_t> parts, int64_t node,
                  std::vector<double>& ties) {
  std::ranges::fill(ties, 0);
  if (adjacency == nullptr) return 0;
  double degree = 0;
  for (int32_t at = adjacency->offsets[node]; at < adjacency->offsets[node + 1]; ++at) {
    ties[parts[adjacency->neighbours[at]]] += adjacency->weights[at];
    degree += adjacency->weights[at];
  }
  return degree;
}

}  // namespace

void balance(std::span<int32_t> parts, int num_parts, std::span<const Load> loads,
             const Adjacency* adjacency, Key key) {
  PartLoads held(parts, num_parts, loads);
  const Permutation order(key, std::ssize(parts));
  std::vector<double> ties(num_parts);
  for (const double loss_allowed : kLossByPass) {
    if (held.balanced()) return;
    for (int64_t i = 0; i < std::ssize(parts); ++i) {
      const int64_t node = order(i);
      const int from = parts[node];
      const double degree = count_ties(adjacency, parts, node, ties);
      const double leaving = held.change_if_added(from, loads[node], -1);
      int best = from;
      std::pair best_merit(ties[from] - loss_allowed * degree, 0.0);
      for (int to = 0; to < num_parts; ++to) {
        const std::pair merit(ties[to], -leaving - held.change_if_added(to, loads[node], 1));
        if (to == from || merit.second < 1e-15 || merit <= best_merit) continue;
        best = to;
        best_merit = merit;
      }
      if (best == from) continue;
      held.add(from, loads[node], -1);
      held.add(best, loads[node], 1);
      parts[node] = best;
      if (held.balanced()) return;
    }
  }
}

}  // namespace squall

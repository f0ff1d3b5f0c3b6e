#pragma once

#include "base/mapping.h"
#include "store/features.h"
#include "store/id_index.h"

namespace squall {

/// How often the ranks of a host have asked for each node of another host.
class Visits {
 public:
  explicit Visits(int types) : nodes_(types), counts_(types) {}

  /// Collective. Counts those of each rank's `nodes` that are remote and have features.
  void add(const Graph& graph, Group& group, const FeatureColumns& columns, const NodeSet& nodes);

  /// Of the features that all the visits would have fetched.
  int64_t bytes() const { return bytes_; }

  /// The most visited nodes whose features fit in `bytes`.
  NodeSet hottest(const Schema& schema, const FeatureColumns& columns, int64_t bytes) const;

 private:
  std::vector<NodeIndex> nodes_;
  std::vector<Buffer<int32_t>> counts_;
  int64_t bytes_ = 0;
};

/// Copies of other hosts' features, made once and shared by the ranks of a host. Safe to read from
/// any thread.
class FeatureCache {
 public:
  /// Holds nothing.
  FeatureCache() = default;
  /// Collective. Holds the most visited nodes that fit in `bytes` on each host.
  FeatureCache(const Graph& graph, Group& group, const FeatureColumns& columns,
               const Visits& visits, int64_t bytes);

  /// Null if the node is not held.
  const float* find(int type, GlobalId node) const {
    const auto place = indices_.empty() ? std::nullopt : indices_[type].find(node);
    return place ? rows_[type].row(*place) : nullptr;
  }

  int64_t bytes() const { return bytes_; }

  /// Collective. As `fetch_features`, but held nodes stay at home.
  std::vector<RowView> fetch(const Graph& graph, Group& group, const FeatureColumns& columns,
                             const NodeSet& nodes, std::span<const Bags> bags) const;

 private:
  Mapping memory_;
  int64_t bytes_ = 0;
  /// By type.
  std::vector<NodeIndex> indices_;
  std::vector<Matrix> rows_;
};

/// Of the features that other hosts hold, as floats.
int64_t remote_feature_bytes(const Graph& graph, const FeatureColumns& columns);

}  // namespace squall

#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "learn/plan/plan.h"

namespace squall {

/// A relation's name, and the original ids of the source and the destination.
using NamedEdge = std::tuple<std::string, int64_t, int64_t>;

/// A small graph, built from real files in a folder of its own. It has repeated edges, a hub, and
/// edges whose opposites are in the tables too. Raw ids equal original ids.
class TestGraph {
 public:
  /// The homogeneous graph has only `user,follows,user`. The other also has `user,buys,item`, and
  /// its reverse `item,sold_to,user` as a table in another order.
  TestGraph(bool homogeneous, int parts);
  ~TestGraph();
  TestGraph(const TestGraph&) = delete;
  TestGraph& operator=(const TestGraph&) = delete;

  /// Link prediction on every relation.
  JobConfig link_config() const;

  /// The edges with the same two nodes in the opposite direction that count as `edge` reversed.
  std::set<NamedEdge> reverses_of(const NamedEdge& edge) const;

  /// As the split files list them.
  std::set<NamedEdge> training, held_out;

 private:
  std::string write_relation(const std::string& relation, int64_t dests, bool with_reverse_table);

  bool homogeneous_;
  std::filesystem::path folder_;
};

}  // namespace squall

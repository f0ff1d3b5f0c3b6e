// Which edges may carry messages. Edges are matched by their two ends, so a repeated edge or a
// reverse relation in another order cannot bring a hidden one back.
#pragma once

#include <compare>
#include <span>
#include <vector>

#include "cluster/comm/group.h"
#include "graph/graph.h"

namespace squall {

struct EdgeEnds {
  GlobalId dest;
  GlobalId source;

  EdgeEnds reversed() const { return {source, dest}; }
  auto operator<=>(const EdgeEnds&) const = default;
};

/// A relation that holds another's edges, as they are or reversed.
struct Twin {
  int relation;
  bool reversed;
  bool operator==(const Twin&) const = default;
};

/// By relation. Each is its own twin.
using Twins = std::vector<std::vector<Twin>>;

/// Follows `reverse_pairs` as far as they lead: the reverse of a reverse holds the same edges
/// again.
Twins find_twins(int relations, std::span<const std::pair<int, int>> reverse_pairs);
/// The same, with the pairs that construction made too.
Twins find_twins(const Schema& schema, std::vector<std::pair<int, int>> reverse_pairs);

/// The edges of this host that link prediction never shows its model. In a relation with training
/// edges, those are the input's other edges. Validation and test edges are hidden in any relation,
/// and so is every edge that repeats or reverses one.
class HiddenEdges {
 public:
  /// Hides nothing.
  HiddenEdges() = default;

  /// Collective. Each of `splits` names those for training, validation and test.
  HiddenEdges(const Graph& graph, Group& group, const Twins& twins,
              std::span<const std::vector<std::string>> splits);

  /// One flag for each of the partition's edges, or null if the relation hides none.
  const std::vector<bool>* flags(int partition, int relation) const {
    return flags_.empty() || flags_[partition][relation].empty() ? nullptr
                                                                 : &flags_[partition][relation];
  }

  bool hides(int relation, Graph::Place edge) const {
    const std::vector<bool>* hidden = flags(edge.partition, relation);
    return hidden != nullptr && (*hidden)[edge.row];
  }

 private:
  std::vector<bool>& flags_to_set(const Graph& graph, int partition, int relation);
  void hide_untrained(const Graph& graph, int relation,
                      std::span<const std::vector<std::string>> splits);
  void hide_split(const Graph& graph, Group& group, int relation, std::string_view split,
                  std::span<const Twin> twins);
  void hide_pairs(const Graph& graph, int relation, std::vector<EdgeEnds>& pairs);

  /// By partition and relation.
  std::vector<std::vector<std::vector<bool>>> flags_;
};

/// A batch's own edges and their reverses.
class ExcludedEdges {
 public:
  ExcludedEdges() = default;

  /// `targets` are by relation.
  ExcludedEdges(const std::vector<std::vector<EdgeEnds>>& targets, const Twins& twins);

  /// Those that enter `dest`, sorted.
  std::span<const EdgeEnds> into(int relation, GlobalId dest) const;

 private:
  std::vector<std::vector<EdgeEnds>> pairs_;
};

EdgeEnds ends_of(const Graph& graph, int relation, Graph::Place edge);

}  // namespace squall

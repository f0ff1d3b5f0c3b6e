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

/// A twin of a relation R is a relation that holds the same edges as R, either the same way round
/// or reversed. For example, "paper,writes-rev,author" is a reversed twin of "author,writes,paper".
/// An edge that is hidden in R must be hidden in all of R's twins, or the model could see it there.
struct Twin {
  int relation;
  /// Whether the twin has each edge's source and destination swapped.
  bool reversed;
  bool operator==(const Twin&) const = default;
};

/// The twins of each relation, indexed by relation. Every relation is listed as its own twin.
using Twins = std::vector<std::vector<Twin>>;

/// Finds the twins from pairs of relations that reverse each other. The pairs are followed as far
/// as they lead, since the reverse of a reverse holds the same edges again.
Twins find_twins(int relations, std::span<const std::pair<int, int>> reverse_pairs);
/// Finds the twins from `reverse_pairs` together with the reverses that the schema records.
Twins find_twins(const Schema& schema, std::vector<std::pair<int, int>> reverse_pairs);

/// The edges of this host that link prediction never shows its model. In a relation that has
/// training edges, every other edge of the input is hidden. Validation and test edges are hidden in
/// any relation, and so is every edge that repeats or reverses one of them.
class HiddenEdges {
 public:
  /// Hides nothing.
  HiddenEdges() = default;

  /// Collective. Each entry of `splits` names three splits: for training, validation and test.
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

  /// Indexed by partition, relation and edge. A flag is set for a hidden edge.
  std::vector<std::vector<std::vector<bool>>> flags_;
};

/// The edges that sampling must leave out of one batch: the batch's target edges, and their copies
/// in twin relations.
class ExcludedEdges {
 public:
  ExcludedEdges() = default;

  /// `targets` lists the batch's edges for each relation.
  ExcludedEdges(const std::vector<std::vector<EdgeEnds>>& targets, const Twins& twins);

  /// Returns the excluded edges that enter `dest`, sorted by source.
  std::span<const EdgeEnds> into(int relation, GlobalId dest) const;

 private:
  std::vector<std::vector<EdgeEnds>> pairs_;
};

EdgeEnds ends_of(const Graph& graph, int relation, Graph::Place edge);

}  // namespace squall

// Which edges may carry messages, and which may be trained on.
#pragma once

#include <span>
#include <vector>

#include "engine/sampling/twins.h"

namespace squall {

/// What a job must keep from its model.
struct Hiding {
  /// Those that the schema records or the user has named.
  Twins twins;
  std::vector<HeldOut> held_out;
  /// By relation: whether its edges' features are part of their messages.
  std::vector<bool> shows_features;
  /// Whether to look for further twins among the edges.
  bool discovers = true;
};

/// For link prediction: every relation that has one of these three splits.
std::vector<HeldOut> held_out_links(const Schema& schema, const std::vector<std::string>& splits);

/// The edges of this host that the model is never shown.
///
/// Link prediction hides validation and test edges and, in a relation that has training edges,
/// those in no split. A task on labels hides its validation and test edges only if their features
/// would pass in messages, if the tables list each edge in both directions, or if a twin has a task
/// on labels too. An edge's copies in its twins are hidden with it. Another edge between the same
/// two nodes is no copy: a purchase is not hidden because it is repeated later.
class HiddenEdges {
 public:
  /// Hides nothing, and knows no twins.
  HiddenEdges() = default;

  /// Collective.
  HiddenEdges(const Graph& graph, Group& group, const Hiding& hiding);

  /// Includes those that were discovered.
  const Twins& twins() const { return twins_; }

  /// One flag for each of the partition's edges, or null if the relation hides none.
  const std::vector<bool>* flags(int partition, int relation) const {
    return hidden_.empty() || hidden_[partition][relation].empty() ? nullptr
                                                                   : &hidden_[partition][relation];
  }

  bool hides(int relation, Graph::Place edge) const { return has(hidden_, relation, edge); }

  /// Whether it is hidden as a validation or test edge, or as a copy of one.
  bool holds_out(int relation, Graph::Place edge) const { return has(held_out_, relation, edge); }
  /// The same on every rank.
  bool holds_out_any(int relation) const { return !holding_.empty() && holding_[relation]; }

  /// Indexed by partition, relation and edge. A relation's list is empty if no flag is set.
  using Flags = std::vector<std::vector<std::vector<bool>>>;

  static bool has(const Flags& flags, int relation, Graph::Place edge) {
    return !flags.empty() && !flags[edge.partition][relation].empty() &&
           flags[edge.partition][relation][edge.row];
  }

 private:
  void flag_held_out(const Graph& graph, Group& group, const Hiding& hiding,
                     std::span<const TwinPair> discovered);
  /// Those that are held out or in no split, and the copies that construction added.
  void flag_hidden(const Graph& graph, Group& group, const Hiding& hiding);

  Twins twins_;
  Flags hidden_, held_out_;
  std::vector<bool> holding_;
};

/// The edges that sampling must leave out of one batch: the batch's target edges, and their copies
/// in twin relations. They are matched by their two ends.
class ExcludedEdges {
 public:
  ExcludedEdges() = default;

  /// `targets` lists the batch's edges for each relation.
  ExcludedEdges(const std::vector<std::vector<EdgeEnds>>& targets, const Twins& twins);

  /// Returns the excluded edges that enter `dest`, sorted by source.
  std::span<const EdgeEnds> into(int relation, GlobalId dest) const;
  /// All of a relation's, sorted by destination and then by source.
  std::span<const EdgeEnds> of(int relation) const {
    return pairs_.empty() ? std::span<const EdgeEnds>() : pairs_[relation];
  }

 private:
  std::vector<std::vector<EdgeEnds>> pairs_;
};

}  // namespace squall

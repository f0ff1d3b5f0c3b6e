#pragma once

#include "squall/graph.h"

namespace squall::api {

/// A row of floats for each node of a type, held by the node's owner. Copies share the rows.
class [[gnu::visibility("default")]] Rows {
 public:
  /// They start as those of `squall train` do with this seed.
  static Rows learnable(const Graph& graph, const std::string& type, int64_t width, int64_t seed);
  /// Zeros, which the kernel may move to a nameless file in `folder`.
  static Rows scratch(const Graph& graph, const std::string& type, int64_t width,
                      const std::filesystem::path& folder);

  /// This rank's, in the order of `Graph::nodes`. Not a copy.
  Floats own() const;

  /// Collective. Nodes may repeat.
  Floats read(Nodes nodes) const;

  /// Collective. One step of Adam on each node that any rank names, with the mean over the ranks of
  /// its summed gradients.
  void update(Nodes nodes, const Values<const float>& gradients, double rate) const;

  struct State;
  std::shared_ptr<State> state;
};

/// Collective. Stores the rows with their Adam state, and rank 0's `bytes`. The folder appears, or
/// replaces an earlier checkpoint, only once it is whole.
[[gnu::visibility("default")]] void save_checkpoint(const Graph& graph,
                                                    const std::filesystem::path& folder,
                                                    const std::map<std::string, Rows>& rows,
                                                    std::string_view bytes);

/// Collective, on any number of ranks and any partitioning of the same tables. Gives the bytes.
[[gnu::visibility("default")]] std::string load_checkpoint(const Graph& graph,
                                                           const std::filesystem::path& folder,
                                                           const std::map<std::string, Rows>& rows);

}  // namespace squall::api

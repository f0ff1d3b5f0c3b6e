#pragma once

#include "serve/answers/overlay_sampler.h"
#include "serve/answers/stored_states.h"

namespace squall {

/// Embeddings in the graph that an overlay stands for.
class OverlayEmbedder {
 public:
  /// All must outlive it.
  OverlayEmbedder(LoadedModel& model, const StoredStates& stored, const Overlay& overlay,
                  const View& view);

  /// A row for each of the nodes, which may repeat.
  RowView embed_each(int type, std::span<const GlobalId> nodes);
  /// The same for some sources and some destinations of a relation.
  struct EndRows {
    RowView sources, dests;
  };
  EndRows embed_ends(const Relation& relation, std::span<const GlobalId> sources,
                     std::span<const GlobalId> dests);

  /// The nodes of a type whose embeddings may not be the stored ones, sorted. The new come last.
  Buffer<GlobalId> changed(int type) const;

 private:
  /// In these, the nodes of a type are distinct.
  std::vector<RowView> embed(const NodeSet& nodes);
  std::vector<RowView> states_after(int stages, const NodeSet& nodes);
  std::vector<RowView> compute(int stages, const NodeSet& nodes);
  std::vector<RowView> compute_touched(const OwnedRows& table, int stages, const NodeSet& nodes);
  EncoderInputs inputs_of(const NodeSet& nodes) const;
  std::vector<RowView> degrees_of(const NodeSet& nodes) const;

  LoadedModel& model_;
  const StoredStates& stored_;
  const Overlay& overlay_;
  const View& view_;
  OverlaySampler sampler_;
};

}  // namespace squall

#pragma once

#include "learn/model/loaded_model.h"
#include "serve/answers/overlay.h"

namespace squall {

/// Draws what `sample_blocks` would draw outside training, in the graph that the overlay stands
/// for.
class OverlaySampler {
 public:
  /// Both must outlive it. It refuses to draw more than `most_edges` in all.
  OverlaySampler(const LoadedModel& model, const Overlay& overlay, int64_t most_edges)
      : model_(model), overlay_(overlay), most_edges_(most_edges) {}

  /// One block. The destinations of a type must be distinct.
  Sample draw(const Fanouts& fanouts, int stage, const NodeSet& dests);

 private:
  struct Drawn;
  void spend(int64_t edges);
  Drawn draw_relation(int relation, int64_t fanout, Key key, std::span<const GlobalId> dests,
                      std::span<const OriginalId> originals);

  const LoadedModel& model_;
  const Overlay& overlay_;
  int64_t most_edges_, spent_ = 0;
};

}  // namespace squall

// Decoders and losses. Each adds its gradient to the tape, and gives its examples' losses, which
// are already scaled.
#pragma once

#include "engine/sampling/targets.h"
#include "learn/fused/pass.h"

namespace squall::fused {

/// The types at the known end of some links and at the other, and which end that is.
struct LinkSide {
  int anchor_type, candidate_type;
  bool replace_source;

  bool operator==(const LinkSide&) const = default;
};

/// What is the same for all the targets of a task.
struct TargetForm {
  DecoderSpec decoder;
  /// These two are for labels, as in `Examples`.
  int source_type = 0, dest_type = 0;
  /// For links: every side that a batch can have.
  std::vector<LinkSide> sides;
  std::function<const Targets&()> targets;

  /// Holds what a summed loss is multiplied by.
  Region feed_scale(Feeds& feeds) const {
    return feeds.value([weight = decoder.loss.weight, get = targets] {
      return static_cast<float>(get().divisor > 0 ? weight / get().divisor : 0);
    });
  }
};

Value label_losses(const Pass& pass, const TargetForm& form, const std::vector<Value>& embeddings);
std::vector<Value> link_losses(const Pass& pass, const TargetForm& form,
                               std::vector<Value> embeddings);

}  // namespace squall::fused

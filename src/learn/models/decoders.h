// From embeddings, which are listed by node type, to scores and losses.
#pragma once

#include <span>
#include <vector>

#include "engine/kernels/pairing.h"
#include "engine/kernels/rows.h"
#include "engine/sampling/targets.h"
#include "learn/models/model.h"

namespace squall {

/// One rank's share of a batch's loss. The decoder's gradient has been added to the model's.
struct Loss {
  double value;
  /// Of the embeddings.
  std::vector<RowView> gradients;
};

/// The examples' summed loss, over `divisor`.
Loss label_loss(Model& model, const DecoderSpec& decoder, const std::vector<RowView>& embeddings,
                const Examples& examples, double divisor, Key dropout);

/// What an example adds to the divisor of its batch's loss.
double loss_share(const DecoderSpec& decoder, const float* label);

/// Probabilities, or the values of a regression. One probability alone is that of class 1.
Matrix predict(Model& model, const DecoderSpec& decoder, const std::vector<RowView>& embeddings,
               const Examples& examples);

/// The links' summed loss, over `divisor`.
Loss link_loss(Model& model, const DecoderSpec& decoder, const std::vector<RowView>& embeddings,
               std::span<const Links> links, double divisor);

/// What an edge with this many negatives adds to the divisor.
double loss_share(const DecoderSpec& decoder, int64_t negatives);

/// A score for each candidate.
Matrix link_scores(Model& model, const DecoderSpec& decoder, const std::vector<RowView>& embeddings,
                   const Links& links);

/// For each anchor, the vector whose `pairing_of` with a candidate is their score, less the margin.
Matrix link_queries(Model& model, const DecoderSpec& decoder, const RowView& anchors, int relation,
                    bool replace_source);
Pairing pairing_of(const DecoderSpec& decoder);

}  // namespace squall

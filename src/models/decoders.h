// From embeddings, which are listed by node type, to scores and losses.
#pragma once

#include <span>
#include <vector>

#include "kernels/rows.h"
#include "models/model.h"
#include "sampling/links.h"

namespace squall {

/// One rank's share of a batch's mean loss. The decoder's gradient has been added to the model's.
struct Loss {
  double value;
  /// Of the embeddings.
  std::vector<Matrix> gradients;
};

/// Cross entropy, with a label for each node of `type`. `count` is the size of the whole batch.
Loss class_loss(Model& model, const std::vector<RowView>& embeddings, int type,
                std::span<const LocalId> labels, int64_t count);

Matrix class_probabilities(Model& model, const RowView& embeddings);

int64_t likeliest_class(const Matrix& probabilities, int64_t row);

/// Binary cross entropy over edges and negatives alike. `count` is the whole batch's edges.
Loss link_loss(Model& model, const std::vector<RowView>& embeddings, std::span<const Links> links,
               int64_t count);

/// For each of the `links`, a score for each candidate.
std::vector<Matrix> link_scores(Model& model, const std::vector<RowView>& embeddings,
                                std::span<const Links> links);

}  // namespace squall

#pragma once

#include <ATen/core/Tensor.h>

#include "engine/kernels/pairing.h"
#include "engine/kernels/rows.h"
#include "engine/program/routine.h"

namespace squall::fused {

/// Compares queries' true answers with candidates that stay on a device.
class Ranking {
 public:
  Ranking(const Device& device, Pairing pairing, const Matrix& candidates);

  struct Question {
    const Matrix& queries;
    const RowView& truths;
    /// Pairs of a query and a candidate, whose scores are wanted too.
    std::span<const int32_t> paired_queries, paired_candidates;
  };

  struct Answer {
    /// For each query: how many candidates are better than its truth, and then how many are equal.
    std::vector<int32_t> counts;
    std::vector<float> truths, pairs;
  };

  Answer run(const Question& question);

 private:
  void build(Tape& tape, Feeds& feeds);

  simt::Scorer scorer_;
  at::Tensor candidates_;
  const Question* question_ = nullptr;
  Routine routine_;
  Region counts_, truths_, pairs_;
};

}  // namespace squall::fused

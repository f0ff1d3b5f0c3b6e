#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include "engine/kernels/pairing.h"
#include "engine/kernels/rows.h"
#include "engine/program/routine.h"

namespace squall::fused {

/// Compares queries with candidates that stay on a device.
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

  /// The most pairs that one search can give.
  static constexpr int64_t kRoom = 1 << 20;
  struct Search {
    const Matrix& queries;
    std::span<const float> floors;
    /// Of the candidates. The pairs must be fewer than 2^31.
    int64_t begin, end;
  };
  /// The pairs whose score reaches their query's floor, in any order, unless they are too many.
  std::optional<std::vector<simt::Reached>> find_reaching(const Search& search);

 private:
  void build(Tape& tape, Feeds& feeds);
  void build_search(Tape& tape, Feeds& feeds);
  Value candidates_in(Program& program) const;
  int64_t stripes() const;

  simt::Scorer scorer_;
  at::Tensor candidates_;
  const Question* question_ = nullptr;
  Routine routine_;
  Region counts_, truths_, pairs_;
  const Search* search_ = nullptr;
  Routine searching_;
  Region found_count_, found_, found_scores_;
};

}  // namespace squall::fused

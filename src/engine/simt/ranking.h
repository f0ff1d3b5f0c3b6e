// Ranks true answers among all candidates, or finds the best of them, without storing every score.
//
// A block takes a tile of queries, and meets tile after tile of candidates in shared memory. Every
// score is added up in the order of its columns, whichever job makes it. So a candidate that equals
// the true answer ties with it exactly.
#pragma once

#include <cmath>

#include "engine/kernels/pairing.h"
#include "engine/simt/threads.h"

namespace squall::simt {

/// The scores of `Pairing`, two columns at a time.
struct Scorer {
  Pairing pairing;
  int32_t width;

  /// The columns in the order in which they are added, followed by zeros.
  SQUALL_DEVICE float read(const Strided& rows, int64_t row, int32_t k) const {
    if (k >= width) return 0;
    return rows(row, pairing == Pairing::kComplex ? k % 2 * (width / 2) + k / 2 : k);
  }

  template <Pairing kPairing>
  SQUALL_DEVICE static float add(float sum, float a, float next_a, float b, float next_b) {
    const float gap = a - b, next_gap = next_a - next_b;
    if (kPairing == Pairing::kDot) return fmaf(next_a, next_b, fmaf(a, b, sum));
    if (kPairing == Pairing::kManhattan) return sum + fabsf(gap) + fabsf(next_gap);
    if (kPairing == Pairing::kEuclidean) return fmaf(next_gap, next_gap, fmaf(gap, gap, sum));
    return sum + sqrtf(fmaf(next_gap, next_gap, gap * gap));
  }

  SQUALL_DEVICE float finish(float sum) const {
    if (pairing == Pairing::kDot) return sum;
    return pairing == Pairing::kEuclidean ? -sqrtf(sum) : -sum;
  }

  /// Calls `visit` with the pairing as a constant.
  template <typename Visit>
  SQUALL_DEVICE void dispatch(const Visit& visit) const {
    if (pairing == Pairing::kDot) {
      visit.template operator()<Pairing::kDot>();
    } else if (pairing == Pairing::kManhattan) {
      visit.template operator()<Pairing::kManhattan>();
    } else if (pairing == Pairing::kEuclidean) {
      visit.template operator()<Pairing::kEuclidean>();
    } else {
      visit.template operator()<Pairing::kComplex>();
    }
  }
};

/// Score i is that of query `query_of[i]` and row `row_of[i]`, or of query i and row i.
struct ScorePairs {
  Scorer scorer;
  Strided queries, rows;
  ConstInts query_of, row_of;
  Count count;
  Floats out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *count, [&](int64_t i) {
      const int64_t query = query_of ? query_of[i] : i, row = row_of ? row_of[i] : i;
      float sum = 0;
      scorer.dispatch([&]<Pairing kPairing>() {
        for (int32_t k = 0; k < scorer.width; k += 2) {
          sum = Scorer::add<kPairing>(sum, scorer.read(queries, query, k),
                                      scorer.read(queries, query, k + 1), scorer.read(rows, row, k),
                                      scorer.read(rows, row, k + 1));
        }
      });
      out[i] = scorer.finish(sum);
    });
  }
};

inline constexpr int kRankedRows = 64, kRankedDepth = 16;
inline constexpr int kRankedPatch = 4, kRankedAcross = kRankedRows / kRankedPatch;

struct alignas(16) RankingSlabs {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  float queries[kRankedDepth][kRankedRows + 4], candidates[kRankedDepth][kRankedRows + 4];
};

/// Scores a tile of queries and one of candidates. Each thread gets a patch of the scores.
struct RankingTiles {
  Scorer scorer;
  Strided queries, candidates;
  int32_t candidate_count;

  struct Patch {
    float sums[kRankedPatch][kRankedPatch];  // NOLINT(modernize-avoid-c-arrays)
  };

  SQUALL_DEVICE Patch score(Thread thread, RankingSlabs& slabs, int32_t first_query, int32_t height,
                            int64_t first_candidate) const {
    const int row = thread.index / kRankedAcross * kRankedPatch,
              column = thread.index % kRankedAcross * kRankedPatch;
    Patch patch{};
    for (int32_t at = 0; at < scorer.width; at += kRankedDepth) {
      for (int line = thread.index / kRankedDepth; line < kRankedRows;
           line += kBlockThreads / kRankedDepth) {
        const int k = thread.index % kRankedDepth;
        slabs.queries[k][line] =
            first_query + line < height ? scorer.read(queries, first_query + line, at + k) : 0;
        slabs.candidates[k][line] = first_candidate + line < candidate_count
                                        ? scorer.read(candidates, first_candidate + line, at + k)
                                        : 0;
      }
      sync_block();
      scorer.dispatch([&]<Pairing kPairing>() {
        for (int k = 0; k < kRankedDepth && at + k < scorer.width; k += 2) {
          SQUALL_UNROLL
          for (int i = 0; i < kRankedPatch; ++i) {
            SQUALL_UNROLL
            for (int j = 0; j < kRankedPatch; ++j) {
              patch.sums[i][j] = Scorer::add<kPairing>(
                  patch.sums[i][j], slabs.queries[k][row + i], slabs.queries[k + 1][row + i],
                  slabs.candidates[k][column + j], slabs.candidates[k + 1][column + j]);
            }
          }
        }
      });
      sync_block();
    }
    return patch;
  }
};

/// Adds to `counts`, for each query, how many candidates are better than its truth, and then how
/// many are equal. A NaN counts as better. The candidates are dealt out to `stripes` blocks.
struct CountBetter {
  RankingTiles tiles;
  ConstFloats truths;
  Count query_count;
  int32_t stripes;
  Ints counts;

  SQUALL_DEVICE void operator()(Thread thread, RankingSlabs& slabs) const {
    const int32_t height = *query_count;
    for (int32_t turn = thread.block; turn / stripes * kRankedRows < height;
         turn += thread.blocks) {
      const int32_t first_query = turn / stripes * kRankedRows,
                    own_query = first_query + thread.index / kRankedAcross * kRankedPatch,
                    own_candidate = thread.index % kRankedAcross * kRankedPatch;
      // NOLINTNEXTLINE(modernize-avoid-c-arrays)
      int32_t better[kRankedPatch] = {}, equal[kRankedPatch] = {};
      for (int64_t first = int64_t{turn % stripes} * kRankedRows; first < tiles.candidate_count;
           first += int64_t{stripes} * kRankedRows) {
        const RankingTiles::Patch patch = tiles.score(thread, slabs, first_query, height, first);
        SQUALL_UNROLL
        for (int i = 0; i < kRankedPatch; ++i) {
          SQUALL_UNROLL
          for (int j = 0; j < kRankedPatch; ++j) {
            if (own_query + i >= height || first + own_candidate + j >= tiles.candidate_count)
              continue;
            const float score = tiles.scorer.finish(patch.sums[i][j]),
                        truth = truths[own_query + i];
            better[i] += int{!(score <= truth)};
            equal[i] += int{score == truth};
          }
        }
      }
      SQUALL_UNROLL
      for (int i = 0; i < kRankedPatch; ++i) {
        if (better[i] > 0) atomic_add(counts[2 * int64_t{own_query + i}], better[i]);
        if (equal[i] > 0) atomic_add(counts[2 * int64_t{own_query + i} + 1], equal[i]);
      }
    }
  }
};

/// A pair whose score reaches its query's floor.
struct Reached {
  int32_t query, candidate;
  float score;
};

/// Lists such pairs among the candidates [range[0], range[1]), in any order. `count` counts them
/// all, though `found` has room for only the first `room`, at two numbers each.
struct CollectReaching {
  RankingTiles tiles;
  ConstFloats floors;
  Count query_count;
  ConstInts range;
  int32_t stripes, room;
  Ints count, found;
  Floats scores;

  SQUALL_DEVICE void operator()(Thread thread, RankingSlabs& slabs) const {
    const int32_t height = *query_count, end = range[1];
    for (int32_t turn = thread.block; turn / stripes * kRankedRows < height;
         turn += thread.blocks) {
      const int32_t first_query = turn / stripes * kRankedRows,
                    own_query = first_query + thread.index / kRankedAcross * kRankedPatch;
      for (int64_t first = range[0] + int64_t{turn % stripes} * kRankedRows; first < end;
           first += int64_t{stripes} * kRankedRows) {
        const RankingTiles::Patch patch = tiles.score(thread, slabs, first_query, height, first);
        const int64_t own_candidate = first + int64_t{thread.index % kRankedAcross} * kRankedPatch;
        SQUALL_UNROLL for (int i = 0; i < kRankedPatch; ++i) {
          SQUALL_UNROLL for (int j = 0; j < kRankedPatch; ++j) {
            if (own_query + i < height && own_candidate + j < end)
              offer({own_query + i, static_cast<int32_t>(own_candidate + j),
                     tiles.scorer.finish(patch.sums[i][j])});
          }
        }
      }
    }
  }

 private:
  SQUALL_DEVICE void offer(Reached pair) const {
    if (!(pair.score >= floors[pair.query])) return;
    const int32_t place = atomic_add(count[0], 1);
    if (place >= room) return;
    found[2 * int64_t{place}] = pair.query;
    found[2 * int64_t{place} + 1] = pair.candidate;
    scores[place] = pair.score;
  }
};

}  // namespace squall::simt

// The queries are packed side by side, one to a lane, in groups that stay in the first cache. A
// candidate's numbers are broadcast to all lanes, so the candidates are read where they lie, and a
// whole vector of scores is compared with its floors at once. A run of candidates stays in the
// outer cache while every group meets it.
#include "engine/ranking/scan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "base/parallel.h"

// The same targets as in engine/kernels/simd.cpp.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/ranking/scan.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace squall::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kTag;
using Vector = hn::Vec<hn::ScalableTag<float>>;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
/// A tile of this many candidates and vectors fills three quarters of the registers.
constexpr int kRows = 6, kVectors = HWY_ARCH_X86 && kLanes < 16 ? 2 : 4;
constexpr int64_t kGroup = kVectors * kLanes;

/// Adds column k of the pairs to their sums. A complex number's other part is `half` further on.
template <Pairing kPairing, typename Load>
HWY_INLINE Vector add_column(Vector sum, const Load& query, const float* candidate, int64_t k,
                             int64_t half) {
  const Vector value = hn::Set(kTag, candidate[k]);
  if constexpr (kPairing == Pairing::kDot) return hn::MulAdd(query(k), value, sum);
  const Vector gap = hn::Sub(query(k), value);
  if constexpr (kPairing == Pairing::kManhattan) return hn::Add(sum, hn::Abs(gap));
  if constexpr (kPairing == Pairing::kEuclidean) return hn::MulAdd(gap, gap, sum);
  const Vector other = hn::Sub(query(k + half), hn::Set(kTag, candidate[k + half]));
  return hn::Add(sum, hn::Sqrt(hn::MulAdd(other, other, hn::Mul(gap, gap))));
}

template <Pairing kPairing>
HWY_INLINE Vector finish(Vector sum) {
  if constexpr (kPairing == Pairing::kDot) return sum;
  return hn::Neg(kPairing == Pairing::kEuclidean ? hn::Sqrt(sum) : sum);
}

template <Pairing kPairing>
constexpr int64_t columns_of(int64_t width) {
  return kPairing == Pairing::kComplex ? width / 2 : width;
}

/// Calls `body` with the pairing as a constant.
template <typename Body>
HWY_INLINE void with_pairing(Pairing pairing, const Body& body) {
  using enum Pairing;
  if (pairing == kDot) return body(std::integral_constant<Pairing, kDot>());
  if (pairing == kManhattan) return body(std::integral_constant<Pairing, kManhattan>());
  if (pairing == kEuclidean) return body(std::integral_constant<Pairing, kEuclidean>());
  body(std::integral_constant<Pairing, kComplex>());
}

float ordered_score(Pairing pairing, const float* query, const float* candidate, int64_t width) {
  float score = 0;
  with_pairing(pairing, [&](auto kind) HWY_ATTR {
    const auto load = [&](int64_t k) HWY_ATTR { return hn::Set(kTag, query[k]); };
    Vector sum = hn::Zero(kTag);
    for (int64_t k = 0; k < columns_of<kind>(width); ++k)
      sum = add_column<kind>(sum, load, candidate, k, width / 2);
    score = hn::GetLane(finish<kind>(sum));
  });
  return score;
}

/// Calls `use(candidate, lane, scores)` for each vector of a tile's scores.
template <Pairing kPairing, int kHeight, int kWide, typename Use>
HWY_INLINE void score_tile(const float* packed, const Matrix& candidates, int64_t first,
                           const Use& use) {
  const int64_t width = candidates.width;
  const float* const rows = candidates.row(first);
  Vector sums[kHeight][kWide];  // NOLINT(*-avoid-c-arrays): std::array drops vector attributes
  HWY_UNROLL(8) for (int i = 0; i < kHeight; ++i) {
    HWY_UNROLL(8) for (int j = 0; j < kWide; ++j) sums[i][j] = hn::Zero(kTag);
  }
  for (int64_t k = 0; k < columns_of<kPairing>(width); ++k) {
    HWY_UNROLL(8) for (int i = 0; i < kHeight; ++i) {
      HWY_UNROLL(8) for (int j = 0; j < kWide; ++j) {
        const auto load = [&](int64_t at) HWY_ATTR {
          return hn::LoadU(kTag, packed + at * kGroup + j * kLanes);
        };
        sums[i][j] = add_column<kPairing>(sums[i][j], load, rows + i * width, k, width / 2);
      }
    }
  }
  // What follows may call out, which would keep the sums from staying in registers above.
  alignas(64) std::array<float, kLanes * kHeight * kWide> scores;  // NOLINT(*-member-init)
  HWY_UNROLL(8) for (int i = 0; i < kHeight; ++i) {
    HWY_UNROLL(8)
    for (int j = 0; j < kWide; ++j)
      hn::Store(finish<kPairing>(sums[i][j]), kTag, &scores[(i * kWide + j) * kLanes]);
  }
  for (int i = 0; i < kHeight; ++i) {
    HWY_UNROLL(8)
    for (int j = 0; j < kWide; ++j) use(first + i, j * kLanes, &scores[(i * kWide + j) * kLanes]);
  }
}

/// The queries from `first` on, which may not fill the group, and the candidates [begin, end).
struct Encounter {
  const Scan& scan;
  const float* packed;
  int64_t first, begin, end;

  int64_t count() const { return std::min(kGroup, scan.queries.rows - first); }
};

template <Pairing kPairing, int kWide, typename Use>
HWY_NOINLINE void score_run(const Encounter& encounter, const Use& use) {
  const Matrix& candidates = encounter.scan.candidates;
  int64_t at = encounter.begin;
  for (; at + kRows <= encounter.end; at += kRows)
    score_tile<kPairing, kRows, kWide>(encounter.packed, candidates, at, use);
  for (; at < encounter.end; ++at)
    score_tile<kPairing, 1, kWide>(encounter.packed, candidates, at, use);
}

template <typename Use>
HWY_INLINE void score_all(const Encounter& encounter, const Use& use) {
  with_pairing(encounter.scan.pairing, [&](auto kind) HWY_ATTR {
    encounter.count() > kLanes ? score_run<kind, kVectors>(encounter, use)
                               : score_run<kind, 1>(encounter, use);
  });
}

void for_encounters(const Scan& scan, const std::function<void(const Encounter&)>& visit) {
  constexpr int64_t kFloatsInRun = 1 << 17;
  const Matrix& queries = scan.queries;
  const Matrix packed = Matrix::zeros(divide_up(queries.rows, kGroup), kGroup * queries.width);
  for (int64_t i = 0; i < queries.rows; ++i) {
    for (int64_t k = 0; k < queries.width; ++k)
      packed.row(i / kGroup)[k * kGroup + i % kGroup] = queries.row(i)[k];
  }
  const int64_t run = kRows * divide_up(kFloatsInRun, kRows * queries.width);
  const int64_t share = std::max<int64_t>(1, divide_up(packed.rows, loop_threads()));
  parallel_for(packed.rows, share, [&](int64_t first, int64_t end) {
    for (int64_t begin = 0; begin < scan.candidates.rows; begin += run) {
      for (int64_t group = first; group < end; ++group)
        visit({scan, packed.row(group), group * kGroup, begin,
               std::min(begin + run, scan.candidates.rows)});
    }
  });
}

/// A value for each lane. Those that have no query get a NaN, which no score reaches.
std::array<float, kGroup> in_lanes(const Encounter& encounter, std::span<const float> values) {
  std::array<float, kGroup> lanes{};
  lanes.fill(std::numeric_limits<float>::quiet_NaN());
  std::ranges::copy(values.subspan(encounter.first, encounter.count()), lanes.begin());
  return lanes;
}

void count_in_encounter(const Encounter& encounter, std::span<const float> truths,
                        std::span<int64_t> counts) {
  const std::array<float, kGroup> own = in_lanes(encounter, truths);
  // A run is short enough for floats to count exactly.
  std::array<float, kGroup> better{}, equal{};
  score_all(encounter, [&](int64_t /*candidate*/, int64_t lane, const float* scores) HWY_ATTR {
    const Vector score = hn::Load(kTag, scores), truth = hn::LoadU(kTag, &own[lane]),
                 one = hn::Set(kTag, 1);
    hn::StoreU(
        hn::Add(hn::LoadU(kTag, &better[lane]), hn::IfThenZeroElse(hn::Le(score, truth), one)),
        kTag, &better[lane]);
    hn::StoreU(
        hn::Add(hn::LoadU(kTag, &equal[lane]), hn::IfThenElseZero(hn::Eq(score, truth), one)), kTag,
        &equal[lane]);
  });
  for (int64_t i = 0; i < encounter.count(); ++i) {
    counts[2 * (encounter.first + i)] += static_cast<int64_t>(better[i]);
    counts[2 * (encounter.first + i) + 1] += static_cast<int64_t>(equal[i]);
  }
}

void find_in_encounter(const Encounter& encounter, std::span<const float> floors,
                       const ReachVisit& visit) {
  std::array<float, kGroup> own = in_lanes(encounter, floors);
  score_all(encounter, [&](int64_t candidate, int64_t lane, const float* scores) HWY_ATTR {
    const auto reaches = hn::Ge(hn::Load(kTag, scores), hn::LoadU(kTag, &own[lane]));
    if (HWY_LIKELY(hn::AllFalse(kTag, reaches))) return;
    for (uint64_t bits = hn::BitsFromMask(kTag, reaches); bits != 0; bits &= bits - 1) {
      const int at = std::countr_zero(bits);
      visit(encounter.first + lane + at, candidate, scores[at]);
      own[lane + at] = floors[encounter.first + lane + at];
    }
  });
}

void count_better(const Scan& scan, std::span<const float> truths, std::span<int64_t> counts) {
  for_encounters(scan, [&](const Encounter& encounter)
                           HWY_ATTR { count_in_encounter(encounter, truths, counts); });
}

void find_reaching(const Scan& scan, std::span<const float> floors, const ReachVisit& visit) {
  for_encounters(scan, [&](const Encounter& encounter)
                           HWY_ATTR { find_in_encounter(encounter, floors, visit); });
}

}  // namespace
}  // namespace squall::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace squall {

HWY_EXPORT(ordered_score);
HWY_EXPORT(count_better);
HWY_EXPORT(find_reaching);

float ordered_score(Pairing pairing, const float* query, const float* candidate, int64_t width) {
  return HWY_DYNAMIC_DISPATCH(ordered_score)(pairing, query, candidate, width);
}

std::vector<int64_t> count_better(const Scan& scan, std::span<const float> truths) {
  std::vector<int64_t> counts(2 * scan.queries.rows);
  HWY_DYNAMIC_DISPATCH(count_better)(scan, truths, counts);
  return counts;
}

void find_reaching(const Scan& scan, std::span<const float> floors, const ReachVisit& visit) {
  HWY_DYNAMIC_DISPATCH(find_reaching)(scan, floors, visit);
}

}  // namespace squall
#endif

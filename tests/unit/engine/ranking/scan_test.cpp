#include "engine/ranking/scan.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>

#include "base/random.h"
#include "engine/ranking/top_lists.h"

namespace squall {
namespace {

using enum Pairing;

/// Only `kinds` of the rows differ.
Matrix random_rows(Key key, int64_t rows, int64_t width, int64_t kinds) {
  const Matrix matrix = Matrix::allocate(rows, width);
  for (int64_t i = 0; i < rows; ++i) {
    const Key own = key.with(key.below(kinds, i));
    for (int64_t k = 0; k < width; ++k) matrix.row(i)[k] = static_cast<float>(own.uniform(k) - 0.5);
  }
  return matrix;
}

/// Every instruction set that this processor has, with shapes that leave partial tiles.
void for_scans(const std::function<void(const Scan&)>& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Pairing pairing : {kDot, kManhattan, kEuclidean, kComplex}) {
      for (const auto& [queries, candidates, width] :
           {std::array<int64_t, 3>{1, 5, 2}, {70, 203, 18}, {19, 700, 400}, {3, 0, 4}}) {
        SCOPED_TRACE(testing::Message()
                     << hwy::TargetName(target) << " " << int(pairing) << " " << width);
        check({pairing, random_rows(Key(1), queries, width, 1000),
               random_rows(Key(2), candidates, width, 40)});
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

std::vector<Scored> all_scores(const Scan& scan, int64_t query) {
  std::vector<Scored> all;
  for (int64_t j = 0; j < scan.candidates.rows; ++j) {
    const float *a = scan.queries.row(query), *b = scan.candidates.row(j);
    all.push_back({ordered_score(scan.pairing, a, b, scan.queries.width), OriginalId{-j}, j});
  }
  return all;
}

TEST(Scan, ScoresAsThePlainFormulaDoes) {
  for_scans([](const Scan& scan) {
    for (const Scored& one : all_scores(scan, 0)) {
      ASSERT_NEAR(one.score,
                  pair_score(scan.pairing, scan.queries.row(0), scan.candidates.row(one.index),
                             scan.queries.width),
                  1e-3);
    }
  });
}

TEST(Scan, CountsBetterAndEqualCandidatesExactly) {
  for_scans([](const Scan& scan) {
    std::vector<float> truths;
    std::vector<int64_t> expected;
    for (int64_t i = 0; i < scan.queries.rows; ++i) {
      const std::vector<Scored> all = all_scores(scan, i);
      const float truth = truths.emplace_back(all.empty() ? 0 : all[i % all.size()].score);
      expected.push_back(
          std::ranges::count_if(all, [&](const Scored& one) { return one.score > truth; }));
      expected.push_back(std::ranges::count(all, truth, &Scored::score));
    }
    ASSERT_EQ(count_better(scan, truths), expected);
  });
}

TEST(TopLists, EqualASortOfAllCandidatesWithTies) {
  constexpr size_t kLength = 12;
  const CandidateFacts facts{[](int64_t j) { return OriginalId{-j}; },
                             [](int64_t i, int64_t j) { return (i + j) % 3 == 0; }};
  for_scans([&](const Scan& scan) {
    TopLists top(scan.queries.rows, kLength, facts);
    top.offer_all(scan);
    for (int64_t i = 0; const std::vector<Scored>& list : std::move(top).release()) {
      std::vector<Scored> all = all_scores(scan, i);
      std::erase_if(all, [&](const Scored& one) { return facts.is_left_out(i, one.index); });
      std::ranges::sort(all, std::greater(),
                        [](const Scored& one) { return std::pair(one.score, one.index); });
      all.resize(std::min(all.size(), kLength));
      ASSERT_TRUE(std::ranges::equal(list, all, {}, &Scored::index, &Scored::index)) << i;
      ++i;
    }
  });
}

}  // namespace
}  // namespace squall

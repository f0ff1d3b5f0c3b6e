#include "store/row_exchange.h"

#include <gtest/gtest.h>

#include <numeric>

#include "ranks.h"

namespace squall {
namespace {

/// Rank 0 asks rank 1 for `counts[type]` rows, and rank 1 asks for nothing.
Route one_way(int rank, const std::vector<int64_t>& counts) {
  const size_t types = counts.size();
  Route route{Holder::kOwner,
              std::vector<int64_t>(types),
              {2, std::vector<Buffer<LocalId>>(types)},
              {2, NodeSet(types)},
              {2, std::vector<Buffer<int64_t>>(types)}};
  for (size_t type = 0; type < types; ++type) {
    if (rank == 1) {
      route.asked[0][type].resize(counts[type]);
      continue;
    }
    route.counts[type] = counts[type];
    route.places[1][type].resize(counts[type]);
    std::iota(route.places[1][type].begin(), route.places[1][type].end(), 0);
  }
  return route;
}

/// Returns the most bytes that the sender ever held in rows.
size_t fetch_and_check(const std::vector<int64_t>& counts, const std::vector<int64_t>& widths,
                       size_t chunk_bytes) {
  size_t most_held = 0;
  const auto body = [&](const Layout& layout, const World& world) {
    const auto read = [&](int /*rank*/, int type, size_t first, size_t count) {
      const Matrix rows = Matrix::allocate(static_cast<int64_t>(count), widths[type]);
      for (int64_t i = 0; i < rows.rows; ++i)
        std::iota(rows.row(i), rows.row(i + 1), float(first + i + type));
      if (layout.rank == 1) most_held = std::max(most_held, rows.values().size_bytes());
      return RowView::of(rows);
    };
    const std::vector<RowView> views =
        pull_rows(world.training(), one_way(layout.rank, counts), read);
    for (size_t type = 0; layout.rank == 0 && type < counts.size(); ++type) {
      ASSERT_EQ(views[type].size(), counts[type]);
      int64_t wrong = 0;
      for (int64_t i = 0; i < counts[type]; ++i) {
        for (int64_t j = 0; j < widths[type]; ++j)
          wrong += int{views[type].rows[i][j] != float(i + j + type)};
      }
      EXPECT_EQ(wrong, 0);
    }
  };
  on_ranks({.hosts = 2}, body, chunk_bytes);
  return most_held;
}

TEST(Route, RowsSurviveChunksThatEndInsideRowsAndTypes) {
  for (const size_t chunk_bytes : {20, 64, 1000}) {
    EXPECT_LE(fetch_and_check({9, 0, 4, 30}, {3, 5, 17, 1}, chunk_bytes),
              chunk_bytes + 2 * sizeof(float) * 17);
  }
}

TEST(Route, AFetchOfOverTwoGibibytesIsSentFromBoundedBuffers) {
  constexpr int64_t kRows = 540'000, kWidth = 1000;
  static_assert(kRows * kWidth * sizeof(float) > size_t{2} << 30);
  EXPECT_LE(fetch_and_check({kRows}, {kWidth}, Group::kChunkBytes),
            Group::kChunkBytes + 2 * kWidth * sizeof(float));
}

}  // namespace
}  // namespace squall

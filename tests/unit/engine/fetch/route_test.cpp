#include "engine/fetch/row_exchange.h"

#include <gtest/gtest.h>

#include <numeric>

#include "support/ranks.h"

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
    const std::vector<RowView> views = pull_rows(world.group(), one_way(layout.rank, counts), read);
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

/// Rank 0 asks rank 1 for two nodes and then for bags of 1, 2, 3, 1, ... nodes. Node i of the list
/// is node i % 7, whose row is all i % 7.
TEST(Route, BagsArriveAsSumsAndTheirGradientsReachEachMember) {
  constexpr int64_t kSingles = 2, kBags = 2500, kWidth = 3, kNodes = 7;
  Buffer<int64_t> offsets = {kSingles};
  for (int64_t bag = 0; bag < kBags; ++bag) offsets.push_back(offsets.back() + 1 + bag % 3);
  std::vector<float> sums(kSingles + kBags), gradients(kNodes);
  for (int64_t i = 0, row = 0; i < offsets.back(); ++i) {
    sums[row] += float(i % kNodes);
    gradients[i % kNodes] += float(row);
    row += int{i < kSingles || i + 1 == offsets[row - kSingles + 1]};
  }
  const auto filled = [&](size_t count, const auto& value_of) {
    const Matrix rows = Matrix::allocate(static_cast<int64_t>(count), kWidth);
    for (int64_t i = 0; i < rows.rows; ++i) std::fill_n(rows.row(i), kWidth, float(value_of(i)));
    return RowView::of(rows);
  };
  const auto last_column = [&](const RowView& view) {
    std::vector<float> column;
    for (const float* row : view.rows) column.push_back(row[kWidth - 1]);
    return column;
  };
  const auto body = [&](const Layout& layout, const World& world) {
    Route route = one_way(layout.rank, {kSingles + kBags});
    if (layout.rank == 1) {
      route.bag_offsets[0][0] = offsets;
      route.asked[0][0].clear();
      for (int64_t i = 0; i < offsets.back(); ++i)
        route.asked[0][0].push_back(GlobalId{i % kNodes});
    }
    const auto read = [&](int /*rank*/, int /*type*/, size_t first, size_t count) {
      return filled(count, [&](int64_t i) { return (first + i) % kNodes; });
    };
    const RowView pulled = pull_rows(world.group(), route, read)[0];
    const RowView pushed = push_rows(world.group(), route, merge_asked(route),
                                     {filled(pulled.size(), std::identity())})[0];
    EXPECT_EQ(last_column(layout.rank == 0 ? pulled : pushed), layout.rank == 0 ? sums : gradients);
  };
  for (const size_t chunk_bytes : {size_t{100}, Group::kChunkBytes})
    on_ranks({.hosts = 2}, body, chunk_bytes);
}

TEST(Route, AFetchOfOverTwoGibibytesIsSentFromBoundedBuffers) {
  constexpr int64_t kRows = 540'000, kWidth = 1000;
  static_assert(kRows * kWidth * sizeof(float) > size_t{2} << 30);
  EXPECT_LE(fetch_and_check({kRows}, {kWidth}, Group::kChunkBytes),
            Group::kChunkBytes + 2 * kWidth * sizeof(float));
}

}  // namespace
}  // namespace squall

// The jobs that make a batch's indices, against serial ways to the same lists.
#include <map>
#include <numeric>
#include <set>

#include "job_test.h"

namespace squall::simt {
namespace {

using List = std::vector<int32_t>;

constexpr int32_t kUntouched = -7;

/// The first `draws` of a Fisher-Yates shuffle of `count` positions.
std::vector<int64_t> shuffle(Key key, int64_t count, int64_t draws) {
  std::vector<int64_t> list(count);
  std::iota(list.begin(), list.end(), 0);
  for (int64_t i = 0; i < draws; ++i) std::swap(list[i], list[i + key.below(count - i, i)]);
  list.resize(draws);
  return list;
}

class Indices : public JobTest {
 protected:
  Ints fresh(int64_t size) { return filled(size, kUntouched); }

  List head(Ints array, int64_t size) { return get(Ints{array.data, size}); }

  /// Has more tiles than the items need, and they start as garbage.
  template <typename Items>
  void scan(const Items& items, int64_t size) {
    const auto count = static_cast<int32_t>(size / kTileItems + 3);
    const Tiles tiles{filled(count, ~uint64_t{0}), 0, count};
    run(2, SumTiles<Items>{items, tiles});
    run(3, ScanTiles<Items>{items, tiles});
  }
};

TEST_F(Indices, AScanGivesEachItemTheSumOfThoseBefore) {
  for (const int32_t size : {0, 1, 33, kTileItems, kTileItems + 1, 300 * kTileItems + 77}) {
    const List lengths = numbers_below(Key(size), size, 100);
    const Ints offsets = fresh(size + 2);
    scan(RunLengths{given(lengths), stored(size), offsets}, size);
    List expected = {0};
    std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(expected));
    expected.push_back(kUntouched);
    EXPECT_EQ(get(offsets), expected) << size;
  }
}

TEST_F(Indices, AScanRunsOnFromOneJobIntoTheNext) {
  const auto sums = filled(7, ~uint64_t{0});
  const RunLengths first{given(List(1500, 2)), stored(1500), fresh(1501)},
      second{given(List{5, 6}), stored(2), fresh(3)};
  run(2, SumTiles<RunLengths>{first, {sums, 0, 4}}, SumTiles<RunLengths>{second, {sums, 4, 3}});
  run(2, ScanTiles<RunLengths>{first, {sums, 0, 4}}, ScanTiles<RunLengths>{second, {sums, 4, 3}});
  EXPECT_EQ(get(second.offsets), (List{3000, 3005, 3011}));
}

TEST_F(Indices, NodesAreNumberedAsTheyFirstAppear) {
  constexpr int32_t kNodes = 3000;
  for (const bool hashes : {false, true}) {
    NodeTable table{{}, filled(4096, kEmptyCell)};
    if (hashes) table.keys = filled(4096, kEmptyCell);
    List expected = {17, 2999, 0};
    std::map<int32_t, uint32_t> numbers = {{17, 0}, {2999, 1}, {0, 2}};
    const Ints nodes = fresh(kNodes);
    Count known = stored(3);
    run(1, NumberDistinct{table, given(expected), known, nodes});
    for (const int32_t size : {2500, 0, 4000}) {
      const List list = numbers_below(Key(size), size, kNodes);
      const Ints cells = fresh(size), total = fresh(1);
      run(3, OfferPositions{table, given(list), stored(size), kFirstPosition, cells});
      scan(FirstAppearances{table, given(list), view(cells), stored(size), kFirstPosition, known,
                            nodes, total},
           size);
      known = {view(total)};
      const std::vector<uint32_t> numbered = get(table.cells);
      const List cell_of = get(cells);
      for (int32_t i = 0; i < size; ++i) {
        if (numbers.emplace(list[i], numbers.size()).second) expected.push_back(list[i]);
        ASSERT_EQ(numbered.at(cell_of[i]), numbers[list[i]]);
      }
      EXPECT_EQ(head(nodes, get(total)[0]), expected);
    }
  }
}

TEST_F(Indices, EdgesAreListedBySourceInTheirOrderEvenAtAHub) {
  constexpr int32_t kEdges = 6000, kRuns = 400;
  List list = numbers_below(Key(1), kEdges, kRuns - 10);
  for (int32_t edge = 0; edge < kEdges; edge += 3) list[edge] = 77;
  const ConstInts sources = given(list);
  const Count edges = stored(kEdges);
  const Ints lengths = filled(kRuns, 0), offsets = fresh(kRuns + 1), turns = fresh(kEdges),
             placed = fresh(kEdges), stretches = fresh(kEdges), order = fresh(kEdges);
  run(5, TakeTurns{sources, edges, lengths, turns});
  scan(RunLengths{view(lengths), stored(kRuns), offsets}, kRuns);
  run(5, PlaceEdges{sources, view(offsets), view(turns), edges, placed});
  run(5, SortStretches{sources, view(offsets), view(placed), edges, stretches});
  constexpr int32_t kSpan = 3 * kStretchEdges;
  run(5,
      MergeStretches{sources, view(offsets), view(stretches), edges, placed, kStretchEdges, kSpan});
  run(5, MergeStretches{sources, view(offsets), view(placed), edges, order, kSpan, kWholeRun});
  List expected(kEdges);
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::stable_sort(expected, {}, [&](int32_t edge) { return list[edge]; });
  EXPECT_EQ(get(order), expected);
}

TEST(Draws, EachIsTheOneThatAWholeShuffleGives) {
  for (const int64_t count : {1, 2, 7, 100, 1000}) {
    const std::vector<int64_t> expected = shuffle(Key(count), count, count);
    for (int64_t draw = 0; draw < count; ++draw)
      ASSERT_EQ(shuffled_position(Key(count), count, draw), expected[draw]);
  }
}

/// A relation in which an edge's source is its row. Edges are not shown for either of two reasons.
struct Relation {
  std::vector<int64_t> offsets = {0};
  std::vector<uint32_t> hidden;
  std::vector<uint64_t> excluded;
  std::set<int64_t> unseen;

  explicit Relation(bool hides) {
    for (const int64_t degree : {3, 0, 40, 41, 1, 500, 70, 39})
      offsets.push_back(offsets.back() + degree);
    hidden.resize(offsets.back() / 32 + 1);
    for (uint64_t node = 0; hides && node + 1 < offsets.size(); ++node) {
      for (int64_t edge = offsets[node]; edge < offsets[node + 1]; ++edge) {
        const int64_t fate = node == 4 ? 0 : Key(9).below(4, edge);
        if (fate == 0) hidden[edge / 32] |= 1U << edge % 32;
        if (fate == 1) excluded.push_back(node << 32 | edge);
        if (fate <= 1) unseen.insert(edge);
      }
    }
  }

  List draw(Key key, int32_t node, int32_t fanout) const {
    const int64_t degree = offsets[node + 1] - offsets[node];
    const std::vector<int64_t> shuffled = shuffle(key, degree, degree);
    List edges;
    for (int64_t i = 0; i < degree && std::ssize(edges) < fanout; ++i) {
      const int64_t edge = offsets[node] + (degree > fanout ? shuffled[i] : i);
      if (!unseen.contains(edge)) edges.push_back(static_cast<int32_t>(edge));
    }
    return edges;
  }
};

TEST_F(Indices, SegmentsGetTheFirstEdgesOfAShuffleThatMayBeShown) {
  constexpr int32_t kFanout = 40, kLayer = 1, kRelation = 2;
  const List nodes = {5, 1, 0, 7, 4, 3, 2, 6}, originals = {10, 11, 12, 13, 14, 15, 16, 17};
  for (const bool hides : {false, true}) {
    const Relation relation(hides);
    List sources(relation.offsets.back()), edges, offsets = {0}, segment_of_dest;
    std::iota(sources.begin(), sources.end(), 0);
    for (const int32_t node : nodes) {
      const List own =
          relation.draw(Key(3).with(kLayer).with(kRelation).with(originals[node]), node, kFanout);
      edges.insert(edges.end(), own.begin(), own.end());
      segment_of_dest.push_back(own.empty() ? -1 : static_cast<int32_t>(offsets.size()) - 1);
      if (!own.empty()) offsets.push_back(static_cast<int32_t>(edges.size()));
    }
    Adjacency adjacency{given(relation.offsets),
                        given(sources),
                        {},
                        given(relation.excluded),
                        stored(std::ssize(relation.excluded))};
    if (hides) adjacency.hidden = given(relation.hidden);
    const SegmentSizes sizes{adjacency, kFanout,  given(nodes), stored(8),
                             fresh(8),  fresh(8), fresh(9),     fresh(2)};
    scan(sizes, 8);
    const Ints drawn = fresh(std::ssize(edges)), rows = fresh(std::ssize(edges));
    run(2, DrawEdges{adjacency, kFanout, kLayer, kRelation, given<Key>({Key(3)}), given(originals),
                     sizes.nodes, view(sizes.dest_of_segment), view(sizes.offsets),
                     Count{view(sizes.totals)}, drawn, rows});
    EXPECT_EQ(get(sizes.segment_of_dest), segment_of_dest);
    EXPECT_EQ(head(sizes.offsets, std::ssize(offsets)), offsets);
    EXPECT_EQ(get(sizes.totals)[1], offsets.back());
    EXPECT_EQ(get(drawn), edges);
    EXPECT_EQ(get(rows), edges);
  }
}

}  // namespace
}  // namespace squall::simt

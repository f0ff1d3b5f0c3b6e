// `Sum` against plain loops over each row's terms.
#include <numeric>

#include "job_test.h"

namespace squall::simt {
namespace {

constexpr float kUntouched = -12345;
constexpr int32_t kSources = 50;
/// Makes each counted thing a row of its own.
constexpr Division kRowEach{1, 1 << 30};

class Sums : public JobTest, public testing::WithParamInterface<int32_t> {
 protected:
  void SetUp() override {
    JobTest::SetUp();
    // Runs that are empty, shorter than a piece, exactly a piece, and many pieces with loose ends.
    for (const int32_t length : {0, 64, 3, 0, 1, 700, 63, 5, 127, 33, 0, 4})
      offsets.push_back(offsets.back() + length);
    runs = static_cast<int32_t>(offsets.size()) - 1;
    edges = offsets.back();
    members = numbers_below(Key(2), edges, kSources);
  }

  /// Takes the whole width of `source`.
  Summand plain(Walk walk, int32_t count) {
    return {.source = {.floats = given(source), .row_stride = width},
            .width = width,
            .walk = walk,
            .count = stored(count),
            .scale = 1,
            .head_width = width,
            .joined_heads = 1};
  }

  Summand along_runs() {
    Summand summand = plain(Walk::kRun, runs);
    summand.offsets = given(offsets);
    summand.members = given(members);
    return summand;
  }

  /// A job whose result has one spare row.
  Sum sum_of(const std::vector<Summand>& summands, int32_t rows, int32_t columns) {
    const Floats out = filled(int64_t{rows + 1} * columns, kUntouched);
    return {given(summands), {out, columns}, stored(rows), kRowEach, columns};
  }

  /// Runs the job, and compares each cell with `cell(row, column)`.
  template <typename Cell>
  void check(const Sum& job, int32_t rows, const Cell& cell) {
    run(2, job);
    std::vector expected(job.out.values.size, kUntouched);
    for (int32_t i = 0; i < rows * job.width; ++i) expected[i] = cell(i / job.width, i % job.width);
    EXPECT_EQ(get(job.out.values), expected);
  }

  /// Checks that each run gives the sum of `term(position, column)`, with pieces and without.
  template <typename Term>
  void check_runs(Summand summand, const Term& term) {
    const auto cell = [&](int32_t row, int32_t column) {
      float sum = 0;
      for (int32_t i = offsets[row]; row < runs && i < offsets[row + 1]; ++i)
        sum += term(i, column);
      return sum;
    };
    check(sum_of({summand}, runs + 1, summand.width), runs + 1, cell);
    Summand by_pieces = summand;
    by_pieces.walk = Walk::kPiece;
    const Sum pieces = sum_of({by_pieces}, edges / kPieceTerms + 2, summand.width);
    run(1, pieces);
    summand.pieces = pieces.out;
    check(sum_of({summand}, runs + 1, summand.width), runs + 1, cell);
  }

  float at(int32_t row, int32_t column) const { return source[row * width + column]; }

  int32_t width = GetParam(), runs = 0, edges = 0;
  std::vector<float> source = whole_numbers(Key(1), int64_t{kSources} * width);
  std::vector<int32_t> offsets = {0}, members;
};

TEST_P(Sums, OneTermGathersThroughPlacesAndSkipsNegativeOnes) {
  std::vector<int32_t> places = numbers_below(Key(3), kSources, kSources);
  places[members[1]] = members[4] = -1;
  Summand summand = plain(Walk::kOne, 30);
  summand.members = given(members);
  summand.source.places = given(places);
  check(sum_of({summand}, 33, width), 33, [&](int32_t row, int32_t column) {
    const bool is_there = row < 30 && members[row] >= 0 && places[members[row]] >= 0;
    return is_there ? at(places[members[row]], column) : 0;
  });
}

TEST_P(Sums, RunsAreSummedInTheGivenOrderWithTheirEdgesWeights) {
  std::vector<int32_t> order(edges);
  std::iota(order.rbegin(), order.rend(), 0);
  const std::vector<float> weights = whole_numbers(Key(3), edges);
  Summand summand = along_runs();
  check_runs(summand, [&](int32_t i, int32_t column) { return at(members[i], column); });
  summand.order = given(order);
  summand.weights = {put(weights), 1};
  summand.scale = 0.5;
  check_runs(summand, [&](int32_t i, int32_t column) {
    return weights[order[i]] * at(members[order[i]], column) / 2;
  });
}

TEST_P(Sums, PiecesStandInForTheirTerms) {
  Summand summand = along_runs();
  summand.source.floats = given(std::vector(source.size(), 0.0F));
  summand.pieces = {filled(int64_t{edges} * width, 1.0F), width};
  check(sum_of({summand}, runs, width), runs, [&](int32_t row, int32_t /*column*/) {
    float pieces = 0;
    for (int32_t first = 0; first < edges; first += kPieceTerms)
      pieces += offsets[row] <= first && first + kPieceTerms <= offsets[row + 1] ? 1 : 0;
    return pieces;
  });
}

TEST_P(Sums, HalvesAreReadAsFloats) {
  const std::array<uint16_t, 5> whole_halves = {0, 0x3c00, 0x4000, 0x4200, 0x4400};
  std::vector<uint16_t> halves;
  for (const float value : source)
    halves.push_back(whole_halves[static_cast<int>(std::abs(value))] | (value < 0 ? 0x8000 : 0));
  Summand summand = along_runs();
  summand.source = {.halves = given(halves), .row_stride = width};
  check_runs(summand, [&](int32_t i, int32_t column) { return at(members[i], column); });
}

TEST_P(Sums, EachHeadOfTheResultHasItsOwnWeight) {
  const std::vector<float> weights = whole_numbers(Key(3), int64_t{edges} * 3);
  Summand summand = along_runs();
  summand.width = 3 * width;
  summand.weights = {put(weights), 3};
  check_runs(summand, [&](int32_t i, int32_t column) {
    return weights[i * 3 + column / width] * at(members[i], column % width);
  });
}

TEST_P(Sums, HeadsMayStartAtAnyColumn) {
  constexpr int32_t kShift = 150, kHeads = 5;
  const std::vector<float> weights = whole_numbers(Key(3), int64_t{kSources} * kHeads);
  Summand summand = plain(Walk::kOne, kSources);
  summand.first_column = kShift;
  summand.width = kHeads * width;
  summand.weights = {put(weights), 1, kSources};
  const Sum job = sum_of({summand}, kSources, kShift + summand.width + 1);
  check(job, kSources, [&](int32_t row, int32_t column) {
    const int32_t own = column - kShift;
    if (own < 0 || own >= summand.width) return 0.0F;
    return weights[own / width * kSources + row] * at(row, own % width);
  });
}

TEST_P(Sums, TheHeadsOfASourceAreJoined) {
  const std::vector<float> weights = whole_numbers(Key(3), int64_t{edges} * 3),
                           wide = whole_numbers(Key(4), int64_t{kSources} * 3 * width);
  Summand summand = along_runs();
  summand.source = {.floats = given(wide), .row_stride = 3 * width};
  summand.weights = {put(weights), 3};
  summand.joined_heads = 3;
  check_runs(summand, [&](int32_t i, int32_t column) {
    float sum = 0;
    for (int head = 0; head < 3; ++head)
      sum += weights[i * 3 + head] * wide[(members[i] * 3 + head) * width + column];
    return sum;
  });
}

TEST_P(Sums, PartsAreSummedApart) {
  for (const int32_t count : {0, 1, 9, 47}) {
    Summand summand = plain(Walk::kPart, count);
    summand.division = {8, 4};
    Sum job = sum_of({summand}, 4, width);
    job.count = summand.count;
    job.division = summand.division;
    const int32_t span = count > 32 ? 12 : 8;
    check(job, (count + span - 1) / span, [&](int32_t part, int32_t column) {
      float sum = 0;
      for (int32_t row = 0; row < count; ++row) sum += row / span == part ? at(row, column) : 0;
      return sum;
    });
  }
}

TEST_P(Sums, OnlyThePartsThatExistAreJoined) {
  for (const int32_t parts : {0, 1, 6}) {
    Summand summand = plain(Walk::kAcrossParts, parts * 10);
    summand.division = {10, 7};
    summand.height = 7;
    check(sum_of({summand}, 7, width), 7, [&](int32_t row, int32_t column) {
      float sum = 0;
      for (int32_t part = 0; part < parts; ++part) sum += at(part * 7 + row, column);
      return sum;
    });
  }
}

TEST_P(Sums, SummandsOverlapAndAreThenRectifiedOrGated) {
  constexpr int32_t kShift = 37;
  Summand shifted = plain(Walk::kOne, 20);
  shifted.first_column = kShift;
  const int32_t columns = width + kShift + 2;
  const auto cell = [&](int32_t row, int32_t column) {
    const bool is_shifted = row < 20 && column >= kShift && column < kShift + width;
    return (column < width ? at(row, column) : 0) + (is_shifted ? at(row, column - kShift) : 0);
  };
  Sum job = sum_of({plain(Walk::kOne, 25), shifted}, 25, columns);
  job.rectifies = true;
  check(job, 25, [&](int32_t row, int32_t column) { return std::max(0.0F, cell(row, column)); });
  const std::vector<float> gate = whole_numbers(Key(5), int64_t{25} * columns);
  job.rectifies = false;
  job.gate = {put(gate), columns};
  check(job, 25, [&](int32_t row, int32_t column) {
    return gate[row * columns + column] > 0 ? cell(row, column) : 0;
  });
}

INSTANTIATE_TEST_SUITE_P(Widths, Sums, testing::Values(1, 33, 64, 128, 300));

}  // namespace
}  // namespace squall::simt

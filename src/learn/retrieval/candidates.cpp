// Every candidate is counted, and the known ones are then taken away again. That is exact, because
// a pair gets the same score both times.
#include "learn/retrieval/candidates.h"

#include "base/parallel.h"
#include "engine/supply/device_data.h"
#include "learn/fused/ranking.h"
#include "learn/metrics/ranking.h"

namespace squall {
namespace {

struct Contest {
  const Matrix& queries;
  const RowView& truths;
  std::span<const GlobalId> anchors;
  /// Sorted and distinct.
  std::span<const KnownEdge> known;

  auto known_to(int64_t query) const {
    return std::ranges::equal_range(known, anchors[query], {}, &KnownEdge::first) |
           std::views::values;
  }
};

void put(const Standing& all, const Standing& left_out, double* counts) {
  counts[0] = all.better - left_out.better;
  counts[1] = all.equal - left_out.equal;
  counts[2] = all.negatives - left_out.negatives;
}

std::vector<double> count_on_cpu(Pairing pairing, const Matrix& candidates,
                                 const Contest& contest) {
  const Matrix& queries = contest.queries;
  const auto score = [&](int64_t i, const float* row) {
    return ordered_score(pairing, queries.row(i), row, queries.width);
  };
  std::vector<float> truths(queries.rows);
  for (int64_t i = 0; i < queries.rows; ++i) truths[i] = score(i, contest.truths.rows[i]);
  const std::vector<int64_t> all = count_better({pairing, queries, candidates}, truths);
  std::vector<double> counts(3 * queries.rows);
  parallel_for(queries.rows, 64, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Standing left_out;
      for (const int64_t j : contest.known_to(i))
        left_out.add(truths[i], score(i, candidates.row(j)));
      put({double(all[2 * i]), double(all[2 * i + 1]), double(candidates.rows)}, left_out,
          &counts[3 * i]);
    }
  });
  return counts;
}

/// Each range of candidates is as long as all before it, and so adds about as many pairs as the
/// lists hold. One that gives too many, as ties may, is tried again at half its length.
void offer_on_device(fused::Ranking& ranking, int64_t candidates, const Matrix& queries,
                     TopLists& lists) {
  const int64_t safe = std::max<int64_t>(1, fused::Ranking::kRoom / queries.rows),
                longest = INT32_MAX / queries.rows;
  for (int64_t begin = 0, length = std::min<int64_t>(safe, 128); begin < candidates;) {
    const int64_t end = std::min(candidates, begin + length);
    const auto found = ranking.find_reaching({queries, lists.floors(), begin, end});
    if (!found) {
      length = std::max(safe, length / 2);
      continue;
    }
    for (const auto [query, candidate, score] : *found) lists.offer(query, candidate, score);
    begin = end;
    length = std::min({2 * length, begin, longest});
  }
}

std::vector<double> count_on_device(fused::Ranking& ranking, int64_t candidates,
                                    const Contest& contest) {
  std::vector<int32_t> queries, known;
  for (int32_t i = 0; i < contest.queries.rows; ++i) {
    std::ranges::copy(contest.known_to(i), std::back_inserter(known));
    queries.resize(known.size(), i);
  }
  const fused::Ranking::Answer answer =
      ranking.run({contest.queries, contest.truths, queries, known});
  std::vector<Standing> left_out(contest.queries.rows);
  for (size_t i = 0; i < queries.size(); ++i)
    left_out[queries[i]].add(answer.truths[queries[i]], answer.pairs[i]);
  std::vector<double> counts(3 * left_out.size());
  for (size_t i = 0; i < left_out.size(); ++i) {
    put({double(answer.counts[2 * i]), double(answer.counts[2 * i + 1]), double(candidates)},
        left_out[i], &counts[3 * i]);
  }
  return counts;
}

/// A trained model may have near ties, which rounding decides. So the device is checked on small
/// whole numbers, whose scores are exact. Those of complex rows are, as their gaps are all real.
void check_ranking(const Device& device, Pairing pairing) {
  constexpr int64_t kWidth = 22;
  const auto whole_numbers = [](Key key, int64_t rows) {
    const Matrix matrix = Matrix::zeros(rows, kWidth);
    for (int64_t i = 0; i < rows * kWidth; ++i)
      matrix.data[i] = i % kWidth < kWidth / 2 ? static_cast<float>(key.below(5, i)) : 1;
    return matrix;
  };
  const Matrix queries = whole_numbers(Key(1), 70), candidates = whole_numbers(Key(2), 150);
  const RowView truths = RowView::of(whole_numbers(Key(3), queries.rows));
  const std::vector<GlobalId> anchors(queries.rows);
  const std::vector<KnownEdge> known = {{{}, 3}, {{}, 149}};
  const Contest contest{queries, truths, anchors, known};
  fused::Ranking ranking(device, pairing, candidates);
  const CandidateFacts facts{[](int64_t index) { return OriginalId{index}; },
                             [](int64_t query, int64_t index) { return query == index; }};
  TopLists found(queries.rows, 5, facts), expected = found;
  offer_on_device(ranking, candidates.rows, queries, found);
  expected.offer_all({pairing, queries, candidates});
  if (count_on_device(ranking, candidates.rows, contest) !=
          count_on_cpu(pairing, candidates, contest) ||
      !std::ranges::equal(std::move(found).release() | std::views::join,
                          std::move(expected).release() | std::views::join, {}, &Scored::index,
                          &Scored::index))
    fail(
        "the device's ranking does not agree with the CPU's. Use --kernels reference or --device "
        "cpu.");
}

}  // namespace

OwnCandidates::OwnCandidates(const LoadedModel& model, Pairing pairing, const OwnedRows& rows,
                             int type)
    : pairing_(pairing), rows_(rows), type_(type) {
  if (!model.fused || rows.cache(type) != nullptr) return;
  // Both ends of a relation are held at once.
  const Matrix all = rows.of(type);
  if (std::ssize(std::as_bytes(all.values())) > model.fused->spare_bytes() / 3) return;
  check_ranking(*model.device, pairing);
  on_device_ = std::make_unique<fused::Ranking>(*model.device, pairing, all);
}

OwnCandidates::~OwnCandidates() = default;

std::vector<double> OwnCandidates::count_better(const Matrix& queries, const RowView& truths,
                                                std::span<const GlobalId> anchors,
                                                std::vector<KnownEdge> known) const {
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());
  if (on_device_)
    return count_on_device(*on_device_, rows_.count(type_), {queries, truths, anchors, known});
  std::vector<double> counts(3 * queries.rows);
  rows_.read_runs(type_, [&](int64_t first, const Matrix& run) {
    std::vector<KnownEdge> in_run;
    for (const auto& [anchor, index] : known) {
      if (index >= first && index < first + run.rows) in_run.emplace_back(anchor, index - first);
    }
    std::ranges::transform(counts, count_on_cpu(pairing_, run, {queries, truths, anchors, in_run}),
                           counts.begin(), std::plus());
  });
  return counts;
}

void OwnCandidates::offer_all(const Matrix& queries, TopLists& lists) const {
  if (queries.rows == 0) return;
  if (on_device_) return offer_on_device(*on_device_, rows_.count(type_), queries, lists);
  rows_.read_runs(type_, [&](int64_t first, const Matrix& run) {
    lists.offer_all({pairing_, queries, run}, first);
  });
}

}  // namespace squall

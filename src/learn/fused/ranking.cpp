#include "learn/fused/ranking.h"

#include <ATen/ops/empty.h>

#include "engine/device/transfer.h"

namespace squall::fused {

Ranking::Ranking(const Device& device, Pairing pairing, const Matrix& candidates)
    : scorer_{pairing, static_cast<int32_t>(candidates.width)},
      candidates_(at::empty({candidates.rows, candidates.width}, torch_device(&device))),
      routine_(device, /*learns=*/false, std::bind_front(&Ranking::build, this)),
      searching_(device, /*learns=*/false, std::bind_front(&Ranking::build_search, this)) {
  upload(candidates.values(), candidates_);
}

Ranking::Answer Ranking::run(const Question& question) {
  question_ = &question;
  routine_.run();
  return {routine_.read<int32_t>(counts_, 2 * question.queries.rows),
          routine_.read<float>(truths_, question.queries.rows),
          routine_.read<float>(pairs_, std::ssize(question.paired_queries))};
}

void Ranking::build(Tape& tape, Feeds& feeds) {
  Program& program = tape.program;
  const simt::Scorer scorer = scorer_;
  const auto matrix = [&](const List& rows) {
    return Value::of(rows.items, rows.count, scorer.width);
  };
  const auto true_rows = [this] {
    return question_->truths.rows | std::views::transform([this](const float* row) {
             return std::span(row, scorer_.width);
           });
  };
  const Value queries = matrix(
                  feeds.list<float>([this] { return question_->queries.values(); }, scorer.width)),
              truths = matrix(feeds.list<float>(true_rows, scorer.width)),
              candidates = candidates_in(program);
  const auto score = [&](const Value& rows, const List& query_of, Region row_of) {
    const Region out = program.keep<float>(query_of.count.bound);
    program.add(blocks_for_threads(query_of.count.bound), [=](Access& access) {
      return simt::ScorePairs{scorer,
                              queries.strided(access),
                              rows.strided(access),
                              access.read(query_of.items),
                              access.read(row_of),
                              access.count(query_of.count),
                              access.write<float>(out)};
    });
    return out;
  };
  truths_ = score(truths, {{}, queries.rows}, {});
  const List paired = feeds.list([this] { return question_->paired_queries; });
  pairs_ =
      score(candidates, paired, feeds.list([this] { return question_->paired_candidates; }).items);
  const Extent size{2 * queries.rows.bound};
  counts_ = program.keep(size.bound);
  program.add(blocks_for_threads(size.bound), [=, this](Access& access) {
    return simt::FillInts{access.count(size), 0, access.write(counts_)};
  });
  program.add(
      divide_up(queries.rows.bound, simt::kRankedRows) * stripes(), [=, this](Access& access) {
        return simt::CountBetter{{scorer, queries.strided(access), candidates.strided(access),
                                  static_cast<int32_t>(candidates.rows.bound)},
                                 access.read<float>(truths_),
                                 access.count(queries.rows),
                                 static_cast<int32_t>(stripes()),
                                 access.write(counts_)};
      });
}

std::optional<std::vector<simt::Reached>> Ranking::find_reaching(const Search& search) {
  search_ = &search;
  searching_.run();
  const int64_t count = searching_.read<int32_t>(found_count_, 1).front();
  if (count > kRoom) return std::nullopt;
  const std::vector<int32_t> pairs = searching_.read<int32_t>(found_, 2 * count);
  const std::vector<float> scores = searching_.read<float>(found_scores_, count);
  std::vector<simt::Reached> found(count);
  for (int64_t i = 0; i < count; ++i) found[i] = {pairs[2 * i], pairs[2 * i + 1], scores[i]};
  return found;
}

void Ranking::build_search(Tape& tape, Feeds& feeds) {
  Program& program = tape.program;
  const List rows = feeds.list<float>([this] { return search_->queries.values(); }, scorer_.width);
  const Value queries = Value::of(rows.items, rows.count, scorer_.width),
              candidates = candidates_in(program);
  const Region floors = feeds.list<float>([this] { return search_->floors; }).items;
  const Region range = feeds.value([this] {
    return std::array{static_cast<int32_t>(search_->begin), static_cast<int32_t>(search_->end)};
  });
  found_count_ = program.keep(1);
  found_ = program.keep(2 * kRoom);
  found_scores_ = program.keep<float>(kRoom);
  program.add(1, [this](Access& access) {
    return simt::FillInts{access.count(Extent{1}), 0, access.write(found_count_)};
  });
  program.add(
      divide_up(queries.rows.bound, simt::kRankedRows) * stripes(), [=, this](Access& access) {
        return simt::CollectReaching{{scorer_, queries.strided(access), candidates.strided(access),
                                      static_cast<int32_t>(candidates.rows.bound)},
                                     access.read<float>(floors),
                                     access.count(queries.rows),
                                     access.read(range),
                                     static_cast<int32_t>(stripes()),
                                     kRoom,
                                     access.write(found_count_),
                                     access.write(found_),
                                     access.write<float>(found_scores_)};
      });
}

Value Ranking::candidates_in(Program& program) const {
  return Value::of(program.outside(candidates_), {program.limited(candidates_.size(0))},
                   scorer_.width);
}

int64_t Ranking::stripes() const {
  return std::clamp<int64_t>(divide_up(candidates_.size(0), simt::kRankedRows), 1, 64);
}

}  // namespace squall::fused

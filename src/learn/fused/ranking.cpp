#include "learn/fused/ranking.h"

#include <ATen/ops/empty.h>

#include "engine/device/transfer.h"

namespace squall::fused {

Ranking::Ranking(const Device& device, Pairing pairing, const Matrix& candidates)
    : scorer_{pairing, static_cast<int32_t>(candidates.width)},
      candidates_(at::empty({candidates.rows, candidates.width}, torch_device(&device))),
      routine_(device, /*learns=*/false, std::bind_front(&Ranking::build, this)) {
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
              candidates =
                  matrix({program.outside(candidates_), {program.limited(candidates_.size(0))}});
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
  const int64_t stripes =
      std::clamp<int64_t>(divide_up(candidates.rows.bound, simt::kRankedRows), 1, 64);
  program.add(divide_up(queries.rows.bound, simt::kRankedRows) * stripes,
              [=, this](Access& access) {
                return simt::CountBetter{scorer,
                                         queries.strided(access),
                                         candidates.strided(access),
                                         access.read<float>(truths_),
                                         access.count(queries.rows),
                                         static_cast<int32_t>(candidates.rows.bound),
                                         static_cast<int32_t>(stripes),
                                         access.write(counts_)};
              });
}

}  // namespace squall::fused

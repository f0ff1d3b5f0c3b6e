#include "learn/fused/embedding.h"

#include "learn/fused/encoder.h"

namespace squall::fused {

Embedding::Embedding(const Sources& sources, const Model& model, SampleForm form, RowTables tables,
                     bool skip_last_self)
    : sources_(sources),
      model_(model),
      form_(std::move(form)),
      tables_(std::move(tables)),
      skip_last_self_(skip_last_self),
      routine_(*model.device(), /*learns=*/false, std::bind_front(&Embedding::build, this)) {
  form_.batch = [this]() -> const Batch& { return *batch_; };
}

int64_t Embedding::bytes(const Batch& batch) {
  batch_ = &batch;
  return routine_.bytes();
}

std::vector<at::Tensor> Embedding::run(const Batch& batch) {
  batch_ = &batch;
  routine_.run();
  // The host stays no more than one batch ahead, which bounds the memory of those in the queue.
  if (const auto before = std::exchange(end_, backend::mark(model_.device()->facts.index)))
    sources_.peers.wait(*before);
  std::vector<at::Tensor> rows(outputs_.size());
  for (size_t type = 0; type < rows.size(); ++type) {
    const Value& output = outputs_[type];
    const int64_t count = std::ssize(batch.seeds.nodes[type]);
    if (output && count > 0) rows[type] = routine_.rows_of(output, count);
  }
  return rows;
}

void Embedding::finish() const { sources_.peers.wait(*end_); }

void Embedding::build(Tape& tape, Feeds& feeds) {
  const std::vector<int64_t> widths =
      form_.first_stage == 0 ? feature_widths(model_) : std::vector<int64_t>(tables_.device.size());
  const Supply supply(tape, feeds, sources_, {&form_, 1}, widths, tables_);
  Parameters parameters(tape, model_);
  outputs_ = encode({parameters, feeds}, form_.first_stage, supply.batches[0], skip_last_self_);
  for (Value& output : outputs_) output = taped::keep(tape, output);
}

}  // namespace squall::fused

#pragma once

#include "engine/program/routine.h"
#include "engine/supply/supply.h"
#include "learn/models/model.h"

namespace squall::fused {

/// The forward pass of some stages as one program, for evaluation and inference.
class Embedding {
 public:
  /// The form's `batch` is left unset. `tables` are the learnable rows or, past the first stage,
  /// the states after the stage before.
  Embedding(const Sources& sources, const Model& model, SampleForm form, RowTables tables,
            bool skip_last_self);

  const SampleForm& form() const { return form_; }

  /// The device memory that a batch like this takes.
  int64_t bytes(const Batch& batch);
  /// Collective. Gives, by node type, a row for each seed. The rows are on the device until the
  /// next call. They are undefined for a type that has no seeds, or has no input yet.
  std::vector<at::Tensor> run(const Batch& batch);
  /// Waits for the last batch. Unlike a copy of its rows, this notices a rank that has gone silent.
  void finish() const;

 private:
  void build(Tape& tape, Feeds& feeds);

  Sources sources_;
  const Model& model_;
  SampleForm form_;
  RowTables tables_;
  bool skip_last_self_;
  const Batch* batch_ = nullptr;
  Routine routine_;
  std::unique_ptr<backend::Mark> end_;
  std::vector<Value> outputs_;
};

}  // namespace squall::fused

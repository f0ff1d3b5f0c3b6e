#pragma once

#include "serve/answers/inquiry.h"
#include "serve/answers/raw_inputs.h"
#include "serve/answers/stored_states.h"

namespace squall {

/// Predicts the labels of nodes and of pairs.
struct Labeller {
  /// Gives `predictions` and, where each item has one class, `classes`, as `infer` writes them.
  Reply predict(const Inquiry& inquiry, const Overlay& overlay) const;

  LoadedModel& model;
  const StoredStates& stored;
  const NodeNames& names;
  const RawInputs& raw;
};

/// A list of numbers for each row.
Reply as_reply(const RowView& rows);

}  // namespace squall

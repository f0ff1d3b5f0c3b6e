#pragma once

#include <span>

#include "base/buffer.h"
#include "base/ids.h"

namespace squall {

/// The tokens of several texts, end to end and without padding. A language model needs at least one
/// for each.
struct TokenLists {
  /// Text i has the tokens [offsets[i], offsets[i + 1]).
  Buffer<int64_t> offsets = {0};
  Buffer<int32_t> tokens;
  /// For each text, the number that decides its dropout.
  Buffer<OriginalId> ids;

  int64_t size() const { return std::ssize(ids); }
  int64_t length(int64_t text) const { return offsets[text + 1] - offsets[text]; }
  std::span<const int32_t> operator[](int64_t text) const {
    return std::span(tokens).subspan(offsets[text], length(text));
  }

  void push_back(std::span<const int32_t> text, OriginalId id = {}) {
    tokens.insert(tokens.end(), text.begin(), text.end());
    offsets.push_back(std::ssize(tokens));
    ids.push_back(id);
  }
};

}  // namespace squall

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/ids.h"

namespace squall {

/// Strings stored end to end.
class Texts {
 public:
  int64_t size() const { return std::ssize(offsets_) - 1; }
  std::string_view operator[](int64_t index) const {
    return std::string_view(bytes_).substr(offsets_[index], offsets_[index + 1] - offsets_[index]);
  }
  void push_back(std::string_view text) {
    bytes_.append(text);
    offsets_.push_back(std::ssize(bytes_));
  }

 private:
  Buffer<int64_t> offsets_ = {0};
  std::string bytes_;
};

/// The user's own ids for some nodes of one type: all integers or all text.
struct RawIds {
  bool is_text = false;
  Buffer<int64_t> integers;
  Texts texts;

  int64_t size() const { return is_text ? texts.size() : std::ssize(integers); }
  std::string spell(int64_t index) const {
    return is_text ? std::string(texts[index]) : std::to_string(integers[index]);
  }

  RawIds select(std::span<const LocalId> places) const {
    RawIds chosen{is_text};
    for (const LocalId place : places)
      is_text ? chosen.texts.push_back(texts[place]) : chosen.integers.push_back(integers[place]);
    return chosen;
  }
};

}  // namespace squall

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "base/buffer.h"
#include "base/error.h"

namespace squall {

/// A sequence of arrays in one buffer. Each is preceded by its length and padded to 8 bytes.
class Message {
 public:
  /// Adds an array for the caller to fill. The span is valid until the next array is added.
  template <typename T>
  std::span<T> add(size_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= kWordBytes);
    const uint64_t length = count * sizeof(T);
    const size_t start = bytes_.size();
    bytes_.resize(start + kWordBytes + padded(length));
    std::memset(bytes_.data() + bytes_.size() - kWordBytes, 0, kWordBytes);
    std::memcpy(bytes_.data() + start, &length, kWordBytes);
    return {reinterpret_cast<T*>(bytes_.data() + start + kWordBytes), count};
  }

  template <typename Values>
  void put(const Values& values) {
    std::ranges::copy(values, add<std::ranges::range_value_t<Values>>(values.size()).begin());
  }

  /// The next array, in the order in which they were added. It lives as long as the message.
  template <typename T>
  std::span<T> take() {
    ensure(taken_ + kWordBytes <= bytes_.size(), "a message holds another array");
    uint64_t length = 0;
    std::memcpy(&length, bytes_.data() + taken_, kWordBytes);
    const size_t start = taken_ + kWordBytes;
    ensure(length <= bytes_.size() - start, "an array lies within its message");
    taken_ = start + padded(length);
    return {reinterpret_cast<T*>(bytes_.data() + start), length / sizeof(T)};
  }

  /// Adds 64-bit ids or counts, none of them negative, in 32 bits each if they all fit. Read them
  /// back with `take_narrow`.
  template <typename Values>
  void put_narrow(const Values& values) {
    uint64_t all = 0;
    for (const auto value : values) all |= static_cast<uint64_t>(value);
    const auto narrow = add<uint32_t>(all >> 32 == 0 ? values.size() : 0);
    for (size_t i = 0; i < narrow.size(); ++i) narrow[i] = static_cast<uint32_t>(values[i]);
    put(std::span(values).first(values.size() - narrow.size()));
  }

  template <typename T>
  Buffer<T> take_narrow() {
    const auto narrow = take<uint32_t>();
    const auto wide = take<T>();
    Buffer<T> values(narrow.size() + wide.size());
    std::ranges::transform(narrow, values.begin(), [](uint32_t value) { return T{value}; });
    std::ranges::copy(wide, values.begin());
    return values;
  }

  Buffer<std::byte>& bytes() { return bytes_; }

 private:
  static constexpr size_t kWordBytes = 8;
  static size_t padded(size_t length) {
    return (length + kWordBytes - 1) / kWordBytes * kWordBytes;
  }

  Buffer<std::byte> bytes_;
  size_t taken_ = 0;
};

}  // namespace squall

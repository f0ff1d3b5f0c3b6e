#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace squall::api {

/// A row-major array, kept alive by `owner` if it has one.
template <typename T>
struct Values {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t width = 1;
  std::shared_ptr<const void> owner;

  std::span<T> all() const { return {data, static_cast<size_t>(rows * width)}; }
  std::span<T> row(int64_t index) const { return all().subspan(index * width, width); }
};

using Ids = Values<int64_t>;
using Floats = Values<float>;
using Nodes = std::span<const int64_t>;

}  // namespace squall::api

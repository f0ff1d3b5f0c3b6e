#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "squall/ids.h"

namespace squall::api {

/// Where an array is, in the numbers of DLPack's `DLDevice`.
struct Memory {
  static constexpr int32_t kHost = 1, kCuda = 2;
  int32_t type = kHost;
  int32_t index = 0;
};

/// A row-major array, kept alive by `owner` if it has one. It is in host memory, unless it comes
/// from a loader that was given a device.
template <typename T>
struct Values {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t width = 1;
  std::shared_ptr<const void> owner;
  Memory memory;

  std::span<T> all() const { return {data, static_cast<size_t>(rows * width)}; }
  std::span<T> row(int64_t index) const { return all().subspan(index * width, width); }
};

/// Global ids, or places within a batch.
using Ids = Values<int64_t>;
using Floats = Values<float>;
/// Global ids, by which every function names nodes unless it takes `Originals`.
using Nodes = std::span<const int64_t>;

/// Rows of the input tables, as a result and as an argument.
using OriginalIds = Values<OriginalId>;
using Originals = std::span<const OriginalId>;

}  // namespace squall::api

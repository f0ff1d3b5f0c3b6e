// The matrices, views of rows and lists of edges that kernels work on. None of them needs torch.
#pragma once

#include <memory>
#include <span>

#include <array>
#include "base/buffer.h"
#include "base/ids.h"

namespace squall {

/// Row-major floats, kept alive by `owner`.
struct Matrix {
  float* data = nullptr;
  int64_t rows = 0;
  int64_t width = 0;
  std::shared_ptr<void> owner;

  /// Makes a matrix whose values are not initialised.
  static Matrix allocate(int64_t rows, int64_t width);
  static Matrix zeros(int64_t rows, int64_t width);

  float* row(int64_t index) const { return data + index * width; }
  Buffer<float*> row_pointers() const;
  std::span<float> values() const { return {data, static_cast<size_t>(rows * width)}; }
};

/// Pointers to rows of floats that stay wherever they are: in a mapped file, a table or a message.
/// `owner` keeps alive any of the rows that would otherwise be freed.
struct RowView {
  Buffer<const float*> rows;
  int64_t width = 0;
  std::shared_ptr<const void> owner;

  static RowView of(const Matrix& matrix);

  int64_t size() const { return std::ssize(rows); }
  void copy_to(float* out) const;
  Matrix gather() const;
  /// Fills `out` with pointers to the rows at these places.
  void select(std::span<const LocalId> places, Buffer<const float*>& out) const;
};

/// Returns one owner that keeps both of the given owners alive.
inline std::shared_ptr<const void> both(const std::shared_ptr<const void>& first,
                                        const std::shared_ptr<const void>& second) {
  return std::make_shared<std::array<std::shared_ptr<const void>, 2>>(std::array{first, second});
}

/// The edges of one relation in a batch, grouped by destination. A "segment" is the edges that
/// enter one destination. A destination without edges has no segment.
struct Segments {
  /// The local id of each segment's destination, in rising order.
  Buffer<LocalId> rows;
  /// Segment i has the sources [offsets[i], offsets[i + 1]).
  Buffer<int64_t> offsets = {0};
  Buffer<LocalId> sources;
  /// The divisor of each segment's mean. It is filled in only when a source may stand for the sum
  /// of several nodes; otherwise the divisor is the number of sources.
  Buffer<int32_t> degrees;

  /// Makes segments in which each of the first `count` nodes is its own only source.
  static Segments identity(int64_t count);

  int64_t size() const { return std::ssize(rows); }
  int64_t degree(int64_t i) const {
    return degrees.empty() ? offsets[i + 1] - offsets[i] : degrees[i];
  }
  /// The sources of the segments [first, end), end to end.
  std::span<const LocalId> sources_of(int64_t first, int64_t end) const {
    return std::span(sources).subspan(offsets[first], offsets[end] - offsets[first]);
  }
};

using SharedSegments = std::shared_ptr<const Segments>;

/// Points to `segments` without owning them. They must live until the backward pass is over.
inline SharedSegments borrow(const Segments& segments) { return {SharedSegments(), &segments}; }

}  // namespace squall

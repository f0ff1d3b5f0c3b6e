// What kernels work on. None of it needs torch.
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

  /// Its values are not initialised.
  static Matrix allocate(int64_t rows, int64_t width);
  static Matrix zeros(int64_t rows, int64_t width);

  float* row(int64_t index) const { return data + index * width; }
  Buffer<float*> row_pointers() const;
  std::span<float> values() const { return {data, static_cast<size_t>(rows * width)}; }
};

/// Rows of floats that stay wherever they are: in a mapped file, a table or a message. `owner`
/// keeps alive those that nothing else does.
struct RowView {
  Buffer<const float*> rows;
  int64_t width = 0;
  std::shared_ptr<const void> owner;

  static RowView of(const Matrix& matrix);

  int64_t size() const { return std::ssize(rows); }
  void copy_to(float* out) const;
  Matrix gather() const;
  /// `out` becomes the rows at these places.
  void select(std::span<const LocalId> places, Buffer<const float*>& out) const;
};

/// An owner that keeps two alive.
inline std::shared_ptr<const void> both(const std::shared_ptr<const void>& first,
                                        const std::shared_ptr<const void>& second) {
  return std::make_shared<std::array<std::shared_ptr<const void>, 2>>(std::array{first, second});
}

/// The edges of one relation in a batch, by destination. Destinations without any are left out.
struct Segments {
  /// Each segment's destination. Rising.
  Buffer<LocalId> rows;
  /// Segment i has the sources [offsets[i], offsets[i + 1]).
  Buffer<int64_t> offsets = {0};
  Buffer<LocalId> sources;
  /// What each segment's mean divides by, if some sources stand for the sum of several.
  Buffer<int32_t> degrees;

  /// Each of the first `count` nodes as its own only source.
  static Segments identity(int64_t count);

  int64_t size() const { return std::ssize(rows); }
  int64_t degree(int64_t i) const {
    return degrees.empty() ? offsets[i + 1] - offsets[i] : degrees[i];
  }
  /// Those of the segments [first, end).
  std::span<const LocalId> sources_of(int64_t first, int64_t end) const {
    return std::span(sources).subspan(offsets[first], offsets[end] - offsets[first]);
  }
};

using SharedSegments = std::shared_ptr<const Segments>;

/// For segments that live until the backward pass is over.
inline SharedSegments borrow(const Segments& segments) { return {SharedSegments(), &segments}; }

}  // namespace squall

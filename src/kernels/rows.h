// What kernels work on. None of it needs torch.
#pragma once

#include <memory>
#include <span>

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
};

/// The edges of one relation in a batch, by destination. Destinations without any are left out.
struct Segments {
  /// Each segment's destination. Rising.
  Buffer<LocalId> rows;
  /// Segment i has the sources [offsets[i], offsets[i + 1]).
  Buffer<int64_t> offsets = {0};
  Buffer<LocalId> sources;

  /// Each of the first `count` nodes as its own only source.
  static Segments identity(int64_t count);

  int64_t size() const { return std::ssize(rows); }
};

}  // namespace squall

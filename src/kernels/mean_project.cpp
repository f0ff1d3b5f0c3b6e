// Rows are averaged straight from where they are stored, a tile of segments at a time, and each
// tile is multiplied while it is still in cache and the next one's rows are on their way. Work is
// done only for segments that have edges. The backward pass keeps the means, unless they are just
// the rows. For a table's gradient it sorts the edges by source, so that each row is written once,
// by one thread.
#include "kernels/mean_project.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/parallel.h"
#include "kernels/simd.h"

namespace squall {
namespace {

constexpr int64_t kTileRows = 48;
constexpr int64_t kRunRows = 16 * kTileRows;

/// Rows that lie a power of two apart would crowd into a few of the cache's sets.
int64_t padded(int64_t width) { return (divide_up(width, 16) | 1) * 16; }

Matrix padded_copy(const Matrix& matrix) {
  Matrix copy = Matrix::allocate(matrix.rows, padded(matrix.width));
  for (int64_t i = 0; i < matrix.rows; ++i) std::copy_n(matrix.row(i), matrix.width, copy.row(i));
  return copy;
}

/// A copy pays only for a weight that many rows meet.
Matrix for_products(const Matrix& weight, int64_t rows) {
  return rows > kTileRows ? padded_copy(weight) : weight;
}

struct SavedTerm {
  int table;
  std::shared_ptr<const RowView> rows;
  SharedSegments segments;
  Matrix weight;
  int output;
  /// Where they are kept.
  Matrix means;
};

/// Gives the means of a run of segments, tile after tile.
class MeanTiles {
 public:
  /// Without `reuse`, it fills in those that the term keeps.
  MeanTiles(const SavedTerm& term, int64_t first, int64_t last, bool reuse)
      : term_(term), last_(last), reuse_(reuse) {
    look_up(first);
  }

  const float* next(int64_t begin, int64_t count) {
    const Segments& segments = *term_.segments;
    float* means = scratch_.empty() ? term_.means.row(begin) : scratch_.data();
    if (!reuse_) {
      std::array<float, kTileRows> scales{};
      for (int64_t i = 0; i < count; ++i) scales[i] = 1 / float(segments.degree(begin + i));
      simd::sum_runs(rows_, std::span(segments.offsets).subspan(begin, count + 1), scales,
                     term_.rows->width, means);
    }
    look_up(begin + count);
    return means;
  }

  /// What the next tile reads.
  simd::Upcoming upcoming;

 private:
  void look_up(int64_t begin) {
    const int64_t end = std::min(last_, begin + kTileRows);
    if (reuse_) {
      rows_.clear();
      for (int64_t i = begin; i < end; ++i) rows_.push_back(term_.means.row(i));
    } else {
      term_.rows->select(term_.segments->sources_of(begin, end), rows_);
    }
    upcoming = {rows_, term_.rows->width};
  }

  const SavedTerm& term_;
  int64_t last_;
  bool reuse_;
  Buffer<const float*> rows_;
  Buffer<float> scratch_ = Buffer<float>(term_.means.rows == 0 ? kTileRows * term_.rows->width : 0);
};

void forward_term(const SavedTerm& term, const Matrix& output) {
  const Segments& segments = *term.segments;
  const Matrix weight = for_products(term.weight, segments.size());
  parallel_for(segments.size(), kRunRows, [&](int64_t first, int64_t last) {
    MeanTiles tiles(term, first, last, false);
    std::array<float*, kTileRows> targets{};
    for (int64_t begin = first; begin < last; begin += kTileRows) {
      const int64_t count = std::min(kTileRows, last - begin);
      for (int64_t i = 0; i < count; ++i) targets[i] = output.row(segments.rows[begin + i]);
      simd::multiply_add({.a = tiles.next(begin, count),
                          .a_row_stride = term.weight.rows,
                          .b = weight.data,
                          .b_stride = weight.width,
                          .c = std::span(targets).first(count),
                          .depth = term.weight.rows,
                          .width = output.width,
                          .upcoming = &tiles.upcoming});
    }
  });
}

/// Returns the weight's gradient. If there are `shares`, their row i becomes what each source of
/// segment i receives.
at::Tensor backward_term(const SavedTerm& term, const Matrix& gradient, const Matrix& shares) {
  const Segments& segments = *term.segments;
  const int64_t in = term.weight.rows, out = term.weight.width;
  const Matrix transposed =
      shares.rows > 0 ? for_products(as_matrix(as_tensor(term.weight).t()), shares.rows) : Matrix{};
  const int64_t part_rows =
      std::max(kRunRows, kTileRows * divide_up(segments.size(), kTileRows * kGradientParts));
  const Matrix parts = Matrix::allocate(divide_up(segments.size(), part_rows), in * out);
  parallel_for(segments.size(), part_rows, [&](int64_t first, int64_t last) {
    const Buffer<float*> part = Matrix{parts.row(first / part_rows), in, out}.row_pointers();
    const Matrix tile = Matrix::allocate(kTileRows, padded(out));
    MeanTiles tiles(term, first, last, term.means.rows > 0);
    for (int64_t begin = first; begin < last; begin += kTileRows) {
      const int64_t count = std::min(kTileRows, last - begin);
      for (int64_t i = 0; i < count; ++i) {
        if (begin + i + 8 < last)
          simd::prefetch_row(gradient.row(segments.rows[begin + i + 8]), out);
        std::copy_n(gradient.row(segments.rows[begin + i]), out, tile.row(i));
      }
      simd::multiply_add({.a = tiles.next(begin, count),
                          .a_row_stride = 1,
                          .a_depth_stride = in,
                          .b = tile.data,
                          .b_stride = tile.width,
                          .c = part,
                          .depth = count,
                          .width = out,
                          .overwrite = begin == first,
                          .upcoming = &tiles.upcoming});
      if (shares.rows == 0) continue;
      for (int64_t i = 0; i < count; ++i) {
        const auto degree = static_cast<float>(segments.degree(begin + i));
        if (degree > 1) simd::scale(tile.row(i), 1 / degree, out);
      }
      simd::multiply_add({.a = tile.data,
                          .a_row_stride = tile.width,
                          .b = transposed.data,
                          .b_stride = transposed.width,
                          .c = Matrix{shares.row(begin), count, in}.row_pointers(),
                          .depth = out,
                          .width = in,
                          .overwrite = true});
    }
  });
  for (int64_t i = 1; i < parts.rows; ++i) simd::add_scaled(parts.data, parts.row(i), 1, in * out);
  return as_tensor({parts.data, in, out, parts.owner});
}

/// Sums, for each of a table's rows, the shares of the segments that read it.
at::Tensor collect_shares(int64_t rows, std::span<const Segments* const> readers,
                          const Matrix& shares) {
  Buffer<int64_t> offsets(rows + 2, 0);
  for (const Segments* segments : readers) {
    for (const LocalId source : segments->sources) ++offsets[source + 2];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  Buffer<const float*> by_source(offsets.back());
  const float* share = shares.data;
  for (const Segments* segments : readers) {
    for (int64_t i = 0; i < segments->size(); ++i, share += shares.width) {
      for (const LocalId source : segments->sources_of(i, i + 1))
        by_source[offsets[source + 1]++] = share;
    }
  }
  const Matrix gradient = Matrix::allocate(rows, shares.width);
  parallel_for(rows, 1 << 10, [&](int64_t begin, int64_t end) {
    simd::sum_runs(std::span(by_source).subspan(offsets[begin]),
                   std::span(offsets).subspan(begin, end - begin + 1), {}, shares.width,
                   gradient.row(begin));
  });
  return as_tensor(gradient);
}

/// The gradients of the tables, then of the weights, then of the bias.
Tensors backward(const std::vector<bool>& tables_wanted, const std::vector<SavedTerm>& terms,
                 int64_t width, const Tensors& output_gradients) {
  const std::vector<Matrix> gradients = as_matrices(output_gradients);
  Tensors results(tables_wanted.size() + terms.size());
  for (int t = 0; t < std::ssize(tables_wanted); ++t) {
    std::vector<size_t> own;
    std::vector<const Segments*> readers;
    int64_t share_rows = 0;
    for (size_t i = 0; i < terms.size(); ++i) {
      const SavedTerm& term = terms[i];
      if (term.table != t || term.segments->size() == 0 || gradients[term.output].rows == 0)
        continue;
      own.push_back(i);
      readers.push_back(term.segments.get());
      share_rows += term.segments->size();
    }
    if (own.empty()) continue;
    const RowView& table = *terms[own.front()].rows;
    const Matrix shares = Matrix::allocate(tables_wanted[t] ? share_rows : 0, table.width);
    int64_t next = 0;
    for (const size_t i : own) {
      const int64_t count = tables_wanted[t] ? terms[i].segments->size() : 0;
      results[tables_wanted.size() + i] = backward_term(terms[i], gradients[terms[i].output],
                                                        {shares.row(next), count, table.width});
      next += count;
    }
    if (tables_wanted[t]) results[t] = collect_shares(table.size(), readers, shares);
  }
  results.push_back(sum_rows(gradients, width));
  return results;
}

}  // namespace

Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias) {
  Tensors inputs;
  std::vector<bool> tables_wanted;
  for (const Table& table : tables) {
    inputs.push_back(table.handle);
    tables_wanted.push_back(wants_gradient(table.handle));
  }
  for (const Term& term : terms) inputs.push_back(term.weight);
  inputs.push_back(bias);
  const bool trains = std::ranges::any_of(inputs, wants_gradient);

  const std::vector<Matrix> outputs = start_outputs(output_rows, bias);
  std::vector<SavedTerm> saved;
  for (const auto& [table, segments, weight, output] : terms) {
    const bool keep_means = trains && std::ssize(segments->sources) > segments->size();
    saved.push_back({table, tables[table].rows, segments, as_matrix(weight), output,
                     Matrix::allocate(keep_means ? segments->size() : 0, weight.size(0))});
    forward_term(saved.back(), outputs[output]);
  }
  Tensors results = as_tensors(outputs);
  record_backward(inputs, results,
                  std::bind_front(backward, tables_wanted, std::move(saved), bias.size(0)));
  return results;
}

}  // namespace squall

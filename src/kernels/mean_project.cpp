// Rows are averaged straight from where they are stored, a tile of segments at a time, and each
// tile is multiplied while it is still in cache. Work is done only for segments that have edges.
// The backward pass keeps the means. For a table's gradient it sorts the edges by source, so that
// each row is written once, by one thread.
#include "kernels/mean_project.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/parallel.h"
#include "kernels/simd.h"

namespace squall {
namespace {

constexpr int64_t kTileRows = 96;
/// A weight's gradient is the sum of at most this many parts, however many threads there are.
constexpr int64_t kMostParts = 16;

struct SavedTerm {
  int table;
  const Segments* segments;
  Matrix weight;
  int output;
  Matrix means;
};

struct TableShape {
  int64_t rows, width;
  bool wants_gradient;
};

std::vector<float*> row_pointers(float* data, int64_t rows, int64_t width) {
  std::vector<float*> pointers(rows);
  for (int64_t i = 0; i < rows; ++i) pointers[i] = data + i * width;
  return pointers;
}

void forward_term(const RowView& table, const SavedTerm& term, const Matrix& output) {
  const Segments& segments = *term.segments;
  parallel_for(segments.size(), kTileRows, [&](int64_t begin, int64_t end) {
    Buffer<float> scratch(term.means.data == nullptr ? kTileRows * table.width : 0);
    float* means = scratch.empty() ? term.means.row(begin) : scratch.data();
    const size_t count = end - begin;
    simd::reduce_segments(table, std::span(segments.offsets).subspan(begin, count + 1),
                          segments.sources, simd::Reduce::kMean, means);
    std::array<float*, kTileRows> targets{};
    for (size_t i = 0; i < count; ++i) targets[i] = output.row(segments.rows[begin + i]);
    simd::multiply_add({means, table.width, 1, term.weight.data, std::span(targets).first(count),
                        table.width, output.width});
  });
}

/// Returns the weight's gradient. If `shares` is given, its row i becomes what each source of
/// segment i receives.
at::Tensor backward_term(const SavedTerm& term, const Matrix& gradient, float* shares) {
  const Segments& segments = *term.segments;
  const int64_t in = term.weight.rows, out = term.weight.width;
  const Matrix transposed = shares != nullptr ? as_matrix(as_tensor(term.weight).t()) : Matrix{};
  const int64_t part_rows =
      kTileRows * std::max<int64_t>(8, divide_up(segments.size(), kTileRows * kMostParts));
  const Matrix parts = Matrix::allocate(divide_up(segments.size(), part_rows), in * out);

  parallel_for(segments.size(), part_rows, [&](int64_t first, int64_t last) {
    float* part = parts.row(first / part_rows);
    std::fill_n(part, in * out, 0.0F);
    const std::vector<float*> part_pointers = row_pointers(part, in, out);
    const Matrix tile = Matrix::allocate(kTileRows, out);
    for (int64_t begin = first; begin < last; begin += kTileRows) {
      const int64_t count = std::min(kTileRows, last - begin);
      for (int64_t i = 0; i < count; ++i) {
        simd::prefetch_row(term.means.row(begin + i), in);
        std::copy_n(gradient.row(segments.rows[begin + i]), out, tile.row(i));
      }
      simd::multiply_add({term.means.row(begin), 1, in, tile.data, part_pointers, count, out});
      if (shares == nullptr) continue;
      for (int64_t i = 0; i < count; ++i) {
        const auto degree =
            static_cast<float>(segments.offsets[begin + i + 1] - segments.offsets[begin + i]);
        if (degree > 1) simd::scale(tile.row(i), 1 / degree, out);
      }
      std::fill_n(shares + begin * in, count * in, 0.0F);
      simd::multiply_add({tile.data, out, 1, transposed.data,
                          row_pointers(shares + begin * in, count, in), out, in});
    }
  });
  for (int64_t i = 1; i < parts.rows; ++i) simd::add_scaled(parts.data, parts.row(i), 1, in * out);
  return as_tensor({parts.data, in, out, parts.owner});
}

/// Sums, for each row of a table, the shares of the segments that read it.
at::Tensor collect_shares(const TableShape& table, std::span<const Segments* const> readers,
                          const Matrix& shares) {
  Buffer<int64_t> offsets(table.rows + 2, 0);
  for (const Segments* segments : readers) {
    for (const LocalId source : segments->sources) ++offsets[source + 2];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  Buffer<LocalId> by_source(offsets.back());
  LocalId share = 0;
  for (const Segments* segments : readers) {
    for (int64_t i = 0; i < segments->size(); ++i, ++share) {
      for (int64_t edge = segments->offsets[i]; edge < segments->offsets[i + 1]; ++edge) {
        by_source[offsets[segments->sources[edge] + 1]++] = share;
      }
    }
  }
  const RowView view = RowView::of(shares);
  at::Tensor gradient = at::empty({table.rows, table.width});
  auto* out = gradient.data_ptr<float>();
  parallel_for(table.rows, 1 << 10, [&](int64_t begin, int64_t end) {
    simd::reduce_segments(view, std::span(offsets).subspan(begin, end - begin + 1), by_source,
                          simd::Reduce::kSum, out + begin * table.width);
  });
  return gradient;
}

at::Tensor sum_rows(std::span<const Matrix> matrices, int64_t width) {
  const Matrix sum = Matrix::zeros(1, width);
  for (const Matrix& matrix : matrices) {
    for (int64_t i = 0; i < matrix.rows; ++i) simd::add_scaled(sum.data, matrix.row(i), 1, width);
  }
  return as_tensor(sum).view({width});
}

/// The gradients of the tables, then of the weights, then of the bias.
Tensors backward(const std::vector<TableShape>& tables, const std::vector<SavedTerm>& terms,
                 int64_t width, const Tensors& output_gradients) {
  std::vector<Matrix> gradients;
  for (const at::Tensor& gradient : output_gradients) {
    gradients.push_back(gradient.defined() ? as_matrix(gradient) : Matrix{});
  }
  Tensors results(tables.size() + terms.size());
  for (int t = 0; t < std::ssize(tables); ++t) {
    std::vector<size_t> own;
    std::vector<const Segments*> readers;
    int64_t share_rows = 0;
    for (size_t i = 0; i < terms.size(); ++i) {
      const SavedTerm& term = terms[i];
      if (term.table != t || term.segments->size() == 0 || gradients[term.output].rows == 0)
        continue;
      own.push_back(i);
      readers.push_back(term.segments);
      share_rows += term.segments->size();
    }
    const bool wanted = tables[t].wants_gradient && !own.empty();
    const Matrix shares = wanted ? Matrix::allocate(share_rows, tables[t].width) : Matrix{};
    int64_t next = 0;
    for (const size_t i : own) {
      results[tables.size() + i] =
          backward_term(terms[i], gradients[terms[i].output], wanted ? shares.row(next) : nullptr);
      next += terms[i].segments->size();
    }
    if (wanted) results[t] = collect_shares(tables[t], readers, shares);
  }
  results.push_back(sum_rows(gradients, width));
  return results;
}

}  // namespace

Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias) {
  Tensors inputs;
  std::vector<TableShape> shapes;
  for (const Table& table : tables) {
    inputs.push_back(table.handle);
    shapes.push_back({table.rows->size(), table.rows->width, wants_gradient(table.handle)});
  }
  for (const Term& term : terms) inputs.push_back(term.weight);
  inputs.push_back(bias);
  const bool keep_means = std::ranges::any_of(inputs, wants_gradient);

  const Matrix start = as_matrix(bias.view({1, -1}));
  std::vector<Matrix> outputs;
  for (const int64_t rows : output_rows) {
    const Matrix& output = outputs.emplace_back(Matrix::allocate(rows, start.width));
    parallel_for(rows, 1 << 12, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) std::ranges::copy(start.values(), output.row(i));
    });
  }
  std::vector<SavedTerm> saved;
  for (const auto& [table, segments, weight, output] : terms) {
    const RowView& rows = *tables[table].rows;
    saved.push_back({table, segments, as_matrix(weight), output,
                     keep_means ? Matrix::allocate(segments->size(), rows.width) : Matrix{}});
    forward_term(rows, saved.back(), outputs[output]);
  }

  Tensors results(outputs.size());
  std::ranges::transform(outputs, results.begin(), as_tensor);
  record_backward(inputs, results,
                  std::bind_front(backward, shapes, std::move(saved), start.width));
  return results;
}

}  // namespace squall

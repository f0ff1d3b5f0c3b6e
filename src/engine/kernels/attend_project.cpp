// Computes attention without projecting the sources. A head's dot product with a source and its
// weighted sum are both linear in the source's row. So each head scores and sums the rows as they
// are stored, and only the sum is projected: once for a destination instead of once for each
// source. A segment's rows come from memory once for all of that.
//
// The forward pass keeps one number for each edge and head, and the backward pass reads the rows
// again. Every sum is taken in an order that does not depend on the number of threads.
#include "engine/kernels/attend_project.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

constexpr int64_t kTileRows = 24;
constexpr int64_t kRunRows = 8 * kTileRows;

Matrix transpose(const Matrix& matrix) { return as_matrix(as_tensor(matrix).t()); }

struct SavedTerm {
  Scoring scoring;
  int64_t heads;
  int table, output;
  std::shared_ptr<const RowView> rows;
  SharedSegments segments;
  /// In `keys_by_column`, each row is a column of `keys`.
  Matrix keys, keys_by_column, queries, values, bias;
  /// The attention weight of each edge and head. A weight is never negative, so its sign bit is
  /// used to record the sign of the score, from which the backward pass gets the LeakyReLU's slope.
  Matrix weights;

  int64_t in() const { return values.rows; }
  int64_t out() const { return values.width; }
  int64_t depth() const { return out() / heads; }
};

/// One part of the gradients of a term's weights. Each run of segments adds to the part that its
/// position selects, whichever thread runs it, and the parts are added up at the end.
struct Gradients {
  Matrix keys, values, bias;
};

/// Works on up to `kTileRows` segments at a time, with two shapes of matrix. A "narrow" matrix has
/// one row for each segment, as wide as the output. In a "wide" one, a segment's row holds one
/// vector for each head, and each of those is as wide as the table.
class Tile {
 public:
  Tile(const SavedTerm& term, int64_t last) : term_(term), last_(last) {}

  void forward(int64_t begin, const Matrix& output) {
    enter(begin);
    for (int64_t i = 0; i < count_; ++i) {
      const simd::RowPointers rows = rows_of(i);
      float* weights = term_.weights.row(segments_.offsets[begin + i]);
      simd::dot_rows(rows, probes_of(i), heads_, in_, weights);
      for (int64_t head = 0; head < heads_; ++head) softmax(i, head, weights + head, rows.size());
      factors_.resize(rows.size() * heads_);
      for (size_t at = 0; at < factors_.size(); ++at) factors_[at] = std::abs(weights[at]);
      simd::mix_rows({rows, in_, factors_.data(), heads_, 1, heads_, sums_.row(i)});
    }
    const Buffer<float*> targets = dest_rows(output);
    narrow(sums_, term_.values, targets);
    for (size_t i = 0; i < targets.size() && term_.bias.rows > 0; ++i)
      simd::add_scaled(targets[i], term_.bias.data, 1, output.width);
  }

  /// Runs the backward pass for the tile that starts at segment `begin`. If `shares` has data, each
  /// edge's row of it is set to the gradient that the edge passes to its source.
  void backward(int64_t begin, const Matrix& gradient, const Matrix& values_by_column,
                const Gradients& sums, const Matrix& query_gradient, const Matrix& shares) {
    enter(begin);
    const Matrix own = copy_dest_rows(gradient), pulls = wide(), probe_gradients = wide();
    widen(own, values_by_column, pulls);
    for (int64_t i = 0, edge = 0; i < count_; ++i) {
      const simd::RowPointers rows = rows_of(i);
      const int64_t edges = std::ssize(rows);
      // The first half of `factors_` gets the weight of each edge and head. The second half gets
      // the weight's gradient, which `differentiate` turns into the score's.
      factors_.resize(2 * edges * heads_);
      float* second = &factors_[edges * heads_];
      simd::dot_rows(rows, pulls.row(i), heads_, in_, second);
      for (int64_t head = 0; head < heads_; ++head) differentiate(i, head, edges, query_gradient);
      simd::mix_rows({rows, in_, factors_.data(), heads_, 1, heads_, sums_.row(i)});
      simd::mix_rows({rows, in_, second, heads_, 1, heads_, probe_gradients.row(i)});
      if (shares.data != nullptr) share_out(pulls.row(i), probes_of(i), edges, shares.row(edge));
      edge += edges;
      simd::add_scaled(sums.bias.data, own.row(i), 1, own.width);
      if (additive_) simd::add_scaled(sums.keys.data, probe_gradients.row(i), 1, heads_ * in_);
    }
    add_outer(sums_, own, sums.values);
    if (additive_) return;
    add_outer(probe_gradients, queries_, sums.keys);
    narrow(probe_gradients, term_.keys, dest_rows(query_gradient));
  }

 private:
  Matrix wide() const { return Matrix::allocate(kTileRows, heads_ * in_); }

  void enter(int64_t begin) {
    begin_ = begin;
    count_ = std::min(kTileRows, last_ - begin);
    const int64_t end = begin + count_;
    term_.rows->select(segments_.sources_of(begin, std::min(last_, end + kTileRows)), rows_);
    asked_ = 0;
    upcoming_ = {std::span(rows_).subspan(segments_.offsets[end] - segments_.offsets[begin]), in_};
    if (additive_) return;
    queries_ = copy_dest_rows(term_.queries);
    widen(queries_, term_.keys_by_column, probes_);
  }

  simd::RowPointers rows_of(int64_t i) {
    constexpr int64_t kRowsAhead = 12;
    const int64_t* offsets = &segments_.offsets[begin_];
    const int64_t first = offsets[i] - offsets[0], end = offsets[i + 1] - offsets[0];
    for (; asked_ < std::min(end + kRowsAhead, std::ssize(rows_)); ++asked_)
      simd::prefetch_row(rows_[asked_], in_);
    return std::span(rows_).subspan(first, end - first);
  }

  /// Returns segment i's probes: for each head, the vector that a source's row is dotted with to
  /// score it.
  const float* probes_of(int64_t i) const {
    return additive_ ? term_.keys_by_column.data : probes_.row(i);
  }

  Buffer<float*> dest_rows(const Matrix& matrix) const {
    Buffer<float*> rows(count_);
    for (int64_t i = 0; i < count_; ++i) rows[i] = matrix.row(segments_.rows[begin_ + i]);
    return rows;
  }

  Matrix copy_dest_rows(const Matrix& matrix) const {
    const Buffer<float*> rows = dest_rows(matrix);
    return RowView{{rows.begin(), rows.end()}, matrix.width}.gather();
  }

  void softmax(int64_t i, int64_t head, float* scores, size_t edges) const {
    const float* end = scores + edges * heads_;
    const float query = additive_ ? term_.queries.row(segments_.rows[begin_ + i])[head] : 0;
    float most = -INFINITY, sum = 0;
    for (float* at = scores; at != end; at += heads_) {
      if (additive_) *at = std::max(*at + query, (*at + query) * kAttentionSlope);
      most = std::max(most, *at);
    }
    for (float* at = scores; at != end; at += heads_) {
      const float power = std::exp(*at - most);
      sum += power;
      // The weight takes the sign of the score. A score of zero counts as negative, because ATen's
      // LeakyReLU uses the negative slope there.
      *at = -std::copysign(power, 0 - *at);
    }
    for (float* at = scores; at != end; at += heads_) *at /= sum;
  }

  /// Turns the gradients of the weights, in the second half of `factors_`, into those of the
  /// scores. If all of a segment's scores have one sign, the query shifts them equally and has no
  /// effect. Its gradient is summed from differences of slopes so that it is then exactly zero, and
  /// not rounding noise that Adam would magnify.
  void differentiate(int64_t i, int64_t head, int64_t edges, const Matrix& query_gradient) {
    const float* kept = term_.weights.row(segments_.offsets[begin_ + i]);
    const int64_t size = edges * heads_;
    float *weights = factors_.data(), *gradients = weights + size, mean = 0, query = 0;
    for (int64_t at = head; at < size; at += heads_) {
      weights[at] = std::abs(kept[at]);
      mean += weights[at] * gradients[at];
    }
    const std::array<float, 2> slopes = {1, additive_ ? kAttentionSlope : 1};
    const float first_slope = slopes[int{std::signbit(kept[head])}];
    for (int64_t at = head; at < size; at += heads_) {
      const float gradient = weights[at] * (gradients[at] - mean);
      const float slope = slopes[int{std::signbit(kept[at])}];
      query += gradient * (slope - first_slope);
      gradients[at] = gradient * slope;
    }
    if (additive_) query_gradient.row(segments_.rows[begin_ + i])[head] = query;
  }

  void share_out(const float* pulls, const float* probes, int64_t edges, float* shares) {
    vectors_.clear();
    for (const float* first : {pulls, probes}) {
      for (int64_t head = 0; head < heads_; ++head) vectors_.push_back(first + head * in_);
    }
    by_edge_.resize(factors_.size());
    for (int64_t edge = 0; edge < edges; ++edge) {
      for (int64_t head = 0; head < heads_; ++head) {
        by_edge_[2 * edge * heads_ + head] = factors_[edge * heads_ + head];
        by_edge_[(2 * edge + 1) * heads_ + head] = factors_[(edges + edge) * heads_ + head];
      }
    }
    simd::mix_rows({vectors_, in_, by_edge_.data(), 1, 2 * heads_, edges, shares});
  }

  /// Adds each head of a wide matrix, times that head's columns of `weight`, to narrow rows.
  void narrow(const Matrix& from, const Matrix& weight, std::span<float* const> to) {
    for (int64_t head = 0; head < heads_; ++head) {
      simd::multiply_add({.a = from.data + head * in_,
                          .a_row_stride = from.width,
                          .b = weight.data + head * depth_,
                          .b_stride = weight.width,
                          .c = to,
                          .c_column = head * depth_,
                          .depth = in_,
                          .width = depth_,
                          .upcoming = &upcoming_});
    }
  }

  /// Sets each head of a wide matrix to that head's columns of a narrow one, times the transposed
  /// weight `by_column`.
  void widen(const Matrix& from, const Matrix& by_column, const Matrix& to) {
    const Buffer<float*> rows = to.row_pointers();
    for (int64_t head = 0; head < heads_; ++head) {
      simd::multiply_add({.a = from.data + head * depth_,
                          .a_row_stride = from.width,
                          .b = by_column.row(head * depth_),
                          .b_stride = in_,
                          .c = std::span(rows).first(count_),
                          .c_column = head * in_,
                          .depth = depth_,
                          .width = in_,
                          .overwrite = true,
                          .upcoming = &upcoming_});
    }
  }

  /// Adds to the transposed gradient of the weight that stands between a wide and a narrow matrix.
  void add_outer(const Matrix& wide_rows, const Matrix& narrow_rows, const Matrix& to) {
    const Buffer<float*> rows = to.row_pointers();
    for (int64_t head = 0; head < heads_; ++head) {
      simd::multiply_add({.a = narrow_rows.data + head * depth_,
                          .a_row_stride = 1,
                          .a_depth_stride = narrow_rows.width,
                          .b = wide_rows.data + head * in_,
                          .b_stride = wide_rows.width,
                          .c = std::span(rows).subspan(head * depth_, depth_),
                          .depth = count_,
                          .width = in_,
                          .upcoming = &upcoming_});
    }
  }

  const SavedTerm& term_;
  const Segments& segments_ = *term_.segments;
  const bool additive_ = term_.scoring == Scoring::kAdditive;
  const int64_t heads_ = term_.heads, in_ = term_.in(), depth_ = term_.depth();
  const int64_t last_;
  int64_t begin_ = 0, count_ = 0;
  /// The source rows of this tile's edges and of the next tile's. The first `asked_` of them have
  /// been prefetched.
  Buffer<const float*> rows_;
  int64_t asked_ = 0;
  simd::Upcoming upcoming_;
  Matrix queries_, probes_ = wide(), sums_ = wide();
  Buffer<float> factors_, by_edge_;
  Buffer<const float*> vectors_;
};

/// Adds each of the `shares` to its source's row. Only one thread writes a given row, and it takes
/// the edges in order, so the sums do not depend on the number of threads.
void scatter(const Matrix& shares, std::span<const LocalId> sources, const Matrix& to) {
  const int64_t threads = loop_threads();
  parallel_for(threads, 1, [&](int64_t thread, int64_t /*end*/) {
    constexpr size_t kAhead = 6;
    Buffer<size_t> own;
    for (size_t edge = 0; edge < sources.size(); ++edge) {
      if (threads == 1 || sources[edge] % threads == thread) own.push_back(edge);
    }
    for (size_t i = 0; i < own.size(); ++i) {
      if (i + kAhead < own.size()) simd::prefetch_row(to.row(sources[own[i + kAhead]]), to.width);
      simd::add_scaled(to.row(sources[own[i]]), shares.row(int64_t(own[i])), 1, to.width);
    }
  });
}

/// Returns the gradients of the term's keys, queries, values and bias, and adds to `table_gradient`
/// if that has rows. Each edge needs a row for its share of the table's gradient, so the segments
/// are taken in waves to limit that memory.
Tensors backward_term(const SavedTerm& term, const Matrix& gradient, const Matrix& table_gradient) {
  const Segments& segments = *term.segments;
  const Matrix values_by_column = transpose(term.values);
  const Matrix query_gradient = Matrix::zeros(term.queries.rows, term.queries.width);
  std::vector<Gradients> parts;
  while (std::ssize(parts) < std::min(kGradientParts, divide_up(segments.size(), kRunRows))) {
    parts.push_back({Matrix::zeros(term.keys.width, term.in()),
                     Matrix::zeros(term.out(), term.in()), Matrix::zeros(1, term.out())});
  }
  for (int64_t start = 0; start < segments.size(); start += kGradientParts * kRunRows) {
    const int64_t count = std::min(kGradientParts * kRunRows, segments.size() - start);
    const std::span<const LocalId> sources = segments.sources_of(start, start + count);
    const bool shared = table_gradient.rows > 0;
    const Matrix shares = Matrix::allocate(shared ? std::ssize(sources) : 0, term.in());
    parallel_for(count, kRunRows, [&](int64_t first, int64_t last) {
      Tile tile(term, start + last);
      for (int64_t begin = start + first; begin < start + last; begin += kTileRows) {
        const int64_t edge = segments.offsets[begin] - segments.offsets[start];
        tile.backward(begin, gradient, values_by_column, parts[first / kRunRows], query_gradient,
                      {shared ? shares.row(edge) : nullptr, 0, term.in()});
      }
    });
    if (shared) scatter(shares, sources, table_gradient);
  }
  const auto total = [&](Matrix Gradients::* member) {
    at::Tensor sum = as_tensor(parts.front().*member);
    for (const Gradients& part : std::span(parts).subspan(1)) sum.add_(as_tensor(part.*member));
    return sum;
  };
  return {total(&Gradients::keys).t(), as_tensor(query_gradient), total(&Gradients::values).t(),
          term.bias.rows > 0 ? total(&Gradients::bias).view({-1}) : at::Tensor()};
}

Tensors backward(const std::vector<bool>& tables_wanted, const std::vector<SavedTerm>& terms,
                 const Tensors& output_gradients) {
  const std::vector<Matrix> gradients = as_matrices(output_gradients);
  std::vector<Matrix> of_tables(tables_wanted.size());
  Tensors results(tables_wanted.size());
  for (const SavedTerm& term : terms) {
    Tensors own(4);
    if (term.segments->size() > 0 && gradients[term.output].rows > 0) {
      if (tables_wanted[term.table] && !results[term.table].defined()) {
        of_tables[term.table] = Matrix::zeros(term.rows->size(), term.in());
        results[term.table] = as_tensor(of_tables[term.table]);
      }
      own = backward_term(term, gradients[term.output], of_tables[term.table]);
    }
    results.insert(results.end(), own.begin(), own.end());
  }
  return results;
}

}  // namespace

Tensors attend_project(Scoring scoring, int64_t heads, std::span<const Table> tables,
                       std::span<const AttentionTerm> terms, std::span<const int64_t> output_rows,
                       int64_t width) {
  Tensors inputs;
  std::vector<bool> tables_wanted;
  for (const Table& table : tables) {
    inputs.push_back(table.handle);
    tables_wanted.push_back(wants_gradient(table.handle));
  }
  std::vector<Matrix> outputs;
  for (const int64_t rows : output_rows) outputs.push_back(Matrix::zeros(rows, width));
  std::vector<SavedTerm> saved;
  for (const auto& [table, segments, output, keys, queries, values, bias] : terms) {
    inputs.insert(inputs.end(), {keys, queries, values, bias});
    const SavedTerm& term = saved.emplace_back(
        scoring, heads, table, output, tables[table].rows, segments, as_matrix(keys),
        transpose(as_matrix(keys)), as_matrix(queries), as_matrix(values),
        bias.defined() ? as_matrix(bias.view({1, -1})) : Matrix(),
        Matrix::allocate(segments->offsets.back(), heads));
    parallel_for(segments->size(), kRunRows, [&](int64_t first, int64_t last) {
      Tile tile(term, last);
      for (int64_t begin = first; begin < last; begin += kTileRows)
        tile.forward(begin, outputs[term.output]);
    });
  }
  Tensors results(outputs.size());
  std::ranges::transform(outputs, results.begin(), as_tensor);
  record_backward(inputs, results, std::bind_front(backward, tables_wanted, std::move(saved)));
  return results;
}

}  // namespace squall

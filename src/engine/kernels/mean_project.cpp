// Computes a layer whose outputs are sums of terms, each a mean of source rows times a weight. The
// aim is to touch memory as little as possible. Rows are averaged straight from where they are
// stored, a tile of segments at a time, and a tile is multiplied while it is still in the cache and
// the next tile's rows are being prefetched. A run of destinations gets its bias, all its terms and
// its ReLU before it leaves the cache. A term costs nothing for a destination without edges.
//
// The means are kept for the backward pass, unless every segment has one source and they are just
// the rows. A weight's gradient is summed in a fixed number of parts. For a table's gradient the
// edges are sorted by source, so that one thread writes each row. No result therefore depends on
// the number of threads.
#include "engine/kernels/mean_project.h"

#include <algorithm>
#include <array>

#include "base/parallel.h"
#include "engine/kernels/row_sums.h"
#include "engine/kernels/simd.h"

namespace squall {
namespace {

constexpr int64_t kTileRows = 48;

struct SavedTerm {
  int table;
  std::shared_ptr<const RowView> rows;
  SharedSegments segments;
  Matrix weight;
  /// The mean of each segment, or a matrix without rows if the backward pass does not keep them.
  Matrix means;

  /// Returns the first segment whose destination is at least `row`.
  int64_t segment_at(int64_t row) const {
    return std::ranges::lower_bound(segments->rows, row) - segments->rows.begin();
  }
};

struct Output {
  Matrix values;
  /// The indices of the terms that add to this output and have at least one segment.
  std::vector<size_t> terms;
  int64_t run_rows = 0;
};

struct Layer {
  std::vector<SavedTerm> terms;
  std::vector<Output> outputs;
  std::vector<bool> tables_wanted;
  std::vector<std::shared_ptr<std::vector<RowView>>> loose_gradients;
  Finish finish;
};

/// Chooses how many destinations make a run. A run should be short enough to stay in the cache, yet
/// give each term enough segments to repay reading its weight, so sparse terms get longer runs.
int64_t choose_run_rows(const Layer& layer, const Output& output) {
  int64_t segments = 1;
  for (const size_t term : output.terms) segments += layer.terms[term].segments->size();
  const int64_t tiles = output.values.rows * std::ssize(output.terms) / segments;
  return kTileRows * std::max<int64_t>(12, 2 * tiles);
}

/// Gives the means of a run of segments, tile after tile.
class MeanTiles {
 public:
  /// With `reuse`, the means are read from those that the term kept. Otherwise they are computed,
  /// and stored in the term if it has room for them.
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

  /// The rows that the next tile reads, which the multiplication of this tile prefetches.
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

/// Adds the term to the rows [first_row, end_row) of `output`.
void forward_term(const SavedTerm& term, int64_t first_row, int64_t end_row, const Matrix& output) {
  const int64_t first = term.segment_at(first_row), last = term.segment_at(end_row);
  MeanTiles tiles(term, first, last, false);
  std::array<float*, kTileRows> targets{};
  for (int64_t begin = first; begin < last; begin += kTileRows) {
    const int64_t count = std::min(kTileRows, last - begin);
    for (int64_t i = 0; i < count; ++i) targets[i] = output.row(term.segments->rows[begin + i]);
    simd::multiply_add({.a = tiles.next(begin, count),
                        .a_row_stride = term.weight.rows,
                        .b = term.weight.data,
                        .b_stride = output.width,
                        .c = std::span(targets).first(count),
                        .depth = term.weight.rows,
                        .width = output.width,
                        .upcoming = &tiles.upcoming});
  }
}

void forward(const Layer& layer, const Output& output, std::span<const float> bias) {
  const Matrix& values = output.values;
  parallel_for(values.rows, output.run_rows, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) std::ranges::copy(bias, values.row(i));
    for (const size_t term : output.terms) forward_term(layer.terms[term], begin, end, values);
    float* run = values.row(begin);
    if (layer.finish == Finish::kRelu)
      simd::keep_where_positive(run, run, (end - begin) * values.width, run);
  });
}

struct TermGradients {
  /// The parts of the weight's gradient. A part that nothing was added to has no rows.
  std::array<Matrix, kGradientParts> parts;
  /// The weight's transpose and, for each segment, the "share" of the gradient that each of its
  /// sources receives. Both are empty unless the table wants a gradient.
  Matrix transposed, shares;
};

/// Adds to `part` of the weight's gradient and fills in the shares, for the run of destinations
/// that starts at `first_row`. `gradient` has the rows of that run alone.
void backward_term(const SavedTerm& term, int64_t first_row, const Matrix& gradient,
                   const TermGradients& results, Matrix& part) {
  const Segments& segments = *term.segments;
  const int64_t in = term.weight.rows, out = term.weight.width;
  const int64_t first = term.segment_at(first_row),
                last = term.segment_at(first_row + gradient.rows);
  if (first == last) return;
  const bool is_new = part.rows == 0;
  if (is_new) part = Matrix::allocate(in, out);
  const Buffer<float*> part_rows = part.row_pointers();
  const Matrix copies = Matrix::allocate(kTileRows, out);
  MeanTiles tiles(term, first, last, term.means.rows > 0);
  for (int64_t begin = first; begin < last; begin += kTileRows) {
    const int64_t count = std::min(kTileRows, last - begin);
    const auto rows = std::span(segments.rows).subspan(begin, count);
    const bool has_gaps = rows.back() - rows.front() >= count;
    for (int64_t i = 0; has_gaps && i < count; ++i)
      std::copy_n(gradient.row(rows[i] - first_row), out, copies.row(i));
    const float* tile = has_gaps ? copies.data : gradient.row(rows.front() - first_row);
    simd::multiply_add({.a = tiles.next(begin, count),
                        .a_row_stride = 1,
                        .a_depth_stride = in,
                        .b = tile,
                        .b_stride = out,
                        .c = part_rows,
                        .depth = count,
                        .width = out,
                        .overwrite = is_new && begin == first,
                        .upcoming = &tiles.upcoming});
    if (results.shares.rows == 0) continue;
    const Buffer<float*> shares = Matrix{results.shares.row(begin), count, in}.row_pointers();
    simd::multiply_add({.a = tile,
                        .a_row_stride = out,
                        .b = results.transposed.data,
                        .b_stride = in,
                        .c = shares,
                        .depth = out,
                        .width = in,
                        .overwrite = true});
    for (int64_t i = 0; i < count; ++i) {
      const auto degree = static_cast<float>(segments.degree(begin + i));
      if (degree > 1) simd::scale(shares[i], 1 / degree, in);
    }
  }
}

/// Adds to the parts of the weights' gradients, and of the bias's.
void backward_output(const Layer& layer, const Output& output, const Matrix& gradient,
                     std::vector<TermGradients>& results, const Matrix& bias_parts) {
  const int64_t width = gradient.width, run_rows = output.run_rows;
  const int64_t part_rows = run_rows * divide_up(gradient.rows, run_rows * kGradientParts);
  parallel_for(gradient.rows, part_rows, [&](int64_t first, int64_t last) {
    const bool masks = layer.finish == Finish::kRelu;
    const Matrix masked = Matrix::allocate(masks ? std::min(run_rows, last - first) : 0, width);
    const int64_t part = first / part_rows;
    for (int64_t begin = first; begin < last; begin += run_rows) {
      const Matrix run{masks ? masked.data : gradient.row(begin), std::min(run_rows, last - begin),
                       width};
      if (masks) {
        simd::keep_where_positive(output.values.row(begin), gradient.row(begin), run.rows * width,
                                  run.data);
      }
      for (int64_t i = 0; i < run.rows; ++i)
        simd::add_scaled(bias_parts.row(part), run.row(i), 1, width);
      for (const size_t term : output.terms)
        backward_term(layer.terms[term], begin, run, results[term], results[term].parts[part]);
    }
  });
}

/// Returns a table's gradient: for each row, the sum of the shares of the segments that read it.
/// The result is undefined if there are no shares, or if the gradient was appended to the table's
/// `loose_gradients` instead.
at::Tensor collect_shares(const Layer& layer, int table, std::span<const TermGradients> results) {
  std::vector<size_t> readers;
  for (size_t i = 0; i < results.size(); ++i) {
    if (layer.terms[i].table == table && results[i].shares.rows > 0) readers.push_back(i);
  }
  if (readers.empty()) return {};
  const RowView& rows = *layer.terms[readers.front()].rows;
  const RowSums sums(rows.size(), rows.width, [&](const auto& visit) {
    for (const size_t term : readers) {
      const Segments& segments = *layer.terms[term].segments;
      for (int64_t i = 0; i < segments.size(); ++i) {
        for (const LocalId source : segments.sources_of(i, i + 1))
          visit(source, results[term].shares.row(i));
      }
    }
  });
  if (!layer.loose_gradients[table]) return as_tensor(sums.to_matrix());
  const auto shares = std::make_shared<std::vector<Matrix>>();
  for (const size_t term : readers) shares->push_back(results[term].shares);
  layer.loose_gradients[table]->push_back(sums.to_view(shares));
  return {};
}

/// Adds up the parts in order. The result is undefined if no part has rows.
at::Tensor sum_parts(std::span<const Matrix> parts) {
  Matrix sum;
  for (const Matrix& part : parts) {
    if (sum.rows == 0) {
      sum = part;
    } else {
      simd::add_scaled(sum.data, part.data, 1, part.rows * part.width);
    }
  }
  return sum.rows == 0 ? at::Tensor() : as_tensor(sum);
}

/// Returns the gradients of the tables, then those of the weights, and then that of the bias.
Tensors backward(const Layer& layer, const Tensors& output_gradients) {
  const std::vector<Matrix> gradients = as_matrices(output_gradients);
  const Matrix bias_parts = Matrix::zeros(kGradientParts, layer.outputs.front().values.width);
  std::vector<TermGradients> results(layer.terms.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].rows == 0) continue;
    for (const size_t index : layer.outputs[i].terms) {
      const SavedTerm& term = layer.terms[index];
      if (!layer.tables_wanted[term.table]) continue;
      results[index].transposed = as_matrix(as_tensor(term.weight).t());
      results[index].shares = Matrix::allocate(term.segments->size(), term.weight.rows);
    }
    backward_output(layer, layer.outputs[i], gradients[i], results, bias_parts);
  }
  Tensors all;
  for (int table = 0; table < std::ssize(layer.tables_wanted); ++table)
    all.push_back(collect_shares(layer, table, results));
  for (const TermGradients& result : results) all.push_back(sum_parts(result.parts));
  all.push_back(as_tensor(bias_parts).sum(0));
  return all;
}

}  // namespace

Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias, Finish finish) {
  Tensors inputs;
  Layer layer{.finish = finish};
  for (const Table& table : tables) {
    inputs.push_back(table.handle);
    layer.tables_wanted.push_back(wants_gradient(table.handle));
    layer.loose_gradients.push_back(table.loose_gradients);
  }
  for (const Term& term : terms) inputs.push_back(term.weight);
  inputs.push_back(bias);
  const bool trains = std::ranges::any_of(inputs, wants_gradient);

  for (const int64_t rows : output_rows)
    layer.outputs.push_back({Matrix::allocate(rows, bias.size(0))});
  for (const auto& [table, segments, weight, output] : terms) {
    if (segments->size() > 0) layer.outputs[output].terms.push_back(layer.terms.size());
    const bool keep_means = trains && std::ssize(segments->sources) > segments->size();
    layer.terms.push_back({table, tables[table].rows, segments, as_matrix(weight),
                           Matrix::allocate(keep_means ? segments->size() : 0, weight.size(0))});
  }
  const Matrix start = as_matrix(bias.view({1, -1}));
  Tensors results;
  for (Output& output : layer.outputs) {
    output.run_rows = choose_run_rows(layer, output);
    forward(layer, output, start.values());
    results.push_back(as_tensor(output.values));
  }
  record_backward(inputs, results, std::bind_front(backward, std::move(layer)));
  return results;
}

}  // namespace squall

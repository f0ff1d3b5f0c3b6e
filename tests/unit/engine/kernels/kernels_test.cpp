#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <numeric>

#include <ATen/ops/leaky_relu.h>
#include "base/parallel.h"
#include "engine/kernels/adam.h"
#include "engine/kernels/attend_project.h"
#include "engine/kernels/dropout.h"
#include "engine/kernels/mean_project.h"
#include "engine/kernels/pair_scores.h"
#include "engine/kernels/reference.h"
#include "engine/kernels/segment_ops.h"

namespace squall {
namespace {

at::Tensor random_matrix(Key key, int64_t rows, int64_t width) {
  const Matrix matrix = Matrix::allocate(rows, width);
  for (int64_t i = 0; i < rows * width; ++i) matrix.data[i] = key.normals(i)[0];
  return as_tensor(matrix);
}

Segments random_segments(Key key, int64_t dests, int64_t sources) {
  Segments segments;
  for (LocalId dest = 0; dest < dests; ++dest) {
    const int64_t degree = dest == 1 ? 300 : key.below(5, dest);
    if (degree == 0) continue;
    for (int64_t i = 0; i < degree; ++i) {
      segments.sources.push_back(static_cast<LocalId>(key.with(dest).below(sources, i)));
    }
    segments.rows.push_back(dest);
    segments.offsets.push_back(std::ssize(segments.sources));
  }
  return segments;
}

/// The outputs, then the gradient of a random weighting of them in each leaf.
Tensors with_gradients(const Tensors& outputs, const Tensors& leaves) {
  Tensors weights, results;
  for (const at::Tensor& output : outputs) {
    weights.push_back(random_matrix(Key(weights.size()), output.size(0), output.size(1)));
    results.push_back(output.detach());
  }
  run_backward(outputs, weights);
  for (const at::Tensor& leaf : leaves) {
    results.push_back(leaf.grad().defined() ? leaf.grad() : at::zeros(leaf.sizes()));
  }
  return results;
}

/// Two tables, one of them fixed, feed three outputs. One relation and one output are empty.
Tensors run_layer(int64_t in, int64_t out, int64_t dests, bool fused,
                  Finish finish = Finish::kNothing) {
  const Tensors states = {random_matrix(Key(1), dests + 9, in).requires_grad_(),
                          random_matrix(Key(2), 31, in + 1)};
  const std::vector<int64_t> counts = {dests, 7, 0};
  const std::array segments = {
      random_segments(Key(3), dests, dests + 9), random_segments(Key(4), dests, 31),
      random_segments(Key(5), 7, dests + 9), Segments(), Segments::identity(dests)};
  std::vector<Term> terms = {{0, borrow(segments[0]), {}, 0},
                             {1, borrow(segments[1]), {}, 0},
                             {0, borrow(segments[2]), {}, 1},
                             {1, borrow(segments[3]), {}, 1},
                             {0, borrow(segments[4]), {}, 0}};
  const at::Tensor bias = random_matrix(Key(6), 1, out).view({out}).clone().requires_grad_();
  Tensors leaves = {states[0], bias};
  for (Term& term : terms) {
    term.weight = random_matrix(Key(10 + leaves.size()), in + term.table, out).requires_grad_();
    leaves.push_back(term.weight);
  }
  if (fused) {
    const std::array tables = {Table::of(states[0]), Table::of(states[1])};
    return with_gradients(mean_project(tables, terms, counts, bias, finish), leaves);
  }
  Tensors outputs;
  for (const int64_t count : counts) outputs.push_back(bias.repeat({count, 1}));
  for (const auto& [table, edges, weight, output] : terms) {
    outputs[output] = add_rows(outputs[output], edges->rows,
                               reference::segment_means(states[table], *edges).mm(weight));
  }
  for (at::Tensor& output : outputs) output = finish == Finish::kRelu ? output.relu() : output;
  return with_gradients(outputs, leaves);
}

at::Tensor plain_attention(Scoring scoring, int64_t heads, const at::Tensor& table,
                           const AttentionTerm& term) {
  const SegmentOps& ops = reference_segment_ops();
  const at::Tensor keys = table.mm(term.keys);
  const at::Tensor queries = term.queries.index_select(0, index_tensor(term.segments->rows));
  const at::Tensor scores =
      scoring == Scoring::kDot
          ? ops.dots(keys, queries, heads, term.segments)
          : at::leaky_relu(keys.index_select(0, index_tensor(term.segments->sources))
                               .add(queries.index_select(0, segment_of_edges(*term.segments))),
                           kAttentionSlope);
  const at::Tensor sums =
      ops.weighted_sum(table.mm(term.values), ops.softmax(scores, term.segments), term.segments);
  return term.bias.defined() ? sums.add(term.bias) : sums;
}

/// Two tables, one of them fixed, feed two outputs.
Tensors run_attention(Scoring scoring, int64_t in, int64_t heads, int64_t dests, bool fused) {
  const int64_t out = heads * (in % 19 + 1), scored = scoring == Scoring::kDot ? out : heads;
  const Tensors states = {random_matrix(Key(1), dests + 9, in).requires_grad_(),
                          random_matrix(Key(2), 31, in + 1)};
  const std::vector<int64_t> counts = {dests, 7};
  Tensors leaves = {states[0]};
  const auto leaf = [&](int64_t rows, int64_t width, double scale) {
    return leaves.emplace_back(
        random_matrix(Key(10 + leaves.size()), rows, width).mul(scale).requires_grad_());
  };
  std::vector<AttentionTerm> terms;
  for (const auto& [table, output] : {std::pair(0, 0), std::pair(1, 0), std::pair(0, 1)}) {
    const auto segments = std::make_shared<Segments>(
        random_segments(Key(3 + terms.size()), counts[output], states[table].size(0)));
    terms.push_back({table, segments, output, leaf(in + table, scored, 1 / std::sqrt(in)),
                     leaf(counts[output], scored, 0.4), leaf(in + table, out, 1),
                     table == 0 ? leaf(1, out, 1).view({out}) : at::Tensor()});
  }
  if (fused) {
    const std::array tables = {Table::of(states[0]), Table::of(states[1])};
    return with_gradients(attend_project(scoring, heads, tables, terms, counts, out), leaves);
  }
  Tensors outputs = {at::zeros({dests, out}), at::zeros({7, out})};
  for (const AttentionTerm& term : terms) {
    outputs[term.output] =
        outputs[term.output].index_add(0, index_tensor(term.segments->rows),
                                       plain_attention(scoring, heads, states[term.table], term));
  }
  return with_gradients(outputs, leaves);
}

void expect_close(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(actual[i].sizes(), expected[i].sizes()) << "result " << i;
    if (expected[i].numel() == 0) continue;
    EXPECT_LE(actual[i].sub(expected[i]).abs().max().item<double>(),
              1e-5 * expected[i].abs().max().item<double>())
        << "result " << i;
  }
}

/// Runs a test with each instruction set that this machine has, at widths around each vector size.
class Kernel : public testing::TestWithParam<std::tuple<int64_t, int64_t>> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(std::get<0>(GetParam())); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
  int64_t width = std::get<1>(GetParam());
};

std::vector<int64_t> instruction_sets() {
  std::vector<int64_t> targets;
  for (const int64_t target : {int64_t{HWY_AVX3}, int64_t{HWY_AVX2}, int64_t{HWY_STATIC_TARGET}}) {
    if ((hwy::SupportedTargets() & target) != 0) targets.push_back(target);
  }
  return targets;
}

TEST_P(Kernel, GatheredRowsAreExactWhetherOrNotTheyFitTheCache) {
  const at::Tensor table = random_matrix(Key(1), 97, width);
  for (const int64_t count : {int64_t{5}, (int64_t{3} << 20) / width}) {
    RowView view{{}, width};
    for (int64_t i = 0; i < count; ++i)
      view.rows.push_back(table.data_ptr<float>() + i * 31 % 97 * width);
    const Matrix copy = view.gather();
    for (int64_t i = 0; i < count; ++i)
      ASSERT_TRUE(std::equal(copy.row(i), copy.row(i) + width, view.rows[i])) << i;
  }
}

TEST_P(Kernel, MeanProjectMatchesTheReferenceInValuesAndGradients) {
  for (const int64_t out : {width, int64_t{21}}) {
    for (const int64_t dests : {5, 1100}) {
      expect_close(run_layer(width, out, dests, true), run_layer(width, out, dests, false));
    }
  }
}

TEST_P(Kernel, MeanProjectMatchesTheReferenceWithARelu) {
  expect_close(run_layer(width, 9, 1300, true, Finish::kRelu),
               run_layer(width, 9, 1300, false, Finish::kRelu));
}

TEST_P(Kernel, AttendProjectMatchesTheReferenceInValuesAndGradients) {
  for (const Scoring scoring : {Scoring::kAdditive, Scoring::kDot}) {
    for (const auto& [heads, dests] : {std::pair(1, 5), std::pair(5, 4500)}) {
      expect_close(run_attention(scoring, width, heads, dests, true),
                   run_attention(scoring, width, heads, dests, false));
    }
  }
}

TEST_P(Kernel, ReluMatchesATensAndKeepsNaN) {
  const auto run = [&](const auto& relu) {
    const at::Tensor leaf = random_matrix(Key(1), 1500, width).round().requires_grad_();
    return with_gradients({relu(leaf)}, {leaf});
  };
  expect_close(run(fused_relu), run([](const at::Tensor& x) { return x.relu(); }));
  EXPECT_TRUE(fused_relu(at::zeros({1, width}).div(0)).isnan().all().item<bool>());
}

TEST_P(Kernel, PairScoresMatchTheReferenceInValuesAndGradients) {
  std::vector<LocalId> candidates(13L * 6);
  for (size_t i = 0; i < candidates.size(); ++i)
    candidates[i] = static_cast<LocalId>(Key(1).below(20, i));
  for (const Pairing pairing :
       {Pairing::kDot, Pairing::kManhattan, Pairing::kEuclidean, Pairing::kComplex}) {
    const int64_t size = pairing == Pairing::kComplex ? 2 * width : width;
    const auto run = [&](const auto& scores) {
      // With one key, some pairs are at a distance of zero.
      const Tensors leaves = {random_matrix(Key(2), 13, size).requires_grad_(),
                              random_matrix(Key(2), 20, size).requires_grad_()};
      return with_gradients({scores(pairing, leaves[0], leaves[1], candidates, 6)}, leaves);
    };
    expect_close(run(pair_scores), run(reference::pair_scores));
  }
}

TEST_P(Kernel, SharedNegativesMatchTheReferenceInValuesAndGradients) {
  constexpr int64_t kAnchors = 53, kCount = 12, kPeriod = 5;
  // One row that breaks the pattern must be noticed.
  for (const int64_t odd_one : {int64_t{-1}, kAnchors - 1}) {
    std::vector<LocalId> candidates;
    for (int64_t i = 0; i < kAnchors; ++i) {
      for (int64_t j = 0; j < kCount; ++j)
        candidates.push_back(
            static_cast<LocalId>(Key(j == 0 || i == odd_one ? i : i % kPeriod).below(30, j)));
    }
    const auto run = [&](const auto& scores) {
      const Tensors leaves = {random_matrix(Key(2), kAnchors, width).requires_grad_(),
                              random_matrix(Key(3), 30, width).requires_grad_()};
      return with_gradients({scores(Pairing::kDot, leaves[0], leaves[1], candidates, kCount)},
                            leaves);
    };
    expect_close(run(pair_scores), run(reference::pair_scores));
  }
}

TEST_P(Kernel, SegmentOpsMatchTheReferenceInValuesAndGradients) {
  constexpr int64_t kHeads = 3, kSources = 2500;
  const auto segments = std::make_shared<Segments>(random_segments(Key(1), 700, kSources));
  const auto run = [&](const SegmentOps& ops) {
    const Tensors leaves = {
        random_matrix(Key(2), kSources, kHeads * width).requires_grad_(),
        random_matrix(Key(3), segments->size(), kHeads * width).requires_grad_(),
        random_matrix(Key(4), segments->offsets.back(), kHeads).requires_grad_()};
    // The ReLU makes ties.
    return with_gradients(
        {ops.softmax(leaves[2].mul(5), segments), ops.weighted_sum(leaves[0], leaves[2], segments),
         ops.weighted_sum(leaves[0], leaves[2].narrow(1, 0, 1).detach(), segments),
         ops.dots(leaves[0], leaves[1], kHeads, segments),
         ops.max(leaves[0].relu().add(leaves[0].sub(leaves[0].detach())), segments)},
        leaves);
  };
  expect_close(run(fused_segment_ops()), run(reference_segment_ops()));
}

/// Adam as its paper states it, for one number.
struct PlainAdam {
  double value, first = 0, second = 0;
  int steps = 0;

  void update(double gradient, double rate) {
    ++steps;
    first = 0.9 * first + 0.1 * gradient;
    second = 0.999 * second + 0.001 * gradient * gradient;
    value -= rate * first / (1 - std::pow(0.9, steps)) /
             (std::sqrt(second / (1 - std::pow(0.999, steps))) + 1e-8);
  }
};

TEST_P(Kernel, AdamFollowsItsFormulaWithDecay) {
  std::vector<float> values(width, 1), first(width), second(width);
  std::vector<PlainAdam> plain(width, {1});
  for (int64_t step = 1; step <= 20; ++step) {
    const Matrix gradient = as_matrix(random_matrix(Key(step), 1, width));
    adam_dense({values, first, second}, gradient.values(), step, 0.01, 0.3);
    for (int64_t i = 0; i < width; ++i)
      plain[i].update(gradient.data[i] + 0.3 * plain[i].value, 0.01);
  }
  for (int64_t i = 0; i < width; ++i) EXPECT_NEAR(values[i], plain[i].value, 1e-5);
}

TEST_P(Kernel, SparseAdamCountsStepsByRowAndLeavesOtherRowsAlone) {
  constexpr int64_t kRows = 12;
  std::vector<float> values(kRows * width, 1), first(values.size()), second(values.size());
  std::vector<int32_t> steps(kRows);
  std::vector<PlainAdam> plain(values.size(), {1});
  for (int64_t step = 1; step <= 20; ++step) {
    std::vector<int64_t> rows;
    for (int64_t row = kRows - 1; row > 0; --row) {
      if (Key(step).below(2, row) == 0) rows.push_back(row);
    }
    const Matrix gradient = as_matrix(random_matrix(Key(step), std::ssize(rows), width));
    adam_rows({values, first, second}, steps, rows, RowView::of(gradient), 0.01);
    for (size_t i = 0; i < gradient.values().size(); ++i) {
      plain[rows[i / width] * width + i % width].update(gradient.data[i], 0.01);
    }
  }
  for (size_t i = 0; i < values.size(); ++i) EXPECT_NEAR(values[i], plain[i].value, 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Widths, Kernel,
                         testing::Combine(testing::ValuesIn(instruction_sets()),
                                          testing::Values(1, 3, 8, 17, 64, 95, 128)));

TEST(Layers, AreTheSameBitForBitOnAnyNumberOfThreads) {
  const auto run = [](int threads) {
    const int before = std::exchange(loop_threads(), threads);
    Tensors all = run_layer(40, 24, 20000, true, Finish::kRelu);
    for (const Scoring scoring : {Scoring::kAdditive, Scoring::kDot})
      std::ranges::move(run_attention(scoring, 40, 2, 5000, true), std::back_inserter(all));
    loop_threads() = before;
    return all;
  };
  const Tensors alone = run(1), together = run(3);
  for (size_t i = 0; i < alone.size(); ++i)
    EXPECT_TRUE(alone[i].equal(together[i])) << "result " << i;
}

TEST(Dropout, DropsTheGivenShareKeepsTheMeanAndFollowsTheNode) {
  std::vector<OriginalId> nodes(1000);
  for (int64_t i = 0; i < std::ssize(nodes); ++i) nodes[i] = OriginalId{i};
  const at::Tensor mask = as_tensor(dropout_mask(Key(1), nodes, 50, 0.3));
  EXPECT_NEAR(mask.eq(0).sum().item<double>() / 50000, 0.3, 0.01);
  EXPECT_NEAR(mask.mean().item<double>(), 1, 0.015);
  const auto some = std::span(nodes).subspan(500);
  EXPECT_TRUE(as_tensor(dropout_mask(Key(1), some, 50, 0.3)).equal(mask.slice(0, 500)));
  EXPECT_FALSE(as_tensor(dropout_mask(Key(2), some, 50, 0.3)).equal(mask.slice(0, 500)));
}

}  // namespace
}  // namespace squall

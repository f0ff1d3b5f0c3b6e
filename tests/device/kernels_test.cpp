// The device's kernels against the CPU's.
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

#include "engine/device/ops.h"
#include "engine/device/transfer.h"
#include "engine/kernels/adam.h"
#include "engine/kernels/dropout.h"
#include "engine/kernels/reference.h"

namespace squall {
namespace {

at::Tensor random_rows(Key key, int64_t rows, int64_t width) {
  const Matrix matrix = Matrix::allocate(rows, width);
  for (uint64_t draw = 0; float& value : matrix.values()) value = key.normals(draw++)[0];
  return as_tensor(matrix);
}

void expect_close(const at::Tensor& actual, const at::Tensor& expected, double tolerance = 1e-4) {
  ASSERT_EQ(actual.sizes(), expected.sizes());
  if (expected.numel() == 0) return;
  EXPECT_LE(actual.cpu().sub(expected).abs().max().item<double>(),
            tolerance * expected.abs().max().item<double>());
}

/// Every `stride`-th destination has sources. The first is a hub, and source 0 is in every segment.
SharedSegments random_segments(Key key, int64_t dests, int64_t stride, int64_t sources) {
  auto segments = std::make_shared<Segments>();
  for (int64_t dest = 0; dest < dests; dest += stride) {
    segments->rows.push_back(static_cast<LocalId>(dest));
    segments->sources.push_back(0);
    for (int64_t i = dest == 0 ? 3000 : key.below(6, dest); i > 0; --i)
      segments->sources.push_back(static_cast<LocalId>(key.with(dest).below(sources - 5, i)));
    segments->offsets.push_back(std::ssize(segments->sources));
  }
  return segments;
}

/// The parameter is a width.
class OnDevice : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    Group alone;
    opened = choose_device(alone, {});
    if (!opened) GTEST_SKIP() << backend::open(0).why_not;
    device = torch_device(opened.get());
  }

  std::unique_ptr<Device> opened;
  c10::Device device = c10::kCPU;
  int64_t width = GetParam();
};

TEST_P(OnDevice, RowsAreGatheredFromTheResidentAndTheStaged) {
  const at::Tensor staged = random_rows(Key(1), 40, width);
  Buffer<int32_t> places;
  Buffer<LocalId> joined;
  for (int i = 0; i < 1001; ++i) {
    const auto row = static_cast<LocalId>(Key(2).below(340, i));
    joined.push_back(row);
    places.push_back(row < 300 ? row : ~(row - 300));
  }
  for (const at::ScalarType type : {at::kFloat, at::kHalf}) {
    const at::Tensor resident = random_rows(Key(3), 300, width).to(type);
    const Tensors sent =
        CopyStreams(device).send({staged, resident, send_to<int32_t>(c10::kCPU, places)});
    const auto rows = std::make_shared<DeviceRows>(sent[0], sent[1], sent[2]);
    expect_close(as_tensor(on_host(Rows{{}, rows}).gather()),
                 select_rows(at::cat({resident.to(at::kFloat), staged}), joined), 0);
  }
}

TEST_P(OnDevice, EveryHalfBecomesItsFloat) {
  const at::Tensor halves = at::arange(-32768, 32768).to(at::kShort).view(at::kHalf).view({-1, 8});
  const at::Tensor floats = device_ops::gather_rows(
      send_to(device, halves), {}, send_to(device, at::arange(halves.size(0), at::kInt)));
  EXPECT_TRUE(floats.cpu().allclose(halves.to(at::kFloat), 0, 0, /*equal_nan=*/true));
}

TEST_P(OnDevice, MeansAndTheirGradientsMatchTheReferenceAndRepeat) {
  const std::vector<int64_t> counts = {500, 0, 7};
  auto summed = std::make_shared<Segments>(*random_segments(Key(4), 500, 7, 90));
  summed->degrees.assign(summed->size(), 9);
  const std::vector<Term> shapes = {{0, random_segments(Key(5), 500, 1, 800), {}, 0},
                                    {0, random_segments(Key(6), 500, 3, 800), {}, 0},
                                    {1, summed, {}, 0},
                                    {1, std::make_shared<Segments>(), {}, 2}};
  const auto run = [&](c10::Device place, bool in_bfloat16) {
    Tensors leaves;
    const auto leaf = [&](int64_t rows, int64_t columns) {
      return leaves.emplace_back(
          send_to(place, random_rows(Key(leaves.size()), rows, columns)).requires_grad_());
    };
    const std::vector<Table> tables = {Table::of(leaf(800, width)), Table::of(leaf(90, width))};
    const at::Tensor bias = leaf(1, 24)[0];
    std::vector<Term> terms = shapes;
    for (Term& term : terms) term.weight = leaf(width, 24);
    Tensors results;
    if (place.is_cpu()) {
      for (const int64_t count : counts) results.push_back(bias.repeat({count, 1}));
      for (const auto& [table, segments, weight, output] : terms) {
        results[output] =
            add_rows(results[output], segments->rows,
                     reference::segment_means(tables[table].handle, *segments).mm(weight));
      }
    } else {
      results = device_ops::mean_project(tables, terms, counts, bias, in_bfloat16);
    }
    Tensors gradients;
    for (const int64_t count : counts)
      gradients.push_back(send_to(place, random_rows(Key(99), count, 24)));
    run_backward(results, gradients);
    for (const at::Tensor& one : leaves) results.push_back(gradient_of(one));
    return results;
  };
  const Tensors expected = run(c10::kCPU, false), actual = run(device, false),
                again = run(device, false), rough = run(device, true);
  for (size_t i = 0; i < expected.size(); ++i) {
    expect_close(actual[i], expected[i]);
    expect_close(again[i], actual[i].cpu(), 0);
    expect_close(rough[i], expected[i], 0.05);
  }
  EXPECT_FALSE(rough[0].cpu().equal(actual[0].cpu()));
}

TEST_P(OnDevice, AnOutputWithoutTermsIsNotTheBiasItself) {
  const at::Tensor values = random_rows(Key(1), 1, width)[0];
  const at::Tensor bias = send_to(device, values).requires_grad_();
  for (const at::Tensor& output :
       device_ops::mean_project({}, {}, std::array<int64_t, 3>{0, 1, 2}, bias, false))
    output.neg_();
  expect_close(bias, values, 0);
}

TEST_P(OnDevice, DropoutDropsWhatTheCpuDrops) {
  Buffer<OriginalId> nodes;
  for (int i = 0; i < 333; ++i) nodes.push_back(OriginalId{Key(7).below(int64_t{1} << 40, i)});
  expect_close(device_ops::dropout_mask(device, Key(8), nodes, width, 0.3),
               as_tensor(dropout_mask(Key(8), nodes, width, 0.3)), 0);
}

TEST_P(OnDevice, AdamFollowsTheCpusOnRowsAndOnAPrefix) {
  constexpr int64_t kRows = 100;
  const at::Tensor host = at::zeros({3, kRows, width});
  host[0].copy_(random_rows(Key(9), kRows, width));
  const at::Tensor copy = host.to(device);
  const AdamArrays arrays{as_matrix(host[0]).values(), as_matrix(host[1]).values(),
                          as_matrix(host[2]).values()};
  const device_ops::AdamTensors tensors{copy[0], copy[1], copy[2]};
  Buffer<int32_t> counts(kRows, 0);
  const at::Tensor updates = send_to<int32_t>(device, counts),
                   steps = device_ops::adam_steps(device, 0.1);
  for (int step = 1; step <= 5; ++step) {
    Buffer<int64_t> rows;
    for (int64_t row = kRows - step; row >= 0; row -= step) rows.push_back(row);
    const at::Tensor gradients = random_rows(Key(step), std::ssize(rows), width);
    adam_rows(arrays, counts, rows, RowView::of(as_matrix(gradients)), 0.1);
    device_ops::adam_rows(tensors, updates, Buffer<int32_t>(rows.begin(), rows.end()), steps,
                          send_to(device, gradients));
    adam_dense(arrays, as_matrix(gradients).values(), step, 0.01, 0.5);
    device_ops::adam_dense(tensors, send_to(device, gradients), adam_step(step, 0.01), 0.5);
  }
  for (int kind = 0; kind < 3; ++kind) expect_close(copy[kind], host[kind]);
}

INSTANTIATE_TEST_SUITE_P(Widths, OnDevice, testing::Values(1, 33, 128, 300));

}  // namespace
}  // namespace squall

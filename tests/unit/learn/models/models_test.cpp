#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "learn/metrics/ranking.h"
#include "learn/train/step.h"
#include "support/test_graph.h"

namespace squall {
namespace {

/// One batch of link prediction, whose loss and gradients can be worked out again and again.
class OneBatch {
 public:
  explicit OneBatch(const JobConfig& config)
      : plan_(make_plan(config)), model(plan_, world_.group(), {}, {DeviceChoice::kCpu}) {
    model.dense.keep_gradients();
    model.take_weights();
  }

  /// Leaves the dense gradients in the model, and those of the learnable rows in `row_gradients`.
  double run() {
    std::ranges::fill(model.dense.gradients, 0.0F);
    const Tasks tasks = make_tasks(model);
    StepBatch batch =
        prepare_step(model.group, tasks, Schedule(model, tasks, plan_.config.global_batch(1)), 0);
    Laps laps(model.group, batch[0].breakdown);
    const auto [loss, rows] =
        compute_gradients(tasks, batch, {}, [](size_t) { return Key(5); }, laps)[0];
    row_gradients.clear();
    for (const RowView& of_type : on_host(rows))
      std::ranges::copy(of_type.gather().values(), std::back_inserter(row_gradients));
    return loss;
  }

 private:
  Plan plan_;
  World world_;

 public:
  LoadedModel model;
  std::vector<float> row_gradients;
};

void expect_close(std::span<const float> actual, std::span<const float> expected,
                  const std::string& name) {
  ASSERT_EQ(actual.size(), expected.size()) << name;
  double error = 0, largest = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    error = std::max<double>(error, std::abs(actual[i] - expected[i]));
    largest = std::max<double>(largest, std::abs(expected[i]));
  }
  EXPECT_LT(error, 1e-4 * largest) << name;
}

class Variant : public testing::TestWithParam<int> {
 protected:
  Variant() {
    const auto has = [](int bit) { return (GetParam() >> bit & 1) != 0; };
    config.fanout = {"3,4"};
    config.dropout = 0.3;
    config.out_emb_size = 7;
    config.num_bases = has(0) ? 2 : -1;
    config.use_self_loop = has(1);
    config.use_node_embeddings = has(2);
    config.lp_decoder_type = has(3) ? LinkDecoder::kDistMult : LinkDecoder::kDotProduct;
  }

  TestGraph graph{false, 2};
  JobConfig config = graph.link_config();
};

TEST_P(Variant, TheFusedModelMatchesTheReferenceInLossAndGradients) {
  OneBatch fused(config);
  config.kernels = KernelChoice::kReference;
  OneBatch plain(config);
  const double loss = plain.run();
  EXPECT_NEAR(fused.run(), loss, 1e-5 * loss);
  Model& model = plain.model.dense;
  for (const ParameterSpec& parameter : model.parameters()) {
    expect_close(model.slice(fused.model.dense.gradients, parameter.name),
                 model.slice(model.gradients, parameter.name), parameter.name);
  }
  expect_close(fused.row_gradients, plain.row_gradients, "learnable rows");
}

TEST_P(Variant, EachParametersGradientPredictsTheChangeInLoss) {
  OneBatch batch(config);
  Model& model = batch.model.dense;
  batch.run();
  const Buffer<float> start = model.values;
  Buffer<float> gradients = model.gradients;
  for (const ParameterSpec& parameter : model.parameters()) {
    const std::span<const float> gradient = model.slice(gradients, parameter.name);
    const double norm =
        std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    const auto loss_at = [&](double distance) {
      model.values = start;
      const std::span<float> values = model.slice(model.values, parameter.name);
      for (size_t i = 0; i < values.size(); ++i)
        values[i] += static_cast<float>(distance * gradient[i] / norm);
      return batch.run();
    };
    EXPECT_NEAR((loss_at(0.003) - loss_at(-0.003)) / 0.006, norm, 0.05 * norm) << parameter.name;
  }
}

TEST(Encoders, MatchTheReferenceInLossAndGradients) {
  using enum EncoderKind;
  const TestGraph typed(false, 2), plain(true, 2);
  for (int draw = 0;
       const EncoderKind kind : {kRgat, kHgt, kSage, kSage, kGat, kGatV2, kLightGcn}) {
    JobConfig config = (kind <= kLightGcn ? typed : plain).link_config();
    config.model_encoder_type = kind;
    config.fanout = {"3,4"};
    config.dropout = 0.3;
    config.use_node_embeddings = true;
    config.sage_aggregator = static_cast<Aggregator>(++draw % 2);
    config.lp_decoder_type = static_cast<LinkDecoder>(draw % 5);
    OneBatch fused(config);
    config.kernels = KernelChoice::kReference;
    OneBatch reference(config);
    const double loss = reference.run();
    EXPECT_NEAR(fused.run(), loss, 1e-5 * loss);
    expect_close(fused.model.dense.gradients, reference.model.dense.gradients,
                 std::to_string(draw));
    expect_close(fused.row_gradients, reference.row_gradients, "learnable rows");
  }
}

INSTANTIATE_TEST_SUITE_P(Options, Variant, testing::Range(0, 16));

TEST(Ranking, TiesCountHalfAndNaNsCountAgainst) {
  const auto rank_of = [](const std::vector<float>& scores) {
    Standing standing;
    for (size_t i = 1; i < scores.size(); ++i) standing.add(scores[0], scores[i]);
    return standing.rank();
  };
  EXPECT_EQ(rank_of({30, 20, 25}), 1);
  EXPECT_EQ(rank_of({1, 2, 0, 3}), 3);
  EXPECT_EQ(rank_of({1, 1, 1, 1, 1}), 3);
  EXPECT_EQ(rank_of({NAN, 0, 1}), 3);
}

}  // namespace
}  // namespace squall

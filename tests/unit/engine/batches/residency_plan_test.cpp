#include "engine/batches/residency_plan.h"

#include <gtest/gtest.h>

#include "engine/batches/slots.h"

namespace squall {
namespace {

/// Papers have 10 features. Authors have learnable rows of 4, and venues 2 features as float16.
class PlanOfResidency : public testing::Test {
 protected:
  static constexpr int kPaper = 0, kAuthor = 1, kVenue = 2;
  static constexpr int64_t kRows = 400L * (3 * 16 + 4), kFeatures = 1000L * 40 + 20L * 4,
                           kEdges = 4L * 1420 + 8L * 1000 + 4L * 8000 + 1000;

  PlanOfResidency() {
    manifest.num_parts = 2;
    manifest.schema.node_types = {
        {{"paper", "", {0, 600, 1000}, {{.width = 10}}}},
        {{"author", "", {0, 100, 400}}},
        {{"venue", "", {0, 10, 20}, {{.dtype = DType::kFloat16, .width = 2}}}}};
    manifest.schema.relations = {{{"cites", "", {0, 4000, 8000}, {{.width = 3}}}, kPaper, kPaper}};
  }

  ResidencyPlan plan(int64_t bytes, Layout layout = {}, bool has_ring = true) {
    residency.bytes = bytes;
    return plan_residency(manifest, layout, columns, {0, 4, 0}, residency, has_ring);
  }

  Manifest manifest;
  InputColumns columns{{{0}, {}, {0}}, {{}}};
  Residency residency{
      .with_moments = true, .reaches_peers = true, .wants_edges = true, .fanouts = {{5}}};
};

TEST_F(PlanOfResidency, RowsComeFirstAndEdgesOnlyWithAllTheFeatures) {
  EXPECT_FALSE(plan(kRows - 1).holds_rows[kAuthor]);
  EXPECT_TRUE(plan(kRows).holds_rows[kAuthor]);
  EXPECT_EQ(plan(kRows).features[kPaper].cold(), 1000);
  const ResidencyPlan nearly = plan(kRows + kFeatures + kEdges - 1);
  EXPECT_FALSE(nearly.holds_edges);
  EXPECT_EQ(nearly.features[kPaper].copied, 1000);
  EXPECT_TRUE(plan(kRows + kFeatures + kEdges).holds_edges);

  columns.edges = {{0}};
  EXPECT_EQ(plan(1 << 30).edge_bytes, kEdges + 8000L * (12 + 4));
  EXPECT_FALSE(plan(1 << 30, {2, 1}).holds_edges);
  residency.wants_edges = false;
  EXPECT_FALSE(plan(1 << 30).holds_edges);
}

TEST_F(PlanOfResidency, NodesThatOutgrow32BitsKeepTheEdgesOnTheHost) {
  manifest.schema.node_types[kVenue].part_offsets.back() = int64_t{1} << 31;
  const ResidencyPlan large = plan(int64_t{1} << 50, {1, 4});
  EXPECT_FALSE(large.holds_edges);
  EXPECT_EQ(large.features[kVenue].cold(), 1);
}

TEST_F(PlanOfResidency, GpusShareOneTableOnlyIfTheyReachEachOther) {
  const int64_t once = (kRows + kFeatures) / 4;
  EXPECT_EQ(plan(once, {1, 4}).features[kPaper].sharded, 1000);
  const FeatureShares roomier = plan(once + 10000, {1, 4}).features[kPaper];
  EXPECT_EQ(roomier.cold(), 0);
  // The slots take 4,000 bytes, and each copy 30 more than a shard.
  EXPECT_NEAR(roomier.copied, 200, 5);
  EXPECT_EQ(plan(once, {1, 4}, /*has_ring=*/false).features[kPaper].sharded, 0);
  residency.reaches_peers = false;
  EXPECT_EQ(plan(once, {1, 4}).features[kPaper].sharded, 0);
  EXPECT_NEAR(plan(once, {1, 4}).features[kPaper].copied, 250, 2);
}

TEST_F(PlanOfResidency, Float16StaysHalfAndFp16HalvesTheRest) {
  EXPECT_TRUE(plan(0).features[kVenue].is_half);
  EXPECT_FALSE(plan(0).features[kPaper].is_half);
  residency.features = Precision::kHalf;
  EXPECT_EQ(plan(kRows + 20080).features[kPaper].copied, 1000);
}

TEST_F(PlanOfResidency, EveryBudgetIsKeptAndLittleOfItIsWasted) {
  for (const Layout layout : {Layout{1, 1}, Layout{1, 3}, Layout{2, 2}, Layout{3, 8}}) {
    for (int64_t bytes = 0; bytes < 120000; bytes += 37) {
      const ResidencyPlan made = plan(bytes, layout);
      ASSERT_LE(made.gpu_bytes(), bytes);
      const Layout last{layout.hosts, layout.ranks_per_host, layout.world_size() - 1};
      ASSERT_EQ(plan(bytes, last).gpu_bytes(), made.gpu_bytes());
      for (const FeatureShares& shares : made.features) {
        ASSERT_GE(std::min({shares.copied, shares.sharded, shares.cold()}), 0);
        if (shares.cold() == 0) continue;
        ASSERT_FALSE(made.holds_edges);
        ASSERT_LT(bytes - made.gpu_bytes(), 100);
      }
    }
  }
}

TEST(Slots, TheHottestAreCopiedAndTheColdestHaveNone) {
  std::vector<float> heat(200, 0);
  heat[150] = 9;
  heat[70] = 8;
  heat[199] = heat[5] = 0.5;
  const Slots slots({.nodes = 200, .width = 1, .copied = 2, .sharded = 3}, heat);
  std::vector<int32_t> expected(200, -1), actual;
  for (int32_t slot = 0; const int node : {70, 150, 0, 5, 199}) expected[node] = slot++;
  for (int node = 0; node < 200; ++node) actual.push_back(slots.of(node));
  EXPECT_EQ(actual, expected);
}

}  // namespace
}  // namespace squall

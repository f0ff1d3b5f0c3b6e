#include "cluster/launch/gpu_search.h"

#include <gmock/gmock.h>

namespace squall {
namespace {

using testing::ElementsAre;

constexpr std::string_view kListing = R"(GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-a)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-b)
  MIG 3g.20gb     Device  0: (UUID: MIG-b0)
  MIG 3g.20gb     Device  1: (UUID: MIG-b1)
WARNING: infoROM is corrupted at gpu 0000:04:00.0
GPU 2: Tesla T4 (rev a1) (UUID: GPU-c)
)";

TEST(GpuSearch, ADividedCardCountsAsItsSlices) {
  EXPECT_THAT(pick_gpus(kListing, std::nullopt), ElementsAre("GPU-a", "MIG-b0", "MIG-b1", "GPU-c"));
  EXPECT_THAT(pick_gpus(kListing, "1"), ElementsAre("MIG-b0", "MIG-b1"));
}

TEST(GpuSearch, TheVariableChoosesAndOrdersUpToItsFirstInvalidEntry) {
  EXPECT_THAT(pick_gpus(kListing, "2,0"), ElementsAre("GPU-c", "GPU-a"));
  EXPECT_THAT(pick_gpus(kListing, "MIG-b1,-1,0"), ElementsAre("MIG-b1"));
  EXPECT_THAT(pick_gpus(kListing, "NoDevFiles"), ElementsAre());
  EXPECT_THAT(pick_gpus(kListing, ""), ElementsAre());
  EXPECT_THAT(pick_gpus("", "1,0"), ElementsAre("1", "0"));
}

}  // namespace
}  // namespace squall

#include <gmock/gmock.h>

#include "base/error.h"
#include "cluster/hosts/hostlist.h"
#include "cluster/hosts/network.h"
#include "cluster/launch/devices.h"
#include "cluster/launch/placement.h"

namespace squall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Devices, RanksThatSeeAllOfAHostsGpusTakeOneEach) {
  const std::vector<RankGpus> ranks = {{"a", {"x", "y"}}, {"a", {"x", "y"}}, {"b", {"x", "y"}}};
  EXPECT_THAT(plan_devices(ranks).devices, ElementsAre(0, 1, 0));
  EXPECT_TRUE(plan_devices(ranks).nccl);
}

TEST(Devices, RanksThatSeeOnlyTheirOwnTakeThat) {
  const std::vector<RankGpus> ranks = {{"a", {"x"}}, {"a", {"y"}}};
  EXPECT_THAT(plan_devices(ranks).devices, ElementsAre(0, 0));
  EXPECT_TRUE(plan_devices(ranks).nccl);
}

TEST(Devices, OneSharedOrMissingGpuPutsAllOnGloo) {
  std::vector<RankGpus> ranks = {{"a", {"x", "y"}}, {"b", {"z"}}, {"b", {"z"}}};
  EXPECT_FALSE(plan_devices(ranks).nccl);
  EXPECT_EQ(plan_devices(ranks).reason, "ranks 1 and 2 share GPU z on b");
  ranks[2].visible.clear();
  EXPECT_FALSE(plan_devices(ranks).nccl);
  EXPECT_THAT(plan_devices(ranks).devices, ElementsAre(0, 0, std::nullopt));
}

TEST(Placement, ARankWithAMigSliceSeesNothingElseAndUsesGloo) {
  const std::vector<AgentInfo> agents = {{"a", "a", {0}, {"MIG-x", "MIG-y", "GPU-z"}}};
  const std::vector<RankPlace> places = place_ranks(agents, 3);
  for (const RankPlace& place : places) {
    EXPECT_THAT(rank_variables(place),
                testing::IsSupersetOf({"CUDA_VISIBLE_DEVICES=" + agents[0].gpus[place.local_rank],
                                       std::string("SQUALL_DEVICE=cuda:0"),
                                       std::string("SQUALL_BACKEND=gloo")}));
  }
  EXPECT_THAT(why_no_nccl(agents, places), HasSubstr("ranks 0 and 1 have MIG slices on a"));
}

TEST(Placement, IdleGpusAreCountedAndMoreRanksAreAdvisedOnlyIfEachWouldGetOne) {
  std::vector<AgentInfo> agents = {{"a", "a", {0}, {"x", "y"}}, {"b", "b", {0}, {"x", "y"}}};
  const auto idle = [&](int ranks) {
    return describe_idle_gpus(agents, place_ranks(agents, ranks));
  };
  EXPECT_EQ(idle(1),
            "the job uses 2 of the 4 GPUs that it sees, and --num-trainers 2 would use more");
  EXPECT_EQ(idle(2), "");
  agents[1].gpus.pop_back();
  EXPECT_EQ(idle(1), "the job uses 2 of the 3 GPUs that it sees");
}

TEST(Placement, TasksAreNumberedHostByHostAndUnevenHostsAreDivided) {
  std::vector<AgentInfo> agents;
  for (const char* host : {"a", "b", "a", "b", "a", "a"}) agents.push_back({host, host});
  std::vector<int> order;
  for (const RankPlace& place : place_ranks(agents, std::nullopt)) {
    order.push_back(place.agent);
    EXPECT_EQ(place.layout.hosts, 3);
    EXPECT_EQ(place.layout.ranks_per_host, 2);
  }
  EXPECT_THAT(order, ElementsAre(0, 2, 4, 5, 1, 3));
  EXPECT_THROW(place_ranks(agents, 2), InputError);
}

TEST(Placement, CoresAreDividedOnlyAmongTheRanksThatShareThem) {
  std::vector<AgentInfo> agents = {{"a", "a", {0, 1, 2, 3}}, {"a", "a", {4, 5, 6, 7}}};
  EXPECT_EQ(place_ranks(agents, std::nullopt)[0].cores, 4);
  agents[1].cores = agents[0].cores;
  EXPECT_EQ(place_ranks(agents, std::nullopt)[0].cores, 2);
}

TEST(Slurm, CountsExpand) {
  EXPECT_THAT(expand_counts("2,1(x2)"), ElementsAre(2, 1, 1));
  EXPECT_THAT(expand_counts(""), ElementsAre());
}

TEST(Network, ATakenPortIsPassedOverOrNamedWithItsReason) {
  const Listener taken = listen_on(kLoopback);
  EXPECT_NE(listen_on(kLoopback, {taken.port, 0}).port, taken.port);
  EXPECT_THAT([&] { listen_on(kLoopback, {taken.port}); },
              testing::ThrowsMessage<RunError>(
                  HasSubstr(fmt::format("port {}: Address already in use", taken.port))));
}

}  // namespace
}  // namespace squall

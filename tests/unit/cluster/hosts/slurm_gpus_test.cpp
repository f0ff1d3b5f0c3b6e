#include "cluster/hosts/slurm_gpus.h"

#include <gmock/gmock.h>

namespace squall {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(SlurmGpus, AreCountedForEachNodeInEverySpelling) {
  const SlurmGpus gpus = parse_slurm_gpus(R"(JobId=7 JobName=a
   NumNodes=7 ReqNodeList=(null)
   JOB_GRES=gpu:15
     Nodes=a[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:4(IDX:3,5-7)
     Nodes=b CPU_IDs=0,2 Mem=0 GRES=gpu:1g.10gb:2(IDX:0-1),nic:2(IDX:0-1),gpu:a100:1(IDX:7)
     Nodes=c CPU_IDs=0 Mem=0 GRES=gpu(IDX:0-1)
     Nodes=d CPU_IDs=0 Mem=0 GRES=nvme:100,bandwidth(CNT:4),gpu:h200(IDX:2,4)
     Nodes=e CPU_IDs=0 Mem=0 GRES=gpu_memory:2(IDX:0-1),shard:2(0/4,2/4)
     Nodes=f CPU_IDs=0 Mem=0 GRES=
)",
                                          "7");
  EXPECT_THAT(gpus.counts, ElementsAre(Pair("a1", 4), Pair("a2", 4), Pair("b", 3), Pair("c", 2),
                                       Pair("d", 2), Pair("e", 0), Pair("f", 0)));
}

TEST(SlurmGpus, OtherResourcesAreKeptAndOtherJobsAreNot) {
  constexpr std::string_view kArray = R"(JobId=71 ArrayJobId=7 ArrayTaskId=1
     Nodes=a CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:0)
   TresPerNode=gres:gpu:1,gres:nic:1

JobId=7 ArrayJobId=7 ArrayTaskId=2
     Nodes=a CPU_IDs=1 Mem=0 GRES=gpu:a100:3(IDX:1-3)
   TresPerNode=gres/gpu:a100:3,gres/nvme=100
)";
  EXPECT_THAT(parse_slurm_gpus(kArray, "71").counts, ElementsAre(Pair("a", 1)));
  EXPECT_THAT(parse_slurm_gpus(kArray, "71").other_resources, ElementsAre("nic:1"));
  EXPECT_THAT(parse_slurm_gpus(kArray, "7").counts, ElementsAre(Pair("a", 3)));
  EXPECT_THAT(parse_slurm_gpus(kArray, "7").other_resources, ElementsAre("nvme:100"));
}

}  // namespace
}  // namespace squall

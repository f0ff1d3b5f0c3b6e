// The GPUs of a Slurm job. Its variables do not say how many it has on each node, and
// `scontrol --details show job` does.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace squall {

struct SlurmGpus {
  /// How many GPUs or MIG slices the job has on each of its nodes.
  std::map<std::string, int> counts;
  /// The other generic resources that it asked for on each node, as srun's --gres takes them.
  std::vector<std::string> other_resources;
};

/// Reads what scontrol prints about the job with this id. With it come the others of its array, or
/// the other components of a heterogeneous job.
SlurmGpus parse_slurm_gpus(std::string_view details, std::string_view job_id);

}  // namespace squall

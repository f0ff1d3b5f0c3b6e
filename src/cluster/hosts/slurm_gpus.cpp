// These are the lines that matter. The spelling of a resource differs between versions of Slurm,
// but the list of indices does not, so GPUs are counted by that.
//
//   JobId=17 JobName=train
//     Nodes=gpu[01-02] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:3(IDX:0,2-3),nic:1(IDX:0)
//   TresPerNode=gres/gpu:3,gres/nic:1
#include "cluster/hosts/slurm_gpus.h"

#include "base/text.h"
#include "cluster/hosts/hostlist.h"

namespace squall {
namespace {

bool is_gpu(std::string_view resource) {
  return resource.substr(0, resource.find_first_of(":=(")) == "gpu";
}

int count_gpus(std::string_view resources) {
  int64_t count = 0;
  for (const std::string& resource : split(replace_all(resources, "),", ")"), ")")) {
    const std::vector<std::string> parts = split(resource, "(IDX:");
    // A resource without devices may come first, and have no brackets.
    if (parts.size() != 2 || !is_gpu(split(parts[0], ",").back())) continue;
    for (const std::string& range : split(parts[1], ",")) {
      const std::vector<std::string> ends = split(range, "-");
      const auto first = parse_integer(ends.front()), last = parse_integer(ends.back());
      if (first && last) count += *last - *first + 1;
    }
  }
  return static_cast<int>(count);
}

std::string value_after(const std::string& line, std::string_view key) {
  const std::vector<std::string> parts = split(line, key);
  return parts.size() < 2 ? "" : split(parts[1], " ").front();
}

}  // namespace

SlurmGpus parse_slurm_gpus(std::string_view details, std::string_view job_id) {
  SlurmGpus gpus;
  bool is_ours = false;
  for (const std::string& line : split(details, "\n")) {
    if (line.starts_with("JobId=")) is_ours = value_after(line, "JobId=") == job_id;
    if (!is_ours) continue;
    if (line.starts_with("Nodes=")) {
      for (const std::string& node : expand_hostlist(value_after(line, "Nodes=")))
        gpus.counts[node] = count_gpus(value_after(line, " GRES="));
    }
    if (!line.starts_with("TresPerNode=")) continue;
    for (const std::string& request : split(value_after(line, "TresPerNode="), ",")) {
      const bool is_generic = request.starts_with("gres:") || request.starts_with("gres/");
      if (is_generic && !is_gpu(request.substr(5)))
        gpus.other_resources.push_back(replace_all(request.substr(5), "=", ":"));
    }
  }
  return gpus;
}

}  // namespace squall

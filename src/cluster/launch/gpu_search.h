// Which GPUs a process may use, by the names that CUDA_VISIBLE_DEVICES takes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/launch/child.h"

namespace squall {

inline constexpr const char* kVisibleGpus = "CUDA_VISIBLE_DEVICES";

inline bool is_mig_slice(std::string_view gpu) { return gpu.starts_with("MIG-"); }

/// The UUIDs of the GPUs and MIG slices that `chosen` picks from the output of `nvidia-smi -L`, in
/// CUDA's order. `chosen` is CUDA_VISIBLE_DEVICES. A number that the listing lacks stays a number.
std::vector<std::string> pick_gpus(std::string_view listing,
                                   const std::optional<std::string>& chosen);

struct FoundGpus {
  std::vector<std::string> gpus;
  /// What kept nvidia-smi from naming them, if anything did.
  std::string trouble;
};

/// Finds this process's GPUs without blocking, since nvidia-smi can take many seconds to load the
/// driver.
class GpuSearch {
 public:
  /// nvidia-smi has half of `start_timeout`, which leaves time for the rest of the job's start.
  explicit GpuSearch(double start_timeout);

  /// Returns the outcome, once there is one. `seconds` have passed since the previous call.
  const std::optional<FoundGpus>& update(double seconds);

  /// nvidia-smi, while it runs.
  const Child* process() const { return process_ && !process_->status() ? &*process_ : nullptr; }

 private:
  std::optional<std::string> chosen_;
  double patience_seconds_;
  double waited_seconds_ = 0;
  std::optional<Child> process_;
  std::string printed_;
  std::optional<FoundGpus> found_;
};

/// Waits for a search.
FoundGpus find_gpus(double start_timeout);

/// Shell commands that replace the numbers in CUDA_VISIBLE_DEVICES by UUIDs. They run on a host
/// before a container is entered, where Squall need not be installed.
std::string shell_to_name_gpus(double start_timeout);

}  // namespace squall

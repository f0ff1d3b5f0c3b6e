// What a process has asked of the simulated device. When the process ends, the counts go to
// PID.json in the folder that SIMULATED_DEVICE_COUNTS names, under these members' names.
#pragma once

#include <atomic>
#include <cstdint>

namespace squall::simulation {

struct Counts {
  using Count = std::atomic<int64_t>;

  /// Kernels, each of a replay's singly. An ATen operator that computes is one, and so is a copy
  /// within the device, and an operation of the ring.
  Count launches;
  /// The host's calls that queue work: launches and copies, but only one for a replay.
  Count calls;
  /// Between the host and the device.
  Count copies, bytes_to_device, bytes_to_host;
  /// What this rank sends to others. A sum counts as it would on a ring.
  Count ring_bytes;
  /// A stall is a wait that leaves the default stream with nothing to do. It is not also counted as
  /// a wait. `main` is the process's first thread.
  Count main_waits, main_stalls, other_waits, other_stalls;
};

inline constinit Counts counts;

inline void count_call(int64_t launches) {
  ++counts.calls;
  counts.launches += launches;
}

/// While one lives, the thread is doing what a real device or its driver would do.
class DeviceWork {
 public:
  DeviceWork();
  DeviceWork(const DeviceWork&) = delete;
  ~DeviceWork();

  static bool is_under_way();

 private:
  int64_t start_nanoseconds_ = 0;
};

/// The CPU time of all the process's threads, less their `DeviceWork`. That is timed only if
/// SIMULATED_DEVICE_COUNTS is set. The file has it as `cpu_seconds`.
double host_cpu_seconds();

/// `device` gives the number of the process's device, which the file has as `device`.
void write_counts_at_exit(int (*device)());

}  // namespace squall::simulation

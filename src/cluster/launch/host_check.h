// The half of `squall doctor` that runs on each host, inside any container.
#pragma once

#include <string>
#include <vector>

namespace squall {

/// How many bytes a host sends to the doctor to measure bandwidth.
inline constexpr size_t kProbeBytes = size_t{16} << 20;

/// The result of one check on one host. `remedy` is empty unless the check found a fault.
struct Finding {
  std::string check;
  std::string result;
  std::string remedy;
};

struct HostQuestion {
  std::string folder;
  std::string interface;
  /// The address and port on which the doctor listens.
  std::string address;
  int port = 0;
  int start_timeout = 0;
  std::vector<std::string> hosts;
  /// The files that the host must have: the manifest, then its partitions.
  std::vector<std::string> files;

  std::vector<std::string> to_arguments() const;
  static HostQuestion parse(const std::vector<std::string>& arguments);
};

inline constexpr const char* kCheckCommand = "__check";

/// Prints this host's findings, one a line.
void answer_doctor(const HostQuestion& question);

/// The findings in what a host printed, where a login script may have added lines of its own.
std::vector<Finding> read_findings(const std::string& output);

}  // namespace squall

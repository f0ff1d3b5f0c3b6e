#include "cluster/launch/host_check.h"

#include <sys/socket.h>

#include <fstream>

#include "base/error.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cluster/hosts/network.h"
#include "cluster/launch/gpu_search.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

using Words = std::vector<std::string>;
constexpr std::string_view kMark = "squall-finding";

void tell(const Finding& finding) {
  fmt::println("{}\t{}\t{}\t{}", kMark, finding.check, finding.result, finding.remedy);
}

Finding check_names(const Words& hosts) {
  Words unknown;
  for (const std::string& host : hosts) {
    if (!resolve(host.substr(host.find('@') + 1))) unknown.push_back(host);
  }
  if (unknown.empty()) return {"names", "ok"};
  return {"names", "cannot resolve " + join(unknown, ", "),
          "Correct the name or add it to /etc/hosts. An alias from your ssh config needs neither."};
}

/// Checks that the host has the working folder and the files, and adds their sizes to `bytes`.
Finding check_files(const HostQuestion& question, double& bytes) {
  std::error_code error;
  fs::current_path(question.folder, error);
  if (error)
    return {"files", "no folder " + question.folder,
            "Mount it, or give a --workspace that every host has."};
  Words missing;
  for (const std::string& file : question.files) {
    const auto size = static_cast<double>(fs::file_size(file, error));
    if (error) missing.push_back(file);
    if (!error) bytes += size;
  }
  if (!missing.empty())
    return {"files", "lacks " + join(missing, ", "), "Copy these files to the host."};
  return {"files", question.files.empty() ? "-" : "ok"};
}

Finding check_memory(double partition_bytes) {
  std::ifstream file("/proc/meminfo");
  double kibibytes = 0;
  for (std::string word; file >> word && word != "MemAvailable:";) {
  }
  file >> kibibytes;
  const std::string free = fmt::format("{:.1f} GB free", kibibytes * 1024 / 1e9);
  if (kibibytes * 1024 >= partition_bytes) return {"memory", free};
  return {"memory",
          fmt::format("{}, and its partitions take {:.1f} GB", free, partition_bytes / 1e9),
          "Use more hosts, or steps will wait for the disk."};
}

Finding check_gpus(int start_timeout) {
  const FoundGpus found = find_gpus(start_timeout);
  if (found.trouble.empty()) return {"GPUs", std::to_string(found.gpus.size())};
  return {"GPUs", found.trouble, "Make nvidia-smi -L work on the host, or use --device cpu."};
}

/// Times a transfer to the doctor. The doctor sends one byte to start it, so that one host is
/// measured at a time, and another when everything has arrived.
Finding measure_bandwidth(const Descriptor& socket) {
  const std::string bytes(kProbeBytes, 'x');
  char signal = 0;
  if (recv(socket.get(), &signal, 1, 0) == 1) {
    const Stopwatch stopwatch;
    if (send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes) &&
        recv(socket.get(), &signal, 1, 0) == 1) {
      return {"bandwidth", fmt::format("{:.0f} Mbit/s", 8e-6 * kProbeBytes / stopwatch.seconds())};
    }
  }
  return {"bandwidth", "the transfer broke off",
          "Check the link, and that the MTU is the same along it."};
}

void check_network(const HostQuestion& question) {
  const Descriptor socket = connect_to(question.address, question.port, 5);
  if (!socket) {
    return tell({"ports",
                 fmt::format("cannot reach {} port {}: {}", question.address, question.port,
                             system_message()),
                 "Allow TCP on all ports among the hosts and this machine, and give containers the "
                 "host's network."});
  }
  tell(measure_bandwidth(socket));
  try {
    const Interface interface = find_interface(question.interface, local_address(socket));
    tell({"interface", interface.name + " " + interface.address});
    listen_on(interface.address);
    tell({"ports", "ok"});
  } catch (const InputError& error) {
    tell({"interface", error.what(), "Name an --interface that every host has, or none."});
  } catch (const RunError& error) {
    tell({"ports", error.what(), "Allow this user to listen on TCP ports."});
  }
}

}  // namespace

Words HostQuestion::to_arguments() const {
  Words arguments = {kCheckCommand,
                     folder,
                     interface,
                     address,
                     std::to_string(port),
                     std::to_string(start_timeout),
                     join(hosts, ",")};
  arguments.insert(arguments.end(), files.begin(), files.end());
  return arguments;
}

HostQuestion HostQuestion::parse(const Words& arguments) {
  ensure(arguments.size() >= 7, "a host is checked by the doctor");
  Words hosts = split(arguments[6], ",");
  std::erase(hosts, "");
  return {arguments[1],
          arguments[2],
          arguments[3],
          std::stoi(arguments[4]),
          std::stoi(arguments[5]),
          hosts,
          {arguments.begin() + 7, arguments.end()}};
}

void answer_doctor(const HostQuestion& question) {
  double partition_bytes = 0;
  tell({"version", SQUALL_VERSION});
  tell(check_names(question.hosts));
  tell(check_files(question, partition_bytes));
  tell(check_memory(partition_bytes));
  check_network(question);
  tell(check_gpus(question.start_timeout));
}

std::vector<Finding> read_findings(const std::string& output) {
  std::vector<Finding> findings;
  for (const std::string& line : split(output, "\n")) {
    Words fields = split(line, "\t");
    fields.resize(4);
    if (fields[0].ends_with(kMark)) findings.push_back({fields[1], fields[2], fields[3]});
  }
  return findings;
}

}  // namespace squall

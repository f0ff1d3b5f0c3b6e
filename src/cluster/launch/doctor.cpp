#include "cluster/launch/doctor.h"

#include <sys/socket.h>

#include <algorithm>
#include <future>
#include <semaphore>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "cluster/hosts/network.h"
#include "cluster/launch/child.h"
#include "cluster/launch/host_check.h"

namespace squall {
namespace {

using Findings = std::vector<Finding>;

/// Receives the hosts' bandwidth probes until the listener is shut down. It serves one at a time,
/// so that they do not compete for the link.
void serve_probes(const Listener& listener) {
  std::string bytes(kProbeBytes, 0);
  while (const Descriptor socket{accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    const timeval patience{20, 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    send(socket.get(), "g", 1, MSG_NOSIGNAL);
    if (recv(socket.get(), bytes.data(), bytes.size(), MSG_WAITALL) == std::ssize(bytes))
      send(socket.get(), "k", 1, MSG_NOSIGNAL);
  }
}

Captured ask_host(const Cluster& cluster, int host, const Words& command) {
  for (int tries = 1;; ++tries) {
    Captured answer = capture(command, cluster.config.start_timeout);
    if (answer.exit_code != kSshFailed || !is_turned_away(answer.errors) || tries == kLoginTries)
      return answer;
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds_before_login(host, tries)));
  }
}

Findings interpret(const Cluster& cluster, const Captured& answer) {
  const std::string reason = answer.exit_code
                                 ? split(trim(answer.errors), "\n").back()
                                 : fmt::format("no answer in {} s", cluster.config.start_timeout);
  if (!answer.exit_code ||
      (answer.exit_code == kSshFailed && cluster.kind == Cluster::Kind::kSsh)) {
    return {{"login", reason,
             "Make ssh to the host work without a prompt: check its name, --ssh-port, "
             "--ssh-username, your key and known_hosts."}};
  }
  Findings findings = read_findings(answer.output);
  if (findings.empty()) {
    findings.push_back({"version", reason,
                        fmt::format("Start any container, and install Squall at {} or on the PATH.",
                                    own_program())});
  } else if (findings.front().result != SQUALL_VERSION) {
    findings.front().remedy = fmt::format("Install Squall {}, as on this machine.", SQUALL_VERSION);
  }
  findings.push_back({"login", "ok"});
  return findings;
}

int print_report(const Words& hosts, const std::vector<Findings>& all) {
  std::vector<Words> rows = {{"host", "login", "names", "version", "files", "interface", "ports",
                              "memory", "GPUs", "bandwidth"}};
  Words faults;
  for (size_t host = 0; host < hosts.size(); ++host) {
    Words row(rows[0].size(), "-");
    row[0] = hosts[host];
    for (const auto& [check, result, remedy] : all[host]) {
      const auto column = std::ranges::find(rows[0], check);
      if (column != rows[0].end())
        row[column - rows[0].begin()] = remedy.empty() ? result : "FAULT";
      if (!remedy.empty())
        faults.push_back(fmt::format("{}, {}: {}\n  {}", hosts[host], check, result, remedy));
    }
    rows.push_back(row);
  }
  for (const Words& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      size_t width = 0;
      for (const Words& other : rows) width = std::max(width, other[column].size());
      line += fmt::format("{:<{}}", row[column], width + 2);
    }
    fmt::println("{}", trim(line));
  }
  fmt::println("\n{}", faults.empty() ? "No faults." : join(faults, "\n"));
  return static_cast<int>(faults.size());
}

}  // namespace

int examine_cluster(const Cluster& cluster, const std::function<Words(int host)>& files_of) {
  const Listener listener = listen_on(cluster.own_address());
  std::vector<Words> commands;
  for (int host = 0; host < cluster.size(); ++host) {
    const HostQuestion question{std::filesystem::current_path(),
                                cluster.config.interface,
                                listener.address,
                                listener.port,
                                static_cast<int>(cluster.config.start_timeout),
                                cluster.kind == Cluster::Kind::kLocal ? Words() : cluster.hosts,
                                files_of(host)};
    commands.push_back(command_on_host(cluster, host, question.to_arguments()));
  }
  const std::jthread server(serve_probes, std::cref(listener));
  std::vector<std::future<Captured>> answers;
  std::counting_semaphore logins(kLoginsAtOnce);
  for (int host = 0; host < cluster.size(); ++host) {
    logins.acquire();
    answers.push_back(std::async(std::launch::async, [&, host] {
      const auto release = [](auto* semaphore) { semaphore->release(); };
      const std::unique_ptr<decltype(logins), decltype(release)> turn(&logins, release);
      return ask_host(cluster, host, commands[host]);
    }));
  }
  for (const std::future<Captured>& answer : answers) answer.wait();
  shutdown(listener.socket.get(), SHUT_RDWR);
  std::vector<Findings> findings;
  for (std::future<Captured>& answer : answers)
    findings.push_back(interpret(cluster, answer.get()));
  return print_report(cluster.hosts, findings);
}

}  // namespace squall

// `launch` and `doctor`.
#include "base/text.h"
#include "cli/commands.h"
#include "cluster/launch/doctor.h"
#include "cluster/launch/launcher.h"
#include "graph/manifest.h"

namespace squall {
namespace {

struct DoctorOptions {
  ClusterConfig cluster;
  std::filesystem::path part_config;
  bool list_hosts = false;
};

void declare_doctor(Options& options, DoctorOptions& values) {
  options.add("part_config", values.part_config, "A graph whose files the hosts should have.");
  options.add("list_hosts", values.list_hosts, "Only print the hosts, one a line.");
  declare_cluster_options(options, values.cluster);
}

void run_doctor(const DoctorOptions& options) {
  enter_workspace(options.cluster);
  const Cluster cluster = find_cluster(options.cluster, std::nullopt);
  if (options.list_hosts) return fmt::println("{}", join(cluster.hosts, "\n"));
  std::optional<Manifest> manifest;
  if (!options.part_config.empty()) manifest = read_manifest(options.part_config);
  const int faults = examine_cluster(cluster, [&](int host) {
    Words files;
    if (!manifest) return files;
    files.push_back(manifest->path);
    for (int part = manifest->first_part(host, cluster.size());
         part < manifest->first_part(host + 1, cluster.size()); ++part) {
      files.push_back(manifest->part_file(part));
    }
    return files;
  });
  if (faults > 0) fail("the cluster has {} {}", faults, faults == 1 ? "fault" : "faults");
}

}  // namespace

Invocation doctor_command() { return simple_command(declare_doctor, run_doctor); }

Invocation launch_command(const Words& command) {
  const auto config = std::make_shared<ClusterConfig>();
  const auto act = [config, command](Options& options, const std::vector<Setting>& flags) {
    options.apply(flags);
    if (command.empty())
      reject("give the command after --, as in: squall launch -- python train.py");
    enter_workspace(*config);
    launch(find_cluster(*config, read_task_place()),
           {.ours = false, .saves_on_signal = true, .command = [&](const RankPlace&) {
              return Words(command);
            }});
  };
  Invocation invocation{{}, act, config.get()};
  declare_cluster_options(invocation.options, *config);
  return invocation;
}

}  // namespace squall

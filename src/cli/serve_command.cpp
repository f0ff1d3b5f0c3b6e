// `serve`. It starts and reloads by the same steps, each time from the flags alone, so a reload
// sees whatever a restart would.
#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/job_checks.h"
#include "cli/job_settings.h"
#include "config/task_keys.h"
#include "engine/device/runtime.h"
#include "learn/buckets/job_buckets.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/plan/requests.h"
#include "serve/answers/served_model.h"
#include "serve/http/run_server.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// A training config may name these for its own job, so only flags are refused.
void refuse_other_places(std::span<const Setting> flags) {
  constexpr std::array kOfClusters = {
      "num_trainers", "simulate_hosts", "ip_config", "hosts",      "ssh_port",     "ssh_username",
      "container",    "exec_prefix",    "interface", "extra_envs", "max_restarts", "start_timeout"};
  for (const Setting& flag : flags) {
    if (std::ranges::count(kOfClusters, flag.name) > 0)
      reject(
          "serve is one process on this machine. Leave out {}, and start several servers for more "
          "load.",
          flag.where);
    if (flag.name == "device" && flag.values == Words{"cuda"})
      reject("serve runs on the CPU. Leave out {} cuda.", flag.where);
    if (flag.name == "metrics_file" || flag.name == "symlink_metrics")
      reject("serve gives its metrics at /metrics. Leave out {}.", flag.where);
    if (flag.name == "workspace" || flag.name == "keep_on_disk")
      reject("serve does not take {}. Leave it out.", flag.where);
  }
}

void check_address(const ServeConfig& config) {
  if (!config.socket.empty() && (config.port || config.host != ServeConfig().host))
    reject("socket takes the place of host and port. Give one or the other.");
}

struct PlannedServer {
  std::shared_ptr<JobBuckets> buckets = std::make_shared<JobBuckets>();
  Plan plan;
};

PlannedServer plan_server(const std::vector<Setting>& flags) {
  PlannedServer planned;
  JobBuckets& buckets = *planned.buckets;
  JobConfig config;
  config.command = Command::kServe;
  Options options;
  declare_job_options(options, config);
  std::vector<Setting> settings = load_settings(options, config, flags, buckets);
  share_with_tasks(options, settings);
  options.check_required();
  require_option(!config.part_config.empty(), "part_config", "to serve");
  buckets.localise(config, /*leads=*/true);
  check_job_config(config);
  check_address(config.answer.serve);
  // Links may be pointed elsewhere, and training may go on, while the model loads.
  config.restore_model_path = fs::canonical(find_checkpoint(buckets.fetch_checkpoint(config)));
  config.part_config = fs::weakly_canonical(fs::absolute(config.part_config).parent_path()) /
                       config.part_config.filename();
  config.device = DeviceChoice::kCpu;
  config.keep_on_disk.clear();
  const Plan& plan = planned.plan = make_plan(config);
  check_files(plan, !buckets.has_graph());
  check_requests(plan, options, settings);
  check_text_cache(plan, buckets.has_graph());
  check_job(plan);
  options.log_remarks();
  for (const std::string& warning : plan.warnings) log_warning("{}", warning);
  return planned;
}

void serve(Options& options, const JobConfig& given, const std::vector<Setting>& flags) {
  options.apply(flags);
  refuse_other_places(flags);
  start_logging(given.log_level(), given.logging_file);
  std::optional<PlannedServer> first = plan_server(flags);
  const JobConfig config = first->plan.config;
  if (config.dry_run) return fmt::println("The config is valid for this graph.");
  const auto load = [&] {
    PlannedServer planned = first ? std::move(*first) : plan_server(flags);
    first.reset();
    planned.buckets->open(planned.plan.config, Layout(), std::nullopt,
                          config.cluster.start_timeout);
    return load_served_model(std::move(planned.plan), std::move(planned.buckets));
  };
  const int threads = thread_count(config.cluster, available_cores());
  run_server(config.answer.serve, {load, [threads] { start_kernels(threads); }},
             config.cluster.stop_timeout);
}

}  // namespace

Invocation serve_command() {
  const auto given = std::make_shared<JobConfig>();
  given->command = Command::kServe;
  Invocation invocation{{}, [given](Options& options, const std::vector<Setting>& flags) {
                          serve(options, *given, flags);
                        }};
  declare_job_options(invocation.options, *given);
  return invocation;
}

}  // namespace squall

// `train`, `infer` and `embed`. The launcher checks everything, then hands each rank the settings,
// so a rank reads no YAML file, and of the environment only what leads to buckets.
#include <unistd.h>

#include "base/parallel.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/uris.h"
#include "cli/commands.h"
#include "cli/distillation.h"
#include "cli/job_checks.h"
#include "cli/job_settings.h"
#include "cli/rank_order.h"
#include "cluster/launch/gpu_search.h"
#include "cluster/launch/launcher.h"
#include "config/task_keys.h"
#include "formats/files/leftovers.h"
#include "formats/files/streams.h"
#include "formats/locations/store_variables.h"
#include "learn/buckets/job_buckets.h"
#include "learn/memory/memory_report.h"
#include "learn/plan/requests.h"
#include "learn/retrieval/faiss_index.h"
#include "learn/train/run_job.h"

namespace squall {
namespace {

void check_task(const std::string& promised, const JobConfig& config) {
  const std::string configured = task_names()[static_cast<size_t>(config.task)];
  // GraphStorm runs one program for both node tasks, and one for both edge tasks.
  if (promised.empty() || promised.substr(0, 4) == configured.substr(0, 4)) return;
  reject("the command is gs_{}, and the config's task is {}. Use gs_{} or train.", promised,
         configured, configured);
}

/// A rank has descriptors of its own. Only its standard output and error are passed on.
std::string metrics_file_for_ranks(const std::filesystem::path& path, const Cluster& cluster) {
  const int64_t descriptor = descriptor_named(path).value_or(0);
  if (descriptor <= STDERR_FILENO) return path;
  const bool is_local =
      cluster.kind == Cluster::Kind::kLocal || cluster.kind == Cluster::Kind::kTasks;
  if (!is_local || !cluster.config.container.empty() || !cluster.config.exec_prefix.empty()) {
    reject(
        "metrics_file {} is a descriptor of this process, which a rank on another host or behind a "
        "wrapper cannot reach. Name a file, or /dev/stdout.",
        quote(path.string()));
  }
  return fmt::format("/proc/{}/fd/{}", getpid(), descriptor);
}

/// Unless the job has a limit, other hosts are taken to be like this machine.
MemoryPlan memory_of(const Plan& plan, const Cluster& cluster) {
  return plan_memory_here(plan, {cluster.size(), cluster.ranks_per_host.value_or(1)},
                          cluster.kind == Cluster::Kind::kLocal ? cluster.size() : 1);
}

void start_ranks(const Plan& plan, const Cluster& cluster, const std::vector<Setting>& settings,
                 JobBuckets& buckets) {
  const ClusterConfig& config = cluster.config;
  if (cluster.kind == Cluster::Kind::kLocal) {
    const MemoryPlan memory = memory_of(plan, cluster);
    check_memory(plan, memory);
    if (!memory.fits()) log_warning("this job may not fit here. {}", trim(describe(memory)));
  }
  // Libraries read their variables when they load, which for this process has already happened.
  const bool in_process = cluster.is_here() && cluster.size() == 1 && cluster.ranks_per_host == 1 &&
                          config.extra_envs.empty() && config.max_restarts == 0;
  if (!in_process) {
    const auto command = [](const RankPlace& place) {
      return Words{std::string(kRankCommand), fmt::format("rank={}", place.layout.rank)};
    };
    const std::string metrics_file =
        metrics_file_for_ranks(buckets.original(plan.config.metrics_file), cluster);
    const auto order = [&](const RankPlace& place) {
      return to_arguments({place, plan.config.command, plan.manifest.identity,
                           isatty(STDERR_FILENO) != 0, metrics_file,
                           buckets.are_used() ? pack_store_variables() : "",
                           plan.config.text.found_models, settings});
    };
    return launch(cluster, {true, plan.config.saves_on_signal(), command, order});
  }
  const Sweeper sweeper;
  if (plan.config.saves_on_signal()) note_warning_signals(config.stop_timeout);
  const FoundGpus found = cluster.uses_gpus ? find_gpus(config.start_timeout) : FoundGpus();
  if (!found.trouble.empty()) log_warning("{}", found.trouble);
  const size_t gpus = found.gpus.size();
  if (gpus > 1 && !config.num_trainers)
    log_info("note: there are {0} GPUs here, and --num-trainers {0} would use them all", gpus);
  run_job(plan, {.threads = thread_count(config, available_cores()),
                 .gpu = gpus > 0 ? std::optional(0) : std::nullopt,
                 .on_terminal = isatty(STDERR_FILENO) != 0,
                 .buckets = &buckets});
}

void show_memory(const Plan& plan, const Cluster& cluster) {
  const MemoryPlan memory = memory_of(plan, cluster);
  if (plan.config.memory_limit) check_memory(plan, memory);
  fmt::print("{}", describe(memory));
  if (cluster.kind == Cluster::Kind::kTasks)
    fmt::println("Each task counts as a host here. A machine needs the sum for its tasks.");
  if (cluster.kind == Cluster::Kind::kLocal && !memory.fits())
    fmt::println("This machine has only {} for the whole job.",
                 format_bytes(usable_memory_bytes()));
  show_residency(plan, memory.layout);
}

/// Stands in for a task's name.
constexpr const char* kDistillation = "distillation";

void run(Options& options, JobConfig& config, const std::string& task, std::vector<Setting> flags) {
  const bool distills = task == kDistillation;
  if (distills) flags.insert(flags.begin(), {"task", {"node_regression"}});
  JobBuckets buckets;
  std::vector<Setting> settings = load_settings(options, config, std::move(flags), buckets);
  if (distills) describe_distillation(options, config, settings);
  share_with_tasks(options, settings);
  options.check_required();
  if (!distills) check_task(task, config);
  if (is_uri(config.metrics_file) && !config.symlink_metrics.empty())
    reject("metrics_file must be a local path with symlink_metrics, which Python's jobs use");
  buckets.localise(config, /*leads=*/true);
  check_job_config(config);
  start_logging(config.log_level(), config.logging_file);
  const Cluster cluster = find_cluster(config.cluster, read_task_place(), config.device);
  link_metrics(options, config, settings);
  const Descriptor texts =
      distills && !config.dry_run ? store_distillation_set(config, cluster.size()) : Descriptor();
  std::optional<Plan> plan;
  if (!config.part_config.empty()) {
    buckets.check_outputs(plan.emplace(make_plan(config)).config);
    buckets.fetch_checkpoint(config);
    check_files(*plan, cluster.is_here() && !buckets.has_graph());
    check_requests(*plan, options, settings);
    check_text_cache(*plan, buckets.has_graph());
    check_job(*plan);
    record_settings(options, settings, *plan);
  }
  options.log_remarks();
  for (const std::string& warning : plan ? plan->warnings : Words()) log_warning("{}", warning);
  if (plan && !config.dry_run) {
    start_ranks(*plan, cluster, settings, buckets);
    return distills ? write_student(config) : void();
  }
  if (plan && cluster.is_here() && !config.answer.index.empty())
    FaissIndex::check(config.answer, plan->model.out_size);
  fmt::println("The config is valid{}.", plan ? " for this graph" : "; no graph was named");
  if (plan) show_memory(*plan, cluster);
  if (cluster.kind == Cluster::Kind::kTasks) dismiss_tasks(cluster.task, 0);
}

}  // namespace

Invocation job_command(Command command, const std::string& task) {
  const auto config = std::make_shared<JobConfig>();
  config->command = command;
  const auto act = [config, task](Options& options, std::vector<Setting> flags) {
    run(options, *config, task, std::move(flags));
  };
  Invocation invocation{{}, act, &config->cluster};
  declare_job_options(invocation.options, *config);
  return invocation;
}

Invocation distill_command() { return job_command(Command::kTrain, kDistillation); }

}  // namespace squall

// `train`, `infer` and `embed`. The launcher checks everything, then hands each rank the settings
// as arguments, so a rank reads neither the YAML file nor the environment.
#include <unistd.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/yaml_file.h"
#include "cluster/launch/child.h"
#include "cluster/launch/devices.h"
#include "cluster/launch/launcher.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/plan/memory_estimate.h"
#include "learn/train/run_job.h"

namespace squall {
namespace {

/// The YAML file's settings, then the flags, applied in that order.
std::vector<Setting> load_settings(Options& options, JobConfig& config,
                                   std::vector<Setting> flags) {
  options.apply(flags);
  const bool entered = enter_workspace(config.cluster);
  if (config.cf.empty()) return flags;
  std::vector<Setting> settings = read_yaml_config(options, config.cf);
  // A flag replaces the file's keys that say the same thing in another way.
  const auto replace = [&](std::string_view flag, std::string_view key) {
    if (!find_named(flags, flag)) return;
    std::erase_if(settings, [&](const Setting& setting) { return setting.name == key; });
  };
  replace("batch_size", "global_batch_size");
  for (Setting& setting : settings) {
    if (setting.name != "by_target_ntype") continue;
    std::erase_if(setting.values, [&](const std::string& word) {
      return find_named(flags, split(split(word, "=").front(), ":").back()).has_value();
    });
  }
  replace("hosts", "ip_config");
  replace("simulate_hosts", "ip_config");
  std::ranges::move(flags, std::back_inserter(settings));
  options.apply(settings);
  if (!entered) enter_workspace(config.cluster);
  return settings;
}

void check_task(const std::string& promised, const JobConfig& config) {
  const std::string configured = task_names()[static_cast<size_t>(config.task)];
  // GraphStorm runs one program for both node tasks, and one for both edge tasks.
  if (promised.empty() || promised.substr(0, 4) == configured.substr(0, 4)) return;
  reject("the command is gs_{}, and the config's task is {}. Use gs_{} or train.", promised,
         configured, configured);
}

/// Layer by layer, GraphStorm passes messages on a target relation that it removed in training.
void keep_graphstorms_inference(Options& options, JobConfig& config,
                                std::vector<Setting>& settings) {
  const bool on_edges =
      config.task == TaskKind::kEdgeClassification || config.task == TaskKind::kEdgeRegression;
  if (!on_edges || !config.remove_target_edge_type || config.use_mini_batch_infer.value_or(true) ||
      config.command == Command::kTrain || !is_graphstorm_checkpoint(config.restore_model_path)) {
    return;
  }
  log_warning(
      "as in GraphStorm, this passes messages on target_etype, which the model was trained "
      "without. Pass --use-mini-batch-infer true to leave it out.");
  options.apply({&settings.emplace_back("remove_target_edge_type", Words{"false"}), 1});
}

void record_settings(const Options& options, std::span<const Setting> settings, Plan& plan) {
  plan.settings = recorded_settings(options, settings);
  plan.config_text = to_yaml_config(options, settings);
}

bool saves_on_signal(const JobConfig& config) {
  return config.command == Command::kTrain &&
         (!config.save_model_path.empty() || !config.save_embed_path.empty());
}

Words rank_arguments(const Plan& plan, const RankPlace& place,
                     const std::vector<Setting>& settings) {
  Words words = {std::string(kRankCommand)};
  const Layout& layout = place.layout;
  for (const int number :
       {layout.rank, layout.hosts, layout.ranks_per_host, place.port, place.attempt, place.cores,
        place.device.value_or(-1), isatty(STDERR_FILENO), static_cast<int>(plan.config.command)}) {
    words.push_back(std::to_string(number));
  }
  words.insert(words.end(),
               {place.first_address, place.address, place.token, plan.manifest.identity});
  for (const Setting& setting : settings) {
    words.push_back(setting.name);
    words.push_back(std::to_string(setting.values.size()));
    words.insert(words.end(), setting.values.begin(), setting.values.end());
  }
  return words;
}

void start_ranks(const Plan& plan, const Cluster& cluster, const std::vector<Setting>& settings) {
  const ClusterConfig& config = cluster.config;
  // Libraries read their variables when they load, which for this process has already happened.
  const bool in_process = cluster.is_here() && cluster.size() == 1 && cluster.ranks_per_host == 1 &&
                          config.extra_envs.empty() && config.max_restarts == 0;
  if (!in_process) {
    const auto command = [&](const RankPlace& place) {
      return rank_arguments(plan, place, settings);
    };
    return launch(cluster, {true, saves_on_signal(plan.config), command});
  }
  if (saves_on_signal(plan.config)) note_warning_signals(config.stop_timeout);
  const size_t gpus = plan.config.device == DeviceChoice::kCpu ? 0 : visible_gpus().size();
  if (gpus > 1 && !config.num_trainers)
    log_info("note: there are {0} GPUs here, and --num-trainers {0} would use them all", gpus);
  run_job(plan, {.threads = thread_count(config, available_cores()),
                 .gpu = gpus > 0 ? std::optional(0) : std::nullopt,
                 .on_terminal = isatty(STDERR_FILENO) != 0});
}

void show_memory(const Plan& plan, const Cluster& cluster) {
  const MemoryEstimate estimate =
      estimate_memory(plan, {cluster.size(), cluster.ranks_per_host.value_or(1)});
  fmt::print("{}", describe(estimate));
  if (cluster.kind == Cluster::Kind::kTasks)
    fmt::println("Each task counts as a host here. A machine needs the sum for its tasks.");
  const int64_t usable = usable_memory_bytes();
  if (cluster.kind == Cluster::Kind::kLocal && estimate.total() * cluster.size() > double(usable))
    fmt::println("This machine has only {} for the whole job.", format_bytes(usable));
}

void run(Options& options, JobConfig& config, const std::string& task, std::vector<Setting> flags) {
  std::vector<Setting> settings = load_settings(options, config, std::move(flags));
  if (config.cf.empty() && !find_named(settings, "task")) {
    reject("--cf is required: the YAML config that describes the model and the task");
  }
  options.check_required();
  check_task(task, config);
  if (config.inference && config.command == Command::kTrain) config.command = Command::kInfer;
  check_job_config(config);
  start_logging(config.log_level(), config.logging_file);
  const Cluster cluster = find_cluster(config.cluster, read_task_place());
  keep_graphstorms_inference(options, config, settings);
  std::optional<Plan> plan;
  if (!config.part_config.empty()) check_files(plan.emplace(make_plan(config)), cluster.is_here());
  if (plan) record_settings(options, settings, *plan);
  options.log_remarks();
  for (const std::string& warning : plan ? plan->warnings : Words()) log_warning("{}", warning);
  if (plan && !config.dry_run) return start_ranks(*plan, cluster, settings);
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

void run_rank(std::span<const std::string> arguments) {
  report_uncaught_errors();
  const auto word = [&]() -> const std::string& {
    ensure(!arguments.empty(), "a rank is started by its launcher");
    return std::exchange(arguments, arguments.subspan(1)).front();
  };
  const auto number = [&] { return std::stoi(word()); };
  RankSetup setup;
  Meeting& meeting = setup.meeting;
  int cores = 0, gpu = 0, on_terminal = 0;
  for (int* field : {&setup.layout.rank, &setup.layout.hosts, &setup.layout.ranks_per_host,
                     &meeting.port, &setup.attempt, &cores, &gpu, &on_terminal}) {
    *field = number();
  }
  JobConfig config;
  config.command = static_cast<Command>(number());
  for (std::string* field : {&meeting.address, &meeting.own_address, &meeting.token})
    *field = word();
  const std::string& identity = word();
  std::vector<Setting> settings;
  while (!arguments.empty()) {
    Setting& setting = settings.emplace_back(word());
    for (int count = number(); count > 0; --count) setting.values.push_back(word());
  }
  Options options;
  declare_job_options(options, config);
  options.apply(settings);
  if (saves_on_signal(config)) note_warning_signals(0);
  start_logging(setup.layout.rank == 0 ? config.log_level() : LogLevel::kError);

  Plan plan = make_plan(config);
  record_settings(options, settings, plan);
  if (plan.manifest.identity != identity) {
    reject("{} is another graph here ({}) than on the launcher's machine ({}). Copy it again.",
           config.part_config.string(), plan.manifest.identity, identity);
  }
  meeting.rank = setup.layout.rank;
  meeting.world_size = setup.layout.world_size();
  meeting.seconds = static_cast<int>(config.cluster.start_timeout);
  meeting.listener = kListenerDescriptor;
  setup.threads = thread_count(config.cluster, cores);
  if (gpu >= 0) setup.gpu = gpu;
  setup.on_terminal = on_terminal != 0;
  run_job(plan, setup);
}

}  // namespace squall

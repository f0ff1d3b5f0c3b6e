// `train`, `infer` and `embed`. The launcher checks everything, then hands each rank the settings
// as arguments, so a rank reads neither the YAML file nor the environment.
#include <cstdlib>

#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/yaml_file.h"
#include "launch/failure.h"
#include "launch/listener.h"
#include "launch/local_ranks.h"
#include "train/run_job.h"

namespace squall {
namespace {

Layout layout_of(const JobConfig& config, int rank) {
  return {static_cast<int>(config.simulate_hosts), static_cast<int>(config.num_trainers), rank};
}

int threads_of_rank(const JobConfig& config) {
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const int64_t exported = parse_integer(variable != nullptr ? variable : "").value_or(0);
  const int share = std::max(1, available_cores() / layout_of(config, 0).world_size());
  return static_cast<int>(exported > 0 ? exported : config.num_omp_threads.value_or(share));
}

void start_job_logging(JobConfig& config) {
  if (config.verbose) config.logging_level = LogLevel::kDebug;
  start_logging(config.logging_level, config.logging_file);
}

bool enter_workspace(const JobConfig& config) {
  if (config.workspace.empty()) return false;
  std::error_code error;
  std::filesystem::current_path(config.workspace, error);
  if (error)
    reject("workspace {} cannot be entered: {}", quote(config.workspace.string()), error.message());
  return true;
}

/// The YAML file's settings, then the flags, applied in that order.
std::vector<Setting> load_settings(Options& options, JobConfig& config,
                                   std::vector<Setting> flags) {
  options.apply(flags);
  const bool entered = enter_workspace(config);
  if (config.cf.empty()) return flags;
  std::vector<Setting> settings = read_yaml_config(options, config.cf);
  // A flag of one kind of batch size replaces the file's key of the other kind too.
  if (find_named(flags, "batch_size")) {
    std::erase_if(settings,
                  [](const Setting& setting) { return setting.name == "global_batch_size"; });
  }
  std::ranges::move(flags, std::back_inserter(settings));
  options.apply(settings);
  if (!entered) enter_workspace(config);
  return settings;
}

void check_task(const std::string& promised, const JobConfig& config) {
  const std::string configured = task_names()[static_cast<size_t>(config.task)];
  // GraphStorm runs one program for both node tasks.
  if (promised.empty() || promised.substr(0, 4) == configured.substr(0, 4)) return;
  reject("the command is gs_{}, and the config's task is {}. Use gs_{} or train.", promised,
         configured, configured);
}

Words rank_arguments(Command command, int threads, const RankSetup& setup,
                     const std::vector<Setting>& settings) {
  Words words = {std::string(kRankCommand)};
  for (const int number :
       {setup.rank, setup.port, setup.listener, setup.report, threads, static_cast<int>(command)}) {
    words.push_back(std::to_string(number));
  }
  for (const Setting& setting : settings) {
    words.push_back(setting.name);
    words.push_back(std::to_string(setting.values.size()));
    words.insert(words.end(), setting.values.begin(), setting.values.end());
  }
  return words;
}

void launch(Options& options, JobConfig& config, const std::string& task,
            std::vector<Setting> flags) {
  const std::vector<Setting> settings = load_settings(options, config, std::move(flags));
  if (config.cf.empty() && !find_named(settings, "task")) {
    reject("--cf is required: the YAML config that describes the model and the task");
  }
  options.check_required();
  check_task(task, config);
  if (config.inference && config.command == Command::kTrain) config.command = Command::kInfer;
  check_job_config(config);
  start_job_logging(config);
  const std::optional<Plan> plan =
      config.part_config.empty() ? std::nullopt : std::optional(make_plan(config));
  options.log_remarks();
  for (const std::string& warning : plan ? plan->warnings : Words()) log_warning("{}", warning);
  if (config.dry_run || !plan) {
    return fmt::println("The config is valid{}.",
                        plan ? " for this graph" : "; no graph was named");
  }

  for (const std::string& pair : config.extra_envs) {
    setenv(pair.substr(0, pair.find('=')).c_str(), pair.substr(pair.find('=') + 1).c_str(), 1);
  }
  const Layout layout = layout_of(config, 0);
  const int threads = threads_of_rank(config);
  log_info("Hosts: {}, ranks on each: {}, threads in each rank: {}", layout.hosts,
           layout.ranks_per_host, threads);
  if (plan->manifest.num_parts < layout.hosts) {
    log_warning("the graph has fewer partitions ({}) than hosts, so some hosts hold nothing",
                plan->manifest.num_parts);
  }
  // Libraries read their variables when they load, which for this process has already happened.
  if (layout.world_size() == 1 && config.extra_envs.empty())
    return run_job(*plan, layout, {}, threads);
  run_local_ranks(layout.world_size(), [&](const RankSetup& setup) {
    return rank_arguments(config.command, threads, setup, settings);
  });
}

}  // namespace

Invocation job_command(Command command, const std::string& task) {
  const auto config = std::make_shared<JobConfig>(command);
  Invocation invocation{{}, [config, task](Options& options, std::vector<Setting> flags) {
                          launch(options, *config, task, std::move(flags));
                        }};
  declare_job_options(invocation.options, *config);
  return invocation;
}

void run_rank(std::span<const std::string> arguments) {
  const auto word = [&]() -> const std::string& {
    ensure(!arguments.empty(), "a rank is started by its launcher");
    return std::exchange(arguments, arguments.subspan(1)).front();
  };
  const auto number = [&] { return std::stoi(word()); };
  const RankSetup setup{number(), number(), number(), number()};
  report_uncaught_to(setup.report);
  const int threads = number();
  JobConfig config{static_cast<Command>(number())};
  std::vector<Setting> settings;
  while (!arguments.empty()) {
    Setting& setting = settings.emplace_back(word());
    for (int count = number(); count > 0; --count) setting.values.push_back(word());
  }
  Options options;
  declare_job_options(options, config);
  options.apply(settings);

  setup.rank == 0 ? start_job_logging(config) : start_logging(LogLevel::kError);
  const Layout layout = layout_of(config, setup.rank);
  run_job(make_plan(config), layout,
          {setup.rank, layout.world_size(), kLoopback, setup.port, setup.listener}, threads);
}

}  // namespace squall

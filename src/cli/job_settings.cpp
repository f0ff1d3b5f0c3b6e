#include "cli/job_settings.h"

#include "base/text.h"
#include "base/uris.h"
#include "cluster/launch/cluster.h"
#include "config/yaml_file.h"
#include "formats/files/files.h"
#include "learn/buckets/job_buckets.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/checkpoint/stored_settings.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// The `upper` settings after the `lower` ones, so that they win. They also remove those that say
/// the same thing under another name.
std::vector<Setting> overlay(std::vector<Setting> lower, std::vector<Setting> upper) {
  const auto replace = [&](std::string_view name, std::string_view other) {
    if (!find_named(upper, name)) return;
    std::erase_if(lower, [&](const Setting& setting) { return setting.name == other; });
  };
  replace("batch_size", "global_batch_size");
  constexpr std::array kWaysToNameHosts = {"hosts", "ip_config", "simulate_hosts"};
  for (const std::string_view name : kWaysToNameHosts) {
    for (const std::string_view other : kWaysToNameHosts) {
      if (other != name) replace(name, other);
    }
  }
  for (Setting& setting : lower) {
    if (setting.name != "by_target_ntype") continue;
    std::erase_if(setting.values, [&](const std::string& word) {
      return find_named(upper, split(split(word, "=").front(), ":").back()).has_value();
    });
  }
  std::ranges::move(upper, std::back_inserter(lower));
  return lower;
}

/// Sets an option here, and adds it to the settings so that the ranks get it too.
void impose(Options& options, std::vector<Setting>& settings, std::string name, std::string value) {
  options.apply({&settings.emplace_back(std::move(name), Words{std::move(value)}), 1});
}

void add_stored_settings(Options& options, JobConfig& config, std::vector<Setting>& settings,
                         JobBuckets& buckets) {
  require_option(!config.restore_model_path.empty(), "restore_model_path", "for inference");
  // A dry run that names no graph checks only the config.
  if (config.part_config.empty() && find_named(settings, "task")) return;
  const fs::path folder = find_checkpoint(buckets.fetch_checkpoint(config));
  if (is_graphstorm_checkpoint(folder)) return;
  const CheckpointInfo info = read_checkpoint_info(folder);
  std::vector<Setting> stored = stored_settings(info, folder, settings, restoring_of(config).parts);
  // A null in the user's config says nothing, so the checkpoint's value stands.
  settings = overlay(std::move(stored), effective_settings(settings));
  options.apply(settings);
  check_main_options(info.record, config, folder);
  check_training_flags(options, info, settings);
}

/// Lists are written as predictions are. A config's own place for those is for another job.
void aim_at_output_dir(Options& options, const JobConfig& config, std::vector<Setting>& settings) {
  for (const Setting& setting : settings) {
    if (setting.name == "save_prediction_path" && setting.origin == Setting::Origin::kFlag)
      reject("recommend writes to --output-dir. Leave out {}.", setting.where);
  }
  impose(options, settings, "save_prediction_path", config.answer.output_dir);
}

std::vector<Setting> read_config(Options& options, const JobConfig& config) {
  if (!is_uri(config.cf)) return read_yaml_config(options, config.cf);
  return read_yaml_config(options, ScratchFolder(config.scratch_path).fetch(config.cf, "--cf"));
}

}  // namespace

std::vector<Setting> load_settings(Options& options, JobConfig& config, std::vector<Setting> flags,
                                   JobBuckets& buckets) {
  options.apply(flags);
  const bool entered = enter_workspace(config.cluster);
  std::vector<Setting> settings = std::move(flags);
  if (!config.cf.empty()) {
    settings = overlay(read_config(options, config), std::move(settings));
    options.apply(settings);
    if (!entered) enter_workspace(config.cluster);
  }
  if (config.inference && config.command == Command::kTrain) config.command = Command::kInfer;
  if (config.command != Command::kTrain) add_stored_settings(options, config, settings, buckets);
  if (!config.answer.output_dir.empty()) aim_at_output_dir(options, config, settings);
  if (config.cf.empty() && !find_named(settings, "task"))
    reject("--cf is required: the YAML config that describes the model and the task");
  return settings;
}

void link_metrics(Options& options, JobConfig& config, std::vector<Setting>& settings) {
  const fs::path& link = config.symlink_metrics;
  if (link.empty() || config.dry_run) return;
  if (fs::exists(fs::symlink_status(link)))
    reject("symlink_metrics {} exists already. Name a new path.", quote(link.string()));
  require_writable_folder(link.parent_path(), "the folder of symlink_metrics");
  if (config.metrics_file.empty()) return impose(options, settings, "metrics_file", link);
  fs::create_directories(fs::absolute(link).parent_path());
  fs::create_symlink(fs::absolute(config.metrics_file), link);
}

void record_settings(const Options& options, std::span<const Setting> settings, Plan& plan) {
  plan.settings = recorded_settings(options, settings);
  plan.config_text = to_yaml_config(options, settings);
}

}  // namespace squall

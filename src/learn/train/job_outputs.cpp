#include "learn/train/job_outputs.h"

#include "base/text.h"
#include "engine/output/result_names.h"
#include "engine/output/result_record.h"
#include "formats/files/claims.h"
#include "learn/buckets/job_buckets.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/infer/result_plan.h"
#include "learn/metrics/earlier_events.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

fs::path resolved(const fs::path& path) {
  std::error_code unreachable;
  return fs::weakly_canonical(fs::absolute(path / "."), unreachable);
}

/// Rejects a metrics file in whose place the job would write something else.
void check_place_of_metrics(const JobConfig& config) {
  const fs::path file = fs::absolute(config.metrics_file);
  const std::string name = file.filename();
  const auto lies_in = [&](const fs::path& folder) {
    return !folder.empty() && resolved(folder) / "" == resolved(file.parent_path()) / "";
  };
  std::error_code absent;
  if (fs::equivalent(file, config.logging_file, absent) ||
      (lies_in(config.save_model_path) && is_name_of_run(name)) ||
      ((lies_in(config.save_embed_path) || lies_in(config.save_prediction_path)) &&
       sort_of_file(name))) {
    reject("metrics_file {} is also another of this job's outputs. Name another file.",
           quote(config.metrics_file.string()));
  }
}

/// A job that was killed holds its claims until its memory has been freed.
double seconds_to_wait(const RankSetup& setup) {
  constexpr double kUsualSeconds = 2;
  return setup.attempt > 0 ? setup.meeting.seconds : kUsualSeconds;
}

}  // namespace

void check_job_outputs(const Plan& plan, bool is_resumed) {
  const JobConfig& config = plan.config;
  check_result_folders(plan);
  if (plan.trains()) check_run_folder(config.save_model_path, is_resumed);
  if (!stores_events(config.metrics_file)) return;
  check_place_of_metrics(config);
  check_metrics_file(config.metrics_file);
}

void open_buckets(const Plan& plan, const RankSetup& setup) {
  std::optional<std::string> resumed_token;
  if (plan.trains() && (plan.config.resume || setup.attempt > 0))
    resumed_token = plan.config.resume ? "" : setup.meeting.token;
  setup.buckets->open(plan.config, setup.layout, resumed_token, seconds_to_wait(setup));
}

void OutputClaims::claim(const fs::path& folder, std::string_view role) {
  if (folder.empty() || setup_.layout.rank != 0) return;
  std::error_code absent;
  const auto is_it = [&](const fs::path& held) { return fs::equivalent(held, folder, absent); };
  if (std::ranges::any_of(folders_, is_it)) return;
  held_.push_back(claim_folder(folder, role, seconds_to_wait(setup_)));
  folders_.push_back(folder);
}

void OutputClaims::claim_results_and_metrics() {
  claim(config_.save_embed_path, "save_embed_path");
  claim(config_.save_prediction_path, config_.prediction_option());
  for (const fs::path& folder : {config_.save_embed_path, config_.save_prediction_path}) {
    if (setup_.layout.rank == 0 && !folder.empty()) recover_result_folder(folder);
  }
  if (setup_.layout.rank == 0 && stores_events(config_.metrics_file))
    held_.push_back(claim_file(config_.metrics_file, "metrics_file", seconds_to_wait(setup_)));
}

}  // namespace squall

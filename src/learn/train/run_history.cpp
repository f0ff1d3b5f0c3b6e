#include "learn/train/run_history.h"

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "formats/files/json.h"
#include "graph/fitted_description.h"
#include "learn/checkpoint/run_folder.h"

namespace squall {
namespace fs = std::filesystem;

double merit_of(const Plan& plan, const Evaluation& evaluation) {
  const auto index = find_named(evaluation.validation, plan.selecting_score);
  if (!index || !std::isfinite(evaluation.validation[*index].value))
    return kWorstMerit / static_cast<double>(evaluation.step + 1);
  return evaluation.validation[*index].value * (plan.lower_is_better ? -1 : 1);
}

void add_merit(const JobConfig& config, RunState& state, double merit) {
  // A run may be resumed with more rounds than it had.
  constexpr int64_t kFewestKept = 32;
  state.merits.push_back(merit);
  const int64_t kept = std::max(kFewestKept, config.early_stop_rounds + 1);
  const int64_t extra = std::max<int64_t>(0, std::ssize(state.merits) - kept);
  state.merits.erase(state.merits.begin(), state.merits.begin() + extra);
  state.earlier_merits += extra;
}

bool should_stop(const JobConfig& config, const RunState& state) {
  const std::span<const double> merits = state.merits;
  const int64_t rounds = config.early_stop_rounds;
  if (!config.use_early_stop || std::ssize(merits) <= rounds ||
      state.earlier_merits + std::ssize(merits) <= config.early_stop_burnin_rounds + rounds) {
    return false;
  }
  const auto window = merits.last(rounds + 1).first(rounds);
  if (config.early_stop_strategy == StopStrategy::kConsecutive)
    return merits.back() <= std::ranges::min(window);
  return std::transform_reduce(window.begin(), window.end(), 0.0, std::plus(),
                               [&](double merit) { return merits.back() - merit; }) <= 0;
}

int64_t last_step(const JobConfig& config, int64_t steps_in_epoch) {
  return std::min(config.max_steps.value_or(INT64_MAX),
                  config.num_epochs ? *config.num_epochs * steps_in_epoch : INT64_MAX);
}

bool is_finished(const JobConfig& config, const RunState& state) {
  return should_stop(config, state) ||
         (state.steps_in_epoch > 0 && state.step >= last_step(config, state.steps_in_epoch));
}

void prune_checkpoints(const JobConfig& config, RunState& state, Spare spare) {
  auto ranked = state.kept;
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  for (int64_t i = config.topk_model_to_save.value_or(INT64_MAX); i < std::ssize(ranked); ++i) {
    const std::string& name = ranked[i].first;
    const bool is_newest = name == state.kept.back().first;
    if (name == state.best_checkpoint || (is_newest && spare == Spare::kNewest)) continue;
    std::erase(state.kept, ranked[i]);
    if (is_newest) write_end_of_run(config.save_model_path, state);
    remove_checkpoint(config.save_model_path / fs::path(name).filename());
  }
}

void save_run_records(const Plan& plan) {
  const fs::path& folder = plan.config.save_model_path;
  if (!plan.config_text.empty()) replace_file(folder / kRunConfigFile, plan.config_text);
  // One that is there now is this run's already, or is not Squall's to replace.
  if (!fs::exists(folder / kFittedDescriptionFile)) copy_fitted_description(plan.manifest, folder);
}

}  // namespace squall

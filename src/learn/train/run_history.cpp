#include "learn/train/run_history.h"

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "formats/files/json.h"
#include "graph/fitted_description.h"

namespace squall {
namespace fs = std::filesystem;

double merit_of(const Plan& plan, const Evaluation& evaluation) {
  const auto index = find_named(evaluation.validation, plan.selecting_score);
  if (!index || !std::isfinite(evaluation.validation[*index].value)) return kWorstMerit;
  return evaluation.validation[*index].value * (plan.lower_is_better ? -1 : 1);
}

bool should_stop(const JobConfig& config, std::span<const double> merits) {
  const int64_t rounds = config.early_stop_rounds;
  if (!config.use_early_stop || std::ssize(merits) <= config.early_stop_burnin_rounds + rounds)
    return false;
  const auto window = merits.last(rounds + 1).first(rounds);
  if (config.early_stop_strategy == StopStrategy::kConsecutive)
    return merits.back() <= std::ranges::min(window);
  return std::transform_reduce(window.begin(), window.end(), 0.0, std::plus(),
                               [&](double merit) { return merits.back() - merit; }) <= 0;
}

void prune_checkpoints(const JobConfig& config, RunState& state, Spare spare) {
  auto ranked = state.kept;
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  for (int64_t i = config.topk_model_to_save.value_or(INT64_MAX); i < std::ssize(ranked); ++i) {
    const std::string& name = ranked[i].first;
    if (spare == Spare::kNewest && name == state.kept.back().first) continue;
    std::erase(state.kept, ranked[i]);
    if (!name.starts_with("epoch-") || name.find('/') != std::string::npos) continue;
    // Without its description, a folder that is half removed is not taken for a checkpoint.
    fs::remove(config.save_model_path / name / kCheckpointInfoFile);
    fs::remove_all(config.save_model_path / name);
  }
}

void save_run_records(const Plan& plan) {
  const fs::path& folder = plan.config.save_model_path;
  if (!plan.config_text.empty())
    replace_file(folder / "GRAPHSTORM_RUNTIME_UPDATED_TRAINING_CONFIG.yaml", plan.config_text);
  copy_fitted_description(plan.config.part_config.parent_path(), folder);
}

}  // namespace squall

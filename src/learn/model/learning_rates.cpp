#include "learn/model/learning_rates.h"

namespace squall {
namespace {

double usual_rate(const Plan& plan, const ParameterSpec& parameter) {
  for (size_t index = 0; const LanguageModelSpec& model : plan.model.language_models) {
    if (parameter.name.starts_with(model.scope())) return plan.rates.language_models[index];
    ++index;
  }
  return plan.config.lr.value_or(0);
}

}  // namespace

std::vector<Stretch> dense_rates(const Plan& plan, const Model& model, const Phase& phase) {
  if (!plan.has_typed_inputs()) return {{0, model.ends().trained, plan.config.lr.value_or(0)}};
  std::vector<InputRates::Dense> own = plan.rates.dense;
  std::ranges::sort(own, {}, &InputRates::Dense::first);
  std::vector<Stretch> stretches;
  for (size_t index = 0; index < model.parameters().size(); ++index) {
    const ParameterSpec& parameter = model.parameters()[index];
    if (parameter.learning != Learning::kTrained && parameter.learning != Learning::kTuned)
      continue;
    const bool is_trained = phase.trains_parameter(plan, parameter.name);
    const int64_t start = model.offset_of(parameter.name);
    int64_t done = 0;
    const auto add = [&](int64_t end, double rate) {
      if (end > done)
        stretches.push_back(
            {start + std::exchange(done, end), start + end, is_trained ? rate : 0, index});
    };
    for (const InputRates::Dense& part : own) {
      if (part.parameter != parameter.name) continue;
      add(part.first, usual_rate(plan, parameter));
      add(part.end, part.rate);
    }
    add(parameter.size(), usual_rate(plan, parameter));
  }
  return stretches;
}

double row_rate(const Plan& plan, int type, const Phase& phase) {
  return phase.trains_group(plan, "sparse_embed") ? plan.rates.rows[type] : 0;
}

}  // namespace squall

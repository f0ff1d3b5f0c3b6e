#include "learn/train/device_check.h"

#include <cmath>

#include "base/log.h"
#include "learn/train/step.h"

namespace squall {
namespace {

/// One rank's share.
struct Outcome {
  double loss = 0;
  /// Of the dense parameters, and of the learnable rows.
  std::array<Buffer<float>, 2> gradients;
};

Outcome try_step(TrainingRun& run, const Tasks& tasks, const Schedule& schedule, int64_t index) {
  LoadedModel& model = run.model;
  Outcome outcome;
  StepBatch batch = prepare_step(run.prefetch, tasks, schedule, index);
  for (size_t t = 0; t < tasks.size(); ++t) {
    Laps laps(model.group, batch[t].breakdown);
    auto [loss, rows] = compute_gradients(*tasks[t], batch[t], model.key.with("check"), laps);
    outcome.loss += loss;
    for (const RowView& some : on_host(std::move(rows))) {
      Buffer<float>& all = outcome.gradients[1];
      all.resize(all.size() + some.size() * some.width);
      some.copy_to(all.data() + all.size() - some.size() * some.width);
    }
  }
  model.dense.download();
  outcome.gradients[0] = model.dense.gradients;
  std::ranges::fill(model.dense.gradients, 0.0F);
  model.dense.upload();
  return outcome;
}

/// Collective. The length of the difference, as a share of the expected length, over all ranks.
double relative_error(Group& group, std::span<const float> actual,
                      std::span<const float> expected) {
  std::vector<double> squares(2);
  for (size_t i = 0; i < expected.size(); ++i) {
    squares[0] += std::pow(double{actual[i]} - expected[i], 2);
    squares[1] += std::pow(double{expected[i]}, 2);
  }
  squares = group.sum("device check", squares);
  // A model that already fits has next to no gradient, and that is all rounding.
  return std::sqrt(squares[0]) / (std::sqrt(squares[1]) + 1e-5);
}

}  // namespace

void move_and_check(TrainingRun& run, const Tasks& tasks, const Schedule& schedule, int64_t index) {
  LoadedModel& model = run.model;
  model.dense.use_reference_kernels();
  const Outcome expected = try_step(run, tasks, schedule, index);
  run.move_to_device();
  const Outcome actual = try_step(run, tasks, schedule, index);

  Group& group = model.group;
  const std::vector<double> losses = group.sum("device check", {actual.loss, expected.loss});
  // The step itself will fail, and say why.
  if (!std::isfinite(losses[1])) return;
  const double loss_error = std::abs(losses[0] - losses[1]) / (std::abs(losses[1]) + 1e-3);
  const double dense = relative_error(group, actual.gradients[0], expected.gradients[0]),
               rows = relative_error(group, actual.gradients[1], expected.gradients[1]);
  // Rounding can tip a ReLU or a maximum, which moves gradients more than the loss.
  const bool is_rough = model.config.feature_precision == Precision::kHalf ||
                        model.config.compute_precision == Precision::kHalf;
  const double bound = is_rough ? 0.3 : 0.02;
  const std::string errors = fmt::format("the loss differs by {:.0e}, the gradients by {:.0e}",
                                         loss_error, std::max(dense, rows));
  if (loss_error < bound / 10 && dense < bound && rows < bound)
    return log_info("The device's first step agrees with the CPU's reference: {}", errors);
  fail("the device's first step does not agree with the CPU's reference: {}. Use {}.", errors,
       is_rough ? "fp32 for feature_precision and compute_precision" : "--device cpu");
}

}  // namespace squall

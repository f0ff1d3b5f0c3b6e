// The ranks' figures travel with the fused step, on the device, and every rank reads those of a
// step at the same distance behind it. So they all still decide alike, with no message by the host.
#include "learn/train/stepper.h"

#include "base/log.h"
#include "base/text.h"
#include "engine/supply/device_data.h"
#include "learn/train/fused_forms.h"

namespace squall {
namespace {

/// One step runs and one waits in the queue, while the host prepares a third.
constexpr size_t kLead = 2;

StepRecord record_from(const std::vector<fused::Figures>& ranks) {
  StepTally sums{};
  for (const fused::Figures& rank : ranks) {
    sums += std::bit_cast<StepTally>(rank.given);
    sums += {rank.loss,   rank.first_layer_dests, rank.edges, rank.segments,
             rank.inputs, rank.learnable_inputs};
  }
  sums.loss += ranks.front().penalty;
  return sums.record();
}

}  // namespace

struct Stepper::Fused : fused::Step {
  Fused(TrainingRun& run, const Tasks& tasks, Drawer drawer)
      : Step(run.model.fused->sources(drawer), run.model.dense, &run.optimiser.dense,
             update_rule(run.model.config), task_forms(tasks)) {}
};

Stepper::Stepper(TrainingRun& run, const Tasks& tasks, const Schedule& schedule)
    : run_(run), tasks_(tasks), schedule_(schedule) {
  LoadedModel& model = run.model;
  if (!model.fused) return;
  drawer_ = model.fused->best_drawer();
  types_on_host_ = types_on_host(model);
  fused_ = std::make_unique<Fused>(run, tasks, drawer_);
  if (drawer_ == Drawer::kHost) return;
  // The run's first step is a full one, wherever this launch starts.
  const StepBatch batch = prepare_step(model.group, tasks, schedule, 0, {drawer_});
  const int64_t bytes = std::ranges::max(model.group.gather(
      "room to draw",
      std::vector{fused_->bytes(step_input(batch, [&](size_t) { return model.key; }))}));
  if (bytes <= model.fused->spare_bytes()) {
    log_info("The GPU draws the samples, and a step takes {} there", format_bytes(bytes));
    return;
  }
  log_info(
      "note: the CPU draws the samples, because the largest that batch_size and fanout allow would "
      "not fit in the GPU's {}",
      format_bytes(model.fused->spare_bytes()));
  drawer_ = Drawer::kHost;
  fused_ = std::make_unique<Fused>(run, tasks, drawer_);
}

Stepper::~Stepper() = default;

size_t Stepper::lead() const { return fused_ && types_on_host_.empty() ? kLead : 0; }

void Stepper::release() {
  if (fused_) fused_->release();
}

void Stepper::start(StepBatch batch, int64_t index, Laps& laps) {
  if (!fused_) {
    started_.emplace_back([record = train_step(run_, tasks_, schedule_, std::move(batch), index,
                                               laps)] { return record; });
    return;
  }
  LoadedModel& model = run_.model;
  fused::StepInput input =
      step_input(batch, [&](size_t task) { return step_key(model.key, "dropout", task, index); });
  input.adam = adam_step(++run_.optimiser.dense.steps, model.config.lr.value_or(0));
  StepTally own = tally_step(run_, batch);
  own.bytes_sent += static_cast<double>(model.fused->peers().ring_bytes());
  input.given = std::bit_cast<decltype(input.given)>(own);
  started_.emplace_back(
      [this, index, queued = std::make_shared<fused::QueuedStep>(fused_->run(input))] {
        return finish_record(record_from(queued->finish()), schedule_, index);
      });
  laps.end_work(&Breakdown::forward);
  if (types_on_host_.empty()) return;
  started_.emplace_back([record = finish(laps)] { return record; });
  for (const int type : types_on_host_)
    update_rows(run_, type, host_gradients(*fused_, batch, type),
                batch.size() > 1 || model.group.size() > 1, model.config.row_rate());
  laps.end(&Breakdown::update);
}

StepRecord Stepper::finish(Laps& laps) {
  const StepRecord record = started_.front()();
  started_.pop_front();
  laps.end(&Breakdown::waiting);
  return record;
}

}  // namespace squall

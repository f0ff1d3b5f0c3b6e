#include "learn/train/run_job.h"

#include <cstdio>

#include "base/log.h"
#include "base/text.h"
#include "engine/device/runtime.h"
#include "graph/summary.h"
#include "learn/infer/results.h"
#include "learn/train/trainer.h"

namespace squall {
namespace {

/// Only rank 0's file is written. A run that is resumed adds to it.
MetricsFile start_metrics(const LoadedModel& model, const RankSetup& setup, int64_t step,
                          bool is_resumed) {
  if (!model.leads()) return MetricsFile();
  MetricsFile metrics(model.config.metrics_file, is_resumed,
                      parse_tracker(model.config.task_tracker));
  Json config = Json::object();
  for (const Setting& setting : model.plan.settings)
    config[setting.name] = join(setting.values, " ");
  metrics.start({{"step", step},
                 {"hosts", setup.layout.hosts},
                 {"ranks_per_host", setup.layout.ranks_per_host},
                 {"threads", setup.threads},
                 {"device", model.device ? "cuda" : "cpu"},
                 {"graph", summarise(model.plan.manifest)},
                 {"config", config}});
  return metrics;
}

void finish(LoadedModel& model, Embedders& embedders, const Evaluation& outcome,
            MetricsFile& metrics) {
  if (const std::string scores = describe(outcome); model.leads() && !scores.empty()) {
    fmt::println("{}{}",
                 outcome.validation.empty() ? "" : fmt::format("Best epoch {}: ", outcome.epoch),
                 scores);
    std::fflush(stdout);
  }
  write_results(model, embedders);
  metrics.done(outcome);
}

void run_training(LoadedModel& model, Group& prefetch, const RankSetup& setup) {
  TrainingRun run(model, prefetch, setup);
  MetricsFile metrics = start_metrics(model, setup, run.start.step, run.is_resumed);
  const Evaluation best = train(run, make_tasks(model), metrics);
  Embedders embedders(model);
  finish(model, embedders, best, metrics);
}

void run_inference(LoadedModel& model, const RankSetup& setup) {
  model.take_weights();
  MetricsFile metrics = start_metrics(model, setup, 0, false);
  model.move_to_device();
  Embedders embedders(model);
  Evaluation outcome;
  if (model.plan.eval_count(Split::kTest) > 0) {
    outcome = evaluate(model, make_tasks(model), embedders);
    metrics.evaluation(outcome);
  }
  finish(model, embedders, outcome, metrics);
}

}  // namespace

void run_job(const Plan& plan, const RankSetup& setup) {
  const Layout& layout = setup.layout;
  log_info("Hosts: {}, ranks on each: {}, threads in each rank: {}", layout.hosts,
           layout.ranks_per_host, setup.threads);
  if (plan.manifest.num_parts < layout.hosts) {
    log_warning("the graph has fewer partitions ({}) than hosts, so some hosts hold nothing",
                plan.manifest.num_parts);
  }
  start_kernels(setup.threads);
  const World world(setup.meeting);
  // Joining has a deadline, so it comes before the slow work of opening the graph.
  const std::unique_ptr<Group> prefetch = plan.trains() ? world.join("prefetch") : nullptr;
  LoadedModel model(plan, world.group(), layout,
                    {plan.config.device, plan.config.backend, setup.gpu, layout.local_rank(),
                     setup.meeting.seconds});
  if (plan.trains()) {
    run_training(model, *prefetch, setup);
  } else {
    run_inference(model, setup);
  }
  model.group.barrier("end of job");
}

}  // namespace squall

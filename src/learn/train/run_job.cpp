#include "learn/train/run_job.h"

#include <cstdio>

#include "base/log.h"
#include "base/text.h"
#include "engine/device/runtime.h"
#include "graph/summary.h"
#include "learn/buckets/job_buckets.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/infer/results.h"
#include "learn/metrics/earlier_events.h"
#include "learn/model/trained_items.h"
#include "learn/retrieval/answers.h"
#include "learn/train/device_check.h"
#include "learn/train/disk_space.h"
#include "learn/train/job_outputs.h"
#include "learn/train/run_history.h"
#include "learn/train/trainer.h"

namespace squall {
namespace {

/// Only rank 0's file is written. A run that is resumed adds to it. Inference has no `run`.
MetricsFile start_metrics(const LoadedModel& model, const RankSetup& setup,
                          const TrainingRun* run) {
  if (!model.leads()) return MetricsFile();
  EarlierEvents earlier = EarlierEvents::kSetAside;
  if (run != nullptr && model.config.overwrite) earlier = EarlierEvents::kDeleted;
  if (run != nullptr && run->is_resumed) {
    take_up_events(model.config.metrics_file, run->id);
    earlier = EarlierEvents::kContinued;
  }
  const std::filesystem::path board = parse_tracker(model.config.task_tracker);
  if (run != nullptr) take_over_board(board, run->id);
  MetricsFile metrics(model.config.metrics_file, earlier, board);
  Json config = Json::object();
  for (const Setting& setting : model.plan.settings)
    config[setting.name] = join(setting.values, " ");
  metrics.start(run != nullptr ? std::optional(run->start.step) : std::nullopt,
                {{"run", run != nullptr ? Json(run->id) : Json()},
                 {"hosts", setup.layout.hosts},
                 {"ranks_per_host", setup.layout.ranks_per_host},
                 {"threads", setup.threads},
                 {"device", model.device ? "cuda" : "cpu"},
                 {"graph", summarise(model.plan.manifest)},
                 {"config", config}});
  return metrics;
}

void finish(LoadedModel& model, Embedders& embedders, const Evaluation& outcome,
            MetricsFile& metrics, const std::string& run, JobBuckets& buckets) {
  if (const std::string scores = describe(outcome); model.leads() && !scores.empty()) {
    fmt::println("{}{}",
                 outcome.validation.empty() ? "" : fmt::format("Best epoch {}: ", outcome.epoch),
                 scores);
    std::fflush(stdout);
  }
  // Other ranks may still be reading the best checkpoint, whose local copy goes now.
  model.group.barrier("checkpoint read");
  buckets.prepare_results(model.config, run);
  model.config.answers() ? write_answers(model) : write_results(model, embedders, run);
  buckets.push();
  metrics.done(outcome);
  buckets.push();
}

/// Collective. An earlier run is moved aside only once nothing is known to stand in the new one's
/// way. One that is to be deleted goes first, because that makes room.
MetricsFile make_way(const TrainingRun& run) {
  const LoadedModel& model = run.model;
  const JobConfig& config = model.config;
  const bool saves = !config.save_model_path.empty() && !is_finished(config, run.start);
  const bool clears = saves && !run.is_resumed && model.leads();
  if (model.leads()) check_job_outputs(model.plan, run.is_resumed);
  if (clears && config.overwrite) delete_run(config.save_model_path, model.plan.manifest);
  // A checkpoint is written while the one before it is still there.
  const bool saves_twice = !run.is_resumed && !config.max_steps && config.num_epochs > 1;
  check_disk_space(model, saves ? 1 + int{saves_twice} : 0);
  model.group.barrier("outputs");
  MetricsFile metrics = start_metrics(model, run.setup, &run);
  if (clears) set_run_aside(config.save_model_path, model.plan.manifest);
  run.setup.buckets->push();
  return metrics;
}

/// Collective. Says so if the restored weights were trained on what this job would score.
std::optional<std::string> find_leak(const LoadedModel& model) {
  if (model.config.allow_leaks) return std::nullopt;
  return find_trained_items(model.plan, model.graph, model.group, model.trained_before);
}

[[noreturn]] void reject_leak(const std::string& leak) {
  reject("{}. Use the graph that it was trained on, or splits that hold out only new rows.", leak);
}

/// Collective. Inference that has results to write can go without scores.
bool may_score(const LoadedModel& model) {
  const std::optional<std::string> leak = find_leak(model);
  if (!leak) return true;
  if (!model.config.writes_results()) reject_leak(*leak);
  log_warning("no scores are given, because {}", *leak);
  return false;
}

void run_training(LoadedModel& model, PrefetchGroups& prefetch, const RankSetup& setup) {
  OutputClaims claims(model.config, setup);
  claims.claim_run_folder();
  TrainingRun run(model, prefetch, setup);
  if (const auto leak = find_leak(model)) reject_leak(*leak);
  // The weights that a resumed run started from are known only through its own record.
  if (run.is_resumed) model.trained_before = run.start.subject.at("trained");
  const Tasks tasks = make_tasks(model);
  claims.claim_results_and_metrics();
  MetricsFile metrics = make_way(run);
  const Evaluation best = train(run, tasks, metrics);
  Embedders embedders(model);
  finish(model, embedders, best, metrics, run.id, *setup.buckets);
}

void run_inference(LoadedModel& model, const RankSetup& setup) {
  model.take_weights();
  const bool scores = model.plan.eval_count(Split::kTest) > 0 && may_score(model);
  OutputClaims claims(model.config, setup);
  claims.claim_results_and_metrics();
  if (model.leads()) check_job_outputs(model.plan, /*is_resumed=*/false);
  check_disk_space(model, 0);
  MetricsFile metrics = start_metrics(model, setup, nullptr);
  const EmbeddingCheck check(model);
  model.move_to_device();
  check.compare();
  model.use_cached_texts(/*with_tuned=*/true);
  Embedders embedders(model);
  Evaluation outcome;
  if (scores) {
    outcome = evaluate(model, make_tasks(model), embedders);
    metrics.evaluation(outcome);
  }
  finish(model, embedders, outcome, metrics, /*run=*/"", *setup.buckets);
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
  PrefetchGroups prefetch;
  if (plan.trains()) prefetch.push_back(world.join("prefetch"));
  open_buckets(plan, setup);
  LoadedModel model(plan, world.group(), layout,
                    {plan.config.device, plan.config.backend, setup.gpu, layout.local_rank(),
                     setup.meeting.seconds});
  if (plan.trains()) {
    if (model.device) add_prefetch_groups(world, setup.threads, prefetch);
    run_training(model, prefetch, setup);
  } else {
    run_inference(model, setup);
  }
  model.group.barrier("end of job");
}

}  // namespace squall

#include "learn/train/run_job.h"

#include <cstdio>

#include "base/text.h"
#include "graph/summary.h"
#include "engine/device/runtime.h"
#include "learn/infer/results.h"
#include "learn/train/trainer.h"

namespace squall {
namespace {

Json describe_start(const Job& job) {
  Json config = Json::object();
  for (const Setting& setting : job.plan.settings) config[setting.name] = join(setting.values, " ");
  return {{"step", job.start.step},
          {"hosts", job.setup.layout.hosts},
          {"ranks_per_host", job.setup.layout.ranks_per_host},
          {"threads", job.setup.threads},
          {"device", job.device ? "cuda" : "cpu"},
          {"graph", summarise(job.plan.manifest)},
          {"config", config}};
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
  Job job(plan, setup, world);
  job.metrics.start(describe_start(job));
  const Tasks tasks = make_tasks(job);

  Evaluation outcome;
  Embedders embedders(job);
  if (!plan.trains()) job.move_to_device();
  if (plan.trains()) {
    outcome = train(job, tasks);
  } else if (plan.eval_count(Split::kTest) > 0) {
    outcome = evaluate(job, tasks, embedders);
    job.metrics.evaluation(outcome);
  }
  if (const std::string scores = describe(outcome); job.leads() && !scores.empty()) {
    fmt::println("{}{}",
                 outcome.validation.empty() ? "" : fmt::format("Best epoch {}: ", outcome.epoch),
                 scores);
    std::fflush(stdout);
  }
  write_results(job, embedders);
  job.metrics.done(outcome);
  job.group().barrier("end of job");
}

}  // namespace squall

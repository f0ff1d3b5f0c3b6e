#include "train/job.h"

#include "base/log.h"
#include "train/checkpoint.h"

namespace squall {
namespace {

/// Inference that evaluates nothing has nothing to hold out, and uses every edge.
bool hides_edges(const Plan& plan) {
  return plan.config.task == TaskKind::kLinkPrediction &&
         (plan.config.command == Command::kTrain || plan.eval_count(kTestSplit) > 0);
}

}  // namespace

Job::Job(const Plan& plan, const Layout& layout, const World& world)
    : plan(plan),
      config(plan.config),
      world(world),
      graph(plan.manifest, layout),
      key(config.seed),
      hidden(hides_edges(plan) ? HiddenEdges(graph, group(), plan.twins) : HiddenEdges()),
      model(graph.schema(), plan.model, key.with("parameters")),
      rows(graph, plan.model.row_widths),
      metrics(leads() ? config.metrics_file : "") {
  prefault_graph(graph, plan.model.features);
  if (plan.checkpoint.empty()) {
    rows.initialise(graph, key.with("rows"));
  } else {
    log_info("Restoring {}", plan.checkpoint.string());
    load_checkpoint(plan.checkpoint, graph, {model, rows}, config.command == Command::kTrain);
  }
}

}  // namespace squall

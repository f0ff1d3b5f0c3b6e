// A rank of `train`, `infer` or `embed`, as a process that a launcher has started.
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/job_settings.h"
#include "cli/rank_order.h"
#include "cluster/launch/child.h"
#include "formats/files/streams.h"
#include "formats/locations/store_variables.h"
#include "learn/buckets/job_buckets.h"
#include "learn/train/run_job.h"

namespace squall {
namespace {

RankSetup setup_of(const RankOrder& order, const ClusterConfig& cluster, JobBuckets& buckets) {
  const RankPlace& place = order.place;
  RankSetup setup{.layout = place.layout,
                  .threads = thread_count(cluster, place.cores),
                  .gpu = place.device,
                  .attempt = place.attempt,
                  .on_terminal = order.on_terminal,
                  .buckets = &buckets};
  Meeting& meeting = setup.meeting;
  meeting.rank = place.layout.rank;
  meeting.world_size = place.layout.world_size();
  meeting.address = place.first_address;
  meeting.port = place.port;
  meeting.own_address = place.address;
  meeting.secret = place.secret;
  meeting.token = place.token;
  meeting.seconds = static_cast<int>(cluster.start_timeout);
  meeting.listener = kListenerDescriptor;
  return setup;
}

}  // namespace

void run_rank() {
  report_uncaught_errors();
  const RankOrder order = parse_rank_order(read_input_words());
  JobConfig config;
  config.command = order.command;
  Options options;
  declare_job_options(options, config);
  options.apply(order.settings);
  if (config.saves_on_signal()) note_warning_signals(0);
  start_logging(order.place.layout.rank == 0 ? config.log_level() : LogLevel::kError);

  adopt_store_variables(order.store_variables);
  JobBuckets buckets(fmt::format("squall-{}-{}", order.place.token, order.place.attempt));
  config.metrics_file = order.metrics_file;
  config.text.found_models = order.found_models;
  buckets.localise(config, order.place.layout.rank == 0);
  Plan plan = make_plan(config);
  record_settings(options, order.settings, plan);
  if (plan.manifest.identity != order.graph) {
    reject("{} is another graph here ({}) than on the launcher's machine ({}). Copy it again.",
           config.part_config.string(), plan.manifest.identity, order.graph);
  }
  run_job(plan, setup_of(order, config.cluster, buckets));
  require_streams_written();
}

}  // namespace squall

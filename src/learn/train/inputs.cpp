#include "learn/train/inputs.h"

#include "engine/sampling/partial_sums.h"
#include "learn/train/step.h"

namespace squall {

void use_partial_sums(const Job& job, int stage, Sample& sample) {
  const ModelSpec& spec = job.plan.model;
  if (!spec.only_averages(stage)) return;
  std::vector<Holder> holders;
  for (size_t type = 0; type < spec.features.size(); ++type) {
    if (stage > 0 || spec.row_widths[type] > 0) {
      holders.push_back(Holder::kOwner);
    } else {
      holders.push_back(spec.features[type].empty() ? Holder::kSelf : mapped_holder(job.graph));
    }
  }
  bag_remote_sources(job.graph, holders, job.cache, sample);
}

FeatureCache fill_cache(const Job& job, const Tasks& tasks, const Schedule& schedule) {
  const FeatureColumns& columns = job.plan.model.features;
  const int64_t bytes = job.config.cache_size.value_or(usual_cache_bytes(
      remote_feature_bytes(job.graph, columns), job.config.cluster.simulate_hosts.value_or(1)));
  return cache_hot_features(
      job.graph, job.world.prefetch(), columns, bytes, schedule.steps_in_epoch(),
      [&](int64_t index) {
        std::vector<NodeSet> inputs;
        for (int task = 0; task < std::ssize(tasks); ++task) {
          inputs.push_back(sample_task(job, tasks, schedule, task, index).sample.inputs);
        }
        return inputs;
      });
}

}  // namespace squall

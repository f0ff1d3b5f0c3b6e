#include "train/inputs.h"

#include "base/memory.h"
#include "base/text.h"
#include "sampling/partial_sums.h"
#include "train/step.h"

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
  constexpr int64_t kFarStep = int64_t{1} << 40, kMostSteps = 64, kVisitsForRow = 16;
  const Layout& layout = job.graph.layout();
  const FeatureColumns& columns = job.plan.model.features;
  const int64_t remote = remote_feature_bytes(job.graph, columns);
  const int64_t memory = usable_memory_bytes() / job.config.cluster.simulate_hosts.value_or(1);
  const int64_t own =
      std::min(remote, job.config.cache_size.value_or(std::min(remote / 4, memory / 10)));
  Group& group = job.world.prefetch();
  const std::vector<int64_t> sizes = group.gather("cache sizes", std::vector{own});
  if (std::ranges::max(sizes) == 0) return {};
  const int64_t bytes = sizes[layout.rank - layout.local_rank()];

  Visits visits(job.graph.schema().num_node_types());
  const int64_t steps = std::min(kMostSteps, 2 * schedule.steps_in_epoch());
  const int64_t enough = layout.local_rank() == 0 ? kVisitsForRow * bytes : 0;
  for (int64_t i = 0; i < steps && group.any("more visits", visits.bytes() < enough); ++i) {
    for (int task = 0; task < std::ssize(tasks); ++task) {
      visits.add(job.graph, group, columns,
                 sample_task(job, tasks, schedule, task, kFarStep + i).sample.inputs);
    }
  }
  FeatureCache cache(job.graph, group, columns, visits, bytes);
  log_info("The first host caches {} of the other hosts' {} of features",
           format_bytes(cache.bytes()), format_bytes(remote));
  return cache;
}

}  // namespace squall

#include "train/task.h"

namespace squall {

Evaluation evaluate(Job& job, const Task& task, const Embedder& embedder) {
  const auto score = [&](std::string_view split) {
    Scores scores;
    const auto count = static_cast<double>(job.plan.eval_count(split));
    if (count == 0) return scores;
    const std::vector<double> sums = job.group().sum("metrics", task.sum_metrics(split, embedder));
    for (size_t i = 0; i < sums.size(); ++i)
      scores.push_back({job.plan.metrics[i].name, sums[i] / count});
    return scores;
  };
  Evaluation evaluation;
  if (job.config.command == Command::kTrain) evaluation.validation = score(kValidationSplit);
  evaluation.test = score(kTestSplit);
  return evaluation;
}

Embedder evaluation_embedder(Job& job, const Task& task) {
  return job.plan.evaluate_layerwise ? Embedder::layerwise(job, task.evaluated_types())
                                     : Embedder::sampled(job);
}

}  // namespace squall

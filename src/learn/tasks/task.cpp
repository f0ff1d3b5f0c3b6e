#include "learn/tasks/task.h"

namespace squall {

Tasks make_tasks(Job& job) {
  Tasks tasks;
  for (const Head& head : job.plan.heads)
    tasks.push_back((head.config.on_links() ? make_link_task : make_label_task)(job, head));
  return tasks;
}

Evaluation evaluate(Job& job, const Tasks& tasks, Embedders& embedders) {
  Evaluation evaluation;
  for (const auto& task : tasks) {
    const Head& head = task->head;
    const auto add = [&](Split split, Scores& scores) {
      if (head.eval_count(split) == 0) return;
      for (const auto& [name, value] :
           task->score(split, embedders.get(head.view, head.types_read(job.graph.schema())))) {
        scores.push_back({head.task_id.empty() ? name : head.task_id + "/" + name, value});
      }
    };
    if (job.plan.trains()) add(Split::kValidation, evaluation.validation);
    add(Split::kTest, evaluation.test);
  }
  return evaluation;
}

}  // namespace squall

#include "learn/tasks/task.h"

namespace squall {

Tasks make_tasks(LoadedModel& model) {
  Tasks tasks;
  const auto make_usual = [](const TaskPlan& task) {
    return task.config.on_links() ? make_link_task : make_label_task;
  };
  for (const TaskPlan& task : model.plan.tasks)
    tasks.push_back((task.side == Side::kOnly ? make_usual(task) : make_glem_task)(model, task));
  return tasks;
}

Evaluation evaluate(LoadedModel& model, const Tasks& tasks, Embedders& embedders) {
  Evaluation evaluation;
  for (const auto& task : tasks) {
    const TaskPlan& plan = task->plan;
    const auto add = [&](Split split, Scores& scores) {
      if (plan.eval_count(split) == 0) return;
      for (const auto& [name, value] :
           task->score(split, embedders.get(plan.view, plan.types_read(model.graph.schema())))) {
        scores.push_back({plan.task_id.empty() ? name : plan.task_id + "/" + name, value});
      }
    };
    if (model.plan.trains()) add(Split::kValidation, evaluation.validation);
    add(Split::kTest, evaluation.test);
  }
  model.graph.require_unchanged();
  return evaluation;
}

}  // namespace squall

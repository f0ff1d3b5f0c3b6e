// Which results a job writes, and where. The plan alone says so, before any work is done.
#pragma once

#include "learn/plan/plan.h"

namespace squall {

/// By node type. Training, links and several tasks ask for every type, and get those that training
/// reaches. Otherwise it is those that the decoders read.
std::vector<bool> embedded_types(const Plan& plan);

/// Whether `infer` embeds just the nodes that it predicts, unless the folder holds more already.
bool embeds_predicted_nodes(const Plan& plan);

/// Within a folder of results, the folder of a task among several. It is empty for a lone task.
std::filesystem::path task_place(const TaskPlan& task);
std::filesystem::path prediction_place(const TaskPlan& task, const Schema& schema);

/// Where a folder may hold results that have no record, such as GraphStorm's.
std::vector<std::filesystem::path> usual_places(const Schema& schema);

struct PlannedResult {
  /// The folder of its files.
  std::filesystem::path folder;
  /// It takes at least about this much.
  int64_t bytes = 0;
};
std::vector<PlannedResult> planned_results(const Plan& plan);

/// Rejects a job whose results could not be put in their folders.
void check_result_folders(const Plan& plan);

}  // namespace squall

// The steps of `make_plan`.
#pragma once

#include "learn/plan/plan.h"

namespace squall {

/// Gives a spec without decoders.
ModelSpec plan_encoder(const JobConfig& config, const Schema& schema);

/// Gives the fanouts of each stage, for training and for evaluation.
Fanouts plan_training_fanouts(const Plan& plan);
View plan_view(const Plan& plan);
/// The plan's view without the relations that all of its tasks leave out, and so never train.
View shared_view(const Plan& plan);

/// Warns of node types whose messages cannot reach a task's targets.
void warn_of_unreachable_types(Plan& plan);

/// Settles the task's `mask_fields`. `all` are the job's tasks.
void plan_splits(const Plan& plan, std::span<const TaskConfig> all, TaskConfig& task);

/// The node type or relation that has a task's labels.
int find_target(const Schema& schema, const TaskConfig& task);

/// Tells a classifier's metrics and loss which class they are about.
void plan_positive_class(const Plan& plan, TaskPlan& task);

/// These fill in a task that has its config, fanouts and view.
void plan_labels(Plan& plan, TaskPlan& task);
void plan_links(Plan& plan, TaskPlan& task);

/// Rejects inputs that are not finite, or that would give away what the job is scored on.
void check_inputs(const Plan& plan);

/// By node type: whether one of the `relations` starts or ends there.
std::vector<bool> end_types(const Schema& schema, const std::vector<int>& relations);

/// By relation: the words that an option of the form `a,b` or `src,rel,dst:a,b` gives it. The first
/// form is for all of `usual`.
std::vector<Words> words_by_relation(const Words& words, const Schema& schema,
                                     std::span<const int> usual, std::string_view option);

/// Rejects a type that has splits, but none of this name. Training on all of it would train on what
/// those hold out.
void check_split_name(const ItemType& type, const std::string& name);

}  // namespace squall

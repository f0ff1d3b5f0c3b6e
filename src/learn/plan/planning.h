// The steps of `make_plan`.
#pragma once

#include "learn/plan/plan.h"

namespace squall {

/// Sets the plan's model, without decoders.
void plan_encoder(Plan& plan);

/// Takes the texts that `node_feat_name` has put among the model's encoded inputs, and those that
/// `node_lm_models` names, and gives each its language model.
void plan_texts(Plan& plan);

/// A graph that was imported from GraphStorm has a type's one text in features of fixed names.
std::optional<EncodedInput> padded_text(const NodeType& type);

/// Finds out what those models are. `entries` has the user's wishes for each.
void find_language_models(Plan& plan, std::span<const LanguageModelEntry> entries);

/// Sets the plan's `rates`, and says which language models are tuned.
void plan_rates(Plan& plan);

/// Adds the second of GLEM's models, if the config asks for that method.
void plan_glem(Plan& plan);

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

/// Checks and settles what is particular to a job that `answers`.
void plan_answers(Plan& plan);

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

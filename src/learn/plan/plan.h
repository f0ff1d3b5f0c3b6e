#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "config/job_config.h"
#include "config/syntax.h"
#include "engine/fetch/feature_cache.h"
#include "engine/sampling/link_targets.h"
#include "engine/sampling/sampler.h"
#include "graph/manifest.h"
#include "learn/checkpoint/agreement.h"
#include "learn/models/spec.h"

namespace squall {

/// How embeddings are computed outside training.
struct View {
  /// The fanouts of each stage. With fewer stages than the model has, it is left early.
  Fanouts fanouts;
  bool layerwise = false, skip_last_self = false, unit_length = false;

  int stages() const { return static_cast<int>(fanouts.size()); }
  bool operator==(const View&) const = default;
};

/// GLEM trains two models in turn, which share their inputs: a decoder on the inputs alone, and the
/// GNN. Any other job has one model.
enum class Side : uint8_t { kOnly, kText, kGnn };

/// The learning rates of inputs. Zero freezes.
struct InputRates {
  struct Dense {
    std::string parameter;
    /// The numbers [first, end) of it.
    int64_t first, end;
    double rate;
  };

  /// Those that are not `lr`.
  std::vector<Dense> dense;
  /// By language model, and by node type.
  std::vector<double> language_models, rows;
};

/// One task on one node type, one relation or, for links, a set of relations.
struct TaskPlan {
  TaskConfig config;
  DecoderSpec decoder;
  Fanouts train_fanouts;
  View view;
  std::vector<Metric> metrics;
  /// Starts the names of its scores, and names the folder of its results. Only set in multi-task
  /// jobs.
  std::string task_id;
  /// How many items are evaluated in each split.
  std::array<int64_t, 3> eval_counts{};

  /// The node type or the relation that has the labels.
  int target = 0;
  /// Unset if the job needs no labels.
  std::optional<int> label_column;

  /// These are for links. The columns are indexed by relation.
  std::vector<int> train_relations, eval_relations;
  std::vector<LinkColumns> link_columns;
  /// By relation: what keeps it from being scored, as the end of a sentence about it, or nothing.
  std::vector<std::string_view> unscorable;

  Side side = Side::kOnly;
  /// Set for the side of GLEM that gives no scores and no results.
  bool only_trains = false;

  const std::string& mask(Split split) const {
    return config.mask_fields[static_cast<size_t>(split)];
  }
  int64_t eval_count(Split split) const { return eval_counts.at(static_cast<size_t>(split)); }
  /// How many items are evaluated or predicted at once: fewer than `eval_batch_size` if each has
  /// very many outputs.
  int64_t eval_items() const;
  bool is_scored() const { return eval_count(Split::kValidation) + eval_count(Split::kTest) > 0; }
  bool predicts_labels() const {
    return !config.on_links() && !config.reconstructs() && !only_trains;
  }
  const ItemType& target_type(const Schema& schema) const;
  /// Whether its predictions are for every item, whatever the labels are. See `PredictedItems`.
  bool predicts_all(const Schema& schema) const;
  /// For most of a type, it is cheaper to compute every node once, a layer at a time.
  bool predicts_by_layers(const Schema& schema, int64_t predicted) const;

  /// By node type: whether its decoder reads their embeddings in evaluation.
  std::vector<bool> types_read(const Schema& schema) const;
};

/// Lists need a task on links. Pairs can also be scored by one on the labels of edges.
enum class Asking : uint8_t { kLinks, kPairs };

struct ScoredRelation {
  /// Its place among the plan's tasks.
  int task = 0;
  int relation = 0;
};

/// A config with its names looked up in a graph and its defaults worked out.
struct Plan {
  JobConfig config;
  Manifest manifest;
  ModelSpec model;
  std::vector<TaskPlan> tasks;
  /// For the embeddings that are written.
  View view;
  Twins twins;
  InputRates rates;
  std::optional<GlemConfig> glem;
  /// What is taken from `restore_model_path`.
  Restoring restoring;

  /// The validation score that picks the best model.
  std::string selecting_score;
  bool lower_is_better = false;

  /// What the user should be told before the job starts.
  std::vector<std::string> warnings;
  /// The options that were given, for the metrics file and the checkpoints, and the same as YAML.
  std::vector<Setting> settings;
  std::string config_text;

  bool trains() const { return config.command == Command::kTrain; }
  bool changes_weights() const { return trains() && config.num_epochs != 0; }
  /// Whether a GPU's fused programs can run it.
  bool can_be_fused() const { return !has_typed_inputs() && !model.is_light(); }
  /// Whether it has inputs that are encoded, or that have their own rates. A GPU's fused programs
  /// take neither.
  bool has_typed_inputs() const {
    return !model.encoded_types().empty() ||
           (trains() && !(config.input_lr.empty() && config.freeze_inputs.empty()));
  }
  bool is_multi_task() const { return config.task == TaskKind::kMultiTask; }

  /// A task's own batch_size keeps its ratio to the job's, so that it follows global_batch_size.
  int64_t global_batch(const TaskConfig& task, int64_t of_job) const;

  /// The task that scores the relation of this name or, without a name, the one that was trained
  /// on. Rejects a relation whose scores would come from untrained weights.
  ScoredRelation scored_relation(const std::string& name, Asking asking) const;
  /// The same for `recommend` and `infer --pairs`.
  ScoredRelation asked_relation() const {
    return scored_relation(config.answer.relation,
                           config.command == Command::kRecommend ? Asking::kLinks : Asking::kPairs);
  }
  /// How many items evaluation covers in a split. Zero if there is to be none.
  int64_t eval_count(Split split) const;
};

/// Of the graph it reads only the manifest, so it is quick. It may have to download language
/// models.
Plan make_plan(JobConfig config);

/// With `make_plan`, this rejects whatever can be known to be wrong before the ranks start.
/// `partitions_here` is false if the ranks may see other files than this process.
void check_files(const Plan& plan, bool partitions_here);

}  // namespace squall

// A graph's identity changes with its partitions, so a run knows its graph by hashes of the content
// instead. The manifest has them, unless it is of format 1, for which they are worked out here.
#include "learn/model/run_subject.h"

#include "base/text.h"
#include "engine/fetch/directory.h"
#include "engine/fetch/id_index.h"
#include "graph/content_hash.h"
#include "learn/model/held_out.h"
#include "learn/model/trained_weights.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

class ContentHashes {
 public:
  ContentHashes(const Graph& graph, Group& group) : graph_(graph), group_(group) {}

  void add_column(TypeIndex items, int column) {
    const ItemType& type = items.in(graph_.schema());
    const ColumnInfo& info = type.columns[column];
    const std::string what = (info.is_input() ? "feature " : "column ") + quote(info.name);
    if (info.content_hash) return add_stored(type, what, *info.content_hash);
    const ContentTerms terms(type.count());
    uint64_t sum = 0;
    Buffer<std::byte> spare;
    for (const Partition& partition : graph_.partitions()) {
      const ItemPart& part = items.in(partition);
      for_own_share(part.original.size(), [&](int64_t row) {
        if (const int64_t id = part.original[row]; terms.counts_in(info, id))
          sum += ContentTerms::of_row(id, part.columns[column].read(row, spare));
      });
    }
    add(type, what, sum);
  }

  void add_split(TypeIndex items, const std::string& name) {
    const ItemType& type = items.in(graph_.schema());
    const std::optional<int> split = find_named(type.splits, name);
    if (!split) return;
    if (const auto hash = type.splits[*split].content_hash)
      return add_stored(type, "split " + quote(name), *hash);
    uint64_t sum = 0;
    for (const Partition& partition : graph_.partitions()) {
      const ItemPart& part = items.in(partition);
      const IdArray& rows = part.splits[*split].rows;
      for_own_share(rows.size(),
                    [&](int64_t i) { sum += ContentTerms::of_member(part.original[rows[i]]); });
    }
    add(type, "split " + quote(name), sum);
  }

  /// Collective.
  void add_edges(int relation) {
    const Relation& info = graph_.schema().relations[relation];
    if (info.content_hash) return add_stored(info, "list of edges", *info.content_hash);
    const ContentTerms terms(info.count());
    uint64_t sum = 0;
    Buffer<int64_t> sampled;
    Buffer<GlobalId> sources;
    for (const Partition& partition : graph_.partitions()) {
      const EdgePart& edges = partition.edges[relation];
      const IdArray& dests = partition.nodes[info.dest_type].original;
      for_own_share(dests.size(), [&](int64_t row) {
        for (auto [edge, end] = edges.into(row); edge < end; ++edge) {
          const int64_t id = edges.original[edge];
          sum += ContentTerms::of_dest(id, dests[row]);
          if (!terms.is_sampled(id)) continue;
          sampled.push_back(id);
          sources.push_back(GlobalId{edges.sources[edge]});
        }
      });
    }
    NodeIndex distinct;
    const Buffer<LocalId> places = distinct.add(sources);
    NodeSet nodes = graph_.no_nodes();
    nodes[info.source_type] = std::move(distinct).release();
    const auto originals = find_original_ids(graph_, group_, nodes);
    for (size_t i = 0; i < sampled.size(); ++i)
      sum += ContentTerms::of_source(sampled[i], value(originals[info.source_type][places[i]]));
    add(info, "list of edges", sum);
  }

  /// Collective.
  Json finish() {
    const std::vector<uint64_t> all = group_.gather("content hashes", sums_);
    std::map<std::string, std::string> hashes;
    for (size_t i = 0; i < names_.size(); ++i) {
      uint64_t sum = 0;
      for (size_t at = i; at < all.size(); at += names_.size()) sum += all[at];
      hashes[names_[i]] = fmt::format("{:016x}", sum);
    }
    return hashes;
  }

 private:
  /// A host's ranks divide its rows among them.
  void for_own_share(int64_t count, const auto& visit) const {
    const int64_t ranks = graph_.layout().ranks_per_host, own = graph_.layout().local_rank();
    for (int64_t i = count * own / ranks, end = count * (own + 1) / ranks; i < end; ++i) visit(i);
  }

  void add(const ItemType& type, const std::string& what, uint64_t sum) {
    names_.push_back(fmt::format("{} of '{}'", what, type.name));
    sums_.push_back(sum);
  }

  void add_stored(const ItemType& type, const std::string& what, uint64_t hash) {
    add(type, what, group_.rank() == 0 ? hash : 0);
  }

  const Graph& graph_;
  Group& group_;
  Words names_;
  std::vector<uint64_t> sums_;
};

void add_targets(const TaskPlan& task, const Schema& schema, ContentHashes& hashes) {
  const auto add = [&](TypeIndex items, std::initializer_list<std::optional<int>> columns) {
    for (const std::string& split : task.config.mask_fields) hashes.add_split(items, split);
    for (const std::optional<int>& column : columns) {
      if (column) hashes.add_column(items, *column);
    }
  };
  if (!task.config.on_links()) {
    add(target_of(task), {task.label_column});
    for (const int column : task.decoder.features) hashes.add_column(target_of(task), column);
    return;
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const LinkColumns& columns = task.link_columns[r];
    add(TypeIndex::edges(r), {columns.weights, columns.hard_negatives, columns.fixed_negatives});
  }
}

/// Collective. Only what the job reads counts, so a graph may gain a column and stay the same.
Json hash_content(const Plan& plan, const Graph& graph, Group& group) {
  const Schema& schema = graph.schema();
  ContentHashes hashes(graph, group);
  for (int t = 0; t < schema.num_node_types(); ++t) {
    for (const int column : plan.model.input_columns(t))
      hashes.add_column(TypeIndex::nodes(t), column);
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    hashes.add_edges(r);
    for (const int column : plan.model.edge_features[r])
      hashes.add_column(TypeIndex::edges(r), column);
  }
  for (const TaskPlan& task : plan.tasks) add_targets(task, schema, hashes);
  return hashes.finish();
}

Words relation_names(const Schema& schema, const std::vector<int>& relations) {
  Words names;
  for (const int r : relations) names.push_back(schema.relations[r].name);
  return names;
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json describe_task(const Plan& plan, const TaskPlan& task, int64_t global_batch_size) {
  return {{"mask_fields", task.config.mask_fields},
          {"train_etype", relation_names(plan.manifest.schema, task.train_relations)},
          {"reverse_edge_types_map", task.config.reverse_edge_types_map},
          {"allow_leaks", plan.config.allow_leaks},
          {"training_method", plan.config.text.training_method},
          {"global_batch_size", plan.global_batch(task.config, global_batch_size)}};
}

/// What decides the score by which the best model is chosen.
Json describe_validation(const Plan& plan, const TaskPlan& task) {
  if (task.eval_count(Split::kValidation) == 0) return Json::object();
  const TaskConfig& config = task.config;
  Json json = {{"the first eval_metric", plan.selecting_score},
               {"positive_class", config.positive_class},
               {"eval_target_ntype", config.eval_target_ntype},
               {"eval_fanout", plan.config.eval_fanout}};
  if (!config.on_links()) return json;
  json.update({{"eval_etype", relation_names(plan.manifest.schema, task.eval_relations)},
               {"eval_negative_sampler", config.eval_negative_sampler},
               {"num_negative_edges_eval", config.num_negative_edges_eval},
               {"eval_etypes_negative_dstnode", config.eval_etypes_negative_dstnode},
               {"fixed_test_size", or_null(config.fixed_test_size)}});
  return json;
}

Json describe_training(const JobConfig& job, const TaskConfig& task) {
  return {{"lr", or_null(job.lr)},
          {"sparse_optimizer_lr", or_null(job.sparse_optimizer_lr)},
          {"input_lr", job.input_lr},
          {"freeze_inputs", job.freeze_inputs},
          {"lm_train_nodes", job.text.lm_train_nodes},
          {"lm_tune_lr", or_null(job.text.lm_tune_lr)},
          {"freeze_lm_encoder_epochs", job.text.freeze_lm_encoder_epochs},
          {"use_pseudolabel", job.text.use_pseudolabel},
          {"wd_l2norm", job.wd_l2norm},
          {"alpha_l2norm", job.alpha_l2norm},
          {"max_grad_norm", or_null(job.max_grad_norm)},
          {"dropout", job.dropout},
          {"fanout", job.fanout},
          {"construct_feat_fanout", job.construct_feat_fanout},
          {"task_weight", task.task_weight},
          {"imbalance_class_weights", task.imbalance_class_weights},
          {"multilabel_weights", task.multilabel_weights},
          {"regression_loss_func", task.regression_loss_func},
          {"lp_loss_func", task.lp_loss_func},
          {"alpha", or_null(task.alpha)},
          {"positive_class", task.positive_class},
          {"gamma", or_null(task.gamma)},
          {"contrastive_loss_temperature", or_null(task.contrastive_loss_temperature)},
          {"adversarial_temperature", or_null(task.adversarial_temperature)},
          {"lp_edge_weight_for_loss", task.lp_edge_weight_for_loss},
          {"train_negative_sampler", task.train_negative_sampler},
          {"num_negative_edges", task.num_negative_edges},
          {"replace_both_ends", task.replace_both_ends},
          {"train_etypes_negative_dstnode", task.train_etypes_negative_dstnode},
          {"num_train_hard_negatives", task.num_train_hard_negatives},
          {"exclude_training_targets", task.exclude_training_targets}};
}

/// The first key of a group that both have, and in which they differ.
std::optional<std::string> first_difference(const Json& stored, const Json& wanted,
                                            const char* group) {
  if (!stored.contains(group)) return std::nullopt;
  for (const auto& item : wanted.at(group).items()) {
    if (stored.at(group).contains(item.key()) && stored.at(group).at(item.key()) != item.value())
      return item.key();
  }
  return std::nullopt;
}

}  // namespace

Json describe_subject(const Plan& plan, const Graph& graph, Group& group,
                      int64_t global_batch_size) {
  Json json = {{"task", Json::object()},
               {"validation", Json::object()},
               {"training", Json::object()},
               {"content", hash_content(plan, graph, group)}};
  json.update(describe_trained_weights(plan));
  for (const TaskPlan& task : plan.tasks) {
    const std::string whose = task.decoder.name.empty() ? "" : " of " + quote(task.decoder.name);
    const auto add = [&](const char* name, const Json& options) {
      for (const auto& item : options.items()) json[name][item.key() + whose] = item.value();
    };
    add("task", describe_task(plan, task, global_batch_size));
    add("validation", describe_validation(plan, task));
    add("training", describe_training(plan.config, task.config));
  }
  return json;
}

void check_same_run(const RunState& stored, const Json& wanted, bool is_finished,
                    const fs::path& folder) {
  const auto compare = [&](const char* group, std::string_view consequence) {
    const auto key = first_difference(stored.subject, wanted, group);
    if (!key) return;
    reject(
        "the run in {} had another {}, {}. Give the one that it had, which is in its saved "
        "config, or start a new run without resume.",
        folder.string(), *key, consequence);
  };
  compare("task", "so this would be another run");
  if (const auto key = first_difference(stored.subject, wanted, "content")) {
    reject(
        "the run in {} was trained on another graph: the {} has changed. Resume on its own graph, "
        "or start a new run from its weights with restore_model_path.",
        folder.string(), *key);
  }
  if (!stored.best.validation.empty())
    compare("validation", "so its best model could not be compared with later ones");
  if (is_finished) compare("training", "and has no steps left to take with this one");
}

}  // namespace squall

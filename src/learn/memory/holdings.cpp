#include "learn/memory/holdings.h"

#include "engine/fetch/learnable_rows.h"
#include "engine/sampling/chunks.h"

namespace squall {
namespace {

using enum Holding::Kind;

constexpr double kFloatBytes = 4;

double id_bytes(const ItemType& type) { return double(size_of(id_dtype(type.count()))); }

/// `infer` also predicts the items without a label, which are taken to be those in no split.
int64_t expected_predictions(const Plan& plan, const TaskPlan& task) {
  if (!task.predicts_labels() || plan.config.save_prediction_path.empty()) return 0;
  const ItemType& type = task.target_type(plan.manifest.schema);
  const auto count = [&](Split split) { return type.split_count(task.mask(split)); };
  if (task.predicts_all(plan.manifest.schema)) return type.count();
  if (plan.trains() || task.config.infer_all_target_nodes.has_value()) return count(Split::kTest);
  return type.count() - count(Split::kTrain) - count(Split::kValidation);
}

class Lister {
 public:
  Lister(const Plan& plan, const Layout& layout)
      : plan_(plan), schema_(plan.manifest.schema), hosts_(layout.hosts) {}

  std::vector<Holding> list() && {
    const ModelSpec& spec = plan_.model;
    double floats = 0, text_floats = 0, nodes = 0;
    for (int t = 0; t < schema_.num_node_types(); ++t) {
      add_nodes(t);
      nodes += most(schema_.node_types[t]);
      floats += most(schema_.node_types[t]) * double(spec.row_widths[t]);
      for (const EncodedInput& input : spec.encoded[t])
        text_floats +=
            input.language_model ? most(schema_.node_types[t]) * double(input.width + 1) : 0;
    }
    for (int r = 0; r < schema_.num_relations(); ++r) add_edges(r);
    floats = floats * (plan_.trains() ? RowOptimiser::kTables : 1) + text_floats;
    if (floats > 0) all_.push_back({kRows, floats * kFloatBytes});
    // The manifest does not tell of hubs, or of all missing labels, and either may call for layers.
    if (works_by_layers(plan_) || !plan_.config.save_prediction_path.empty() ||
        any_task([](const TaskPlan& task) {
          return task.is_scored() && takes_all_neighbours(task.view.fanouts);
        })) {
      all_.push_back({kLayers, nodes * double(spec.hidden_size) * kFloatBytes *
                                   std::clamp(spec.stages(), 1, 2)});
    }
    return std::move(all_);
  }

 private:
  double most(const ItemType& type) const {
    int64_t count = 0;
    for (int host = 0; host < hosts_; ++host)
      count = std::max(count, plan_.manifest.count_on_host(type, host, hosts_));
    return double(count);
  }

  bool any_task(const auto& holds) const { return std::ranges::any_of(plan_.tasks, holds); }

  void add(bool is_used, Holding::Kind kind, double bytes, std::vector<std::string> arrays) {
    all_.push_back({is_used ? kind : kUnused, bytes, std::move(arrays)});
  }

  /// A task on links may read the splits and the columns of any relation.
  void add_items(TypeIndex items, const std::string& prefix, const std::vector<int>& inputs) {
    const ItemType& type = items.in(schema_);
    const auto is_on_it = [&](const TaskPlan& task) {
      if (task.config.on_links()) return items.is_relation;
      return items == TypeIndex{!task.config.on_nodes(), task.target};
    };
    for (int c = 0; c < std::ssize(type.columns); ++c) {
      const ColumnInfo& column = type.columns[c];
      const bool is_input = std::ranges::count(inputs, c) > 0;
      const bool is_read = any_task([&](const TaskPlan& task) {
        if (!is_on_it(task)) return false;
        if (!task.config.on_links())
          return task.label_column == c || std::ranges::count(task.decoder.features, c) > 0;
        const LinkColumns& link = task.link_columns[items.index];
        return link.weights == c || link.hard_negatives == c || link.fixed_negatives == c;
      });
      add(is_input || is_read, is_input ? kFeatures : kLookups,
          most(type) * double(column.width * size_of(column.dtype)),
          {prefix + type.array_of(column)});
      if (column.holds_lists()) {
        const double share = most(type) / std::max(1.0, double(type.count()));
        add(is_input, kFeatures, share * double(column.lists.items) * sizeof(int32_t),
            {prefix + ItemType::items_of(column)});
      }
    }
    for (const SplitInfo& split : type.splits) {
      const bool is_read = any_task([&](const TaskPlan& task) {
        return is_on_it(task) && std::ranges::count(task.config.mask_fields, split.name) > 0;
      });
      add(is_read, kLookups, std::min(most(type), double(split.count)) * 2 * id_bytes(type),
          {prefix + "ordinals/" + split.name, prefix + "rows/" + split.name});
    }
  }

  void add_nodes(int t) {
    // The manifest does not say how long text ids are.
    constexpr double kIntegerIdBytes = 8, kTextIdBytes = 24;
    const NodeType& type = schema_.node_types[t];
    const std::string prefix = node_prefix(t);
    const bool saves_rows = plan_.model.row_widths[t] > 0 && !plan_.config.save_model_path.empty();
    add_items(TypeIndex::nodes(t), prefix, plan_.model.input_columns(t));
    add(true, kOffsets, most(type) * id_bytes(type), {prefix + "original"});
    add(any_task([](const TaskPlan& task) { return task.config.on_links(); }), kLookups,
        most(type) * id_bytes(type), {prefix + "directory"});
    add(plan_.config.writes_results() || saves_rows, kLookups,
        most(type) * (type.text_ids ? kTextIdBytes : kIntegerIdBytes),
        {prefix + "raw", prefix + "raw_text"});
  }

  void add_edges(int r) {
    const Relation& relation = schema_.relations[r];
    const NodeType& dests = schema_.node_types[relation.dest_type];
    const std::string prefix = edge_prefix(r);
    const bool has_features = !plan_.model.edge_features[r].empty();
    add_items(TypeIndex::edges(r), prefix, plan_.model.edge_features[r]);
    add(has_features || any_task([](const TaskPlan& task) { return !task.config.on_nodes(); }),
        has_features ? kFeatures : kLookups, most(relation) * id_bytes(relation),
        {prefix + "original"});
    const bool is_sparse =
        plan_.manifest.version > 1 && lists_dests(relation.count(), dests.count());
    add(true, kOffsets,
        is_sparse ? most(relation) * id_bytes(dests) : most(dests) * sizeof(int64_t),
        {prefix + "offsets", prefix + "dests"});
    add(true, kEdges, most(relation) * id_bytes(schema_.node_types[relation.source_type]),
        {prefix + "sources"});
  }

  const Plan& plan_;
  const Schema& schema_;
  int hosts_;
  std::vector<Holding> all_;
};

}  // namespace

std::vector<Holding> list_holdings(const Plan& plan, const Layout& layout) {
  return Lister(plan, layout).list();
}

double bookkeeping_bytes(const Plan& plan, const Layout& layout) {
  // A row has a count of updates, and its ids are listed while a checkpoint is written or read.
  constexpr double kRowBytes = 4, kListedRowBytes = 24, kFlagBytes = 0.5;
  const Schema& schema = plan.manifest.schema;
  const JobConfig& config = plan.config;
  const bool lists_rows = !config.save_model_path.empty() || !config.restore_model_path.empty();
  double bytes = 0;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    if (plan.model.row_widths[t] > 0)
      bytes +=
          double(schema.node_types[t].count()) * (kRowBytes + (lists_rows ? kListedRowBytes : 0));
  }
  if (std::ranges::any_of(plan.tasks,
                          [](const TaskPlan& task) { return !task.config.on_nodes(); })) {
    for (const Relation& relation : schema.relations)
      bytes += double(relation.count()) * kFlagBytes;
  }
  // All the edges of a relation are taken in the order of an index. See `ItemSet::all`.
  for (const TaskPlan& task : plan.tasks) {
    const bool predicts =
        !task.config.on_nodes() && task.predicts_labels() && !config.save_prediction_path.empty();
    for (const int r : predicts ? std::vector{task.target} : task.train_relations) {
      const Relation& relation = schema.relations[r];
      if (predicts || relation.splits.empty())
        bytes += double(relation.count()) * id_bytes(relation);
    }
  }
  return bytes / layout.hosts;
}

bool needs_layers(const Plan& plan) {
  return plan.view.layerwise || !plan.config.save_embed_path.empty() ||
         std::ranges::any_of(plan.tasks, [](const TaskPlan& task) {
           return task.view.layerwise && task.is_scored();
         });
}

bool works_by_layers(const Plan& plan) {
  return needs_layers(plan) || std::ranges::any_of(plan.tasks, [&](const TaskPlan& task) {
           const int64_t predicted = expected_predictions(plan, task);
           return predicted > 0 && task.predicts_by_layers(plan.manifest.schema, predicted);
         });
}

}  // namespace squall

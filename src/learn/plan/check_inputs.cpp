// Inputs that a model must not read, as far as the manifest tells. The checks that take the graph's
// data are in model/held_out.cpp.
#include "base/text.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

/// A feature that the model reads.
struct Input {
  const ItemType& type;
  const ColumnInfo& column;
  std::string_view option;
  /// Set if it passes in the messages of this relation.
  const Relation* along = nullptr;
};

std::vector<Input> list_inputs(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  std::vector<Input> inputs;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    for (const int column : plan.model.input_columns(t))
      inputs.push_back({type, type.columns[column], "node_feat_name"});
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    for (const int column : plan.model.edge_features[r])
      inputs.push_back({relation, relation.columns[column], "edge_feat_name", &relation});
  }
  for (const TaskPlan& task : plan.tasks) {
    for (const int column : task.decoder.features) {
      const ItemType& type = task.target_type(schema);
      inputs.push_back({type, type.columns[column], "decoder_edge_feat"});
    }
  }
  return inputs;
}

/// Held-out edges pass no messages, so other edges' labels may pass in those of the labelled
/// relation and its twins.
bool is_hidden_in_time(const Input& input, const TaskPlan& task, const Schema& schema) {
  if (input.along == nullptr || task.config.on_nodes()) return false;
  const Relation& target = schema.relations[task.target];
  return std::minmax(input.along->source_type, input.along->dest_type) ==
         std::minmax(target.source_type, target.dest_type);
}

void require_texts(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  for (const TaskPlan& task : plan.tasks) {
    const std::vector<bool> read = task.types_read(schema),
                            trained = end_types(schema, task.train_relations);
    for (int type = 0; type < schema.num_node_types(); ++type) {
      if (plan.model.has_inputs(type) || !(read[type] || trained[type])) continue;
      reject(
          "model_encoder_type lm embeds only text, and has none for {}. Give it some, or choose "
          "mlp.",
          quote(schema.node_types[type].name));
    }
  }
}

}  // namespace

void check_inputs(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  if (plan.model.encoder == EncoderKind::kLm) require_texts(plan);
  for (const Input& input : list_inputs(plan)) {
    if (input.column.not_finite > 0) {
      reject(
          "{}: {} of {} has {} values that are missing or infinite. Give the feature an 'impute' "
          "in its description, and construct the graph again.",
          input.option, quote(input.column.name), quote(input.type.name), input.column.not_finite);
    }
    for (const TaskPlan& task : plan.tasks) {
      if (plan.config.allow_leaks || !task.label_column || task.config.reconstructs()) continue;
      const ItemType& labelled = task.target_type(schema);
      const std::string& label = labelled.columns[task.label_column.value_or(0)].name;
      if (!gives_away(input.type, input.column, labelled, label) ||
          is_hidden_in_time(input, task, schema)) {
        continue;
      }
      reject(
          "{}: the feature {} of {} is made from the label {}, so the model would be told the "
          "answer. Leave it out.",
          input.option, quote(input.column.name), quote(input.type.name), quote(label));
    }
  }
}

}  // namespace squall

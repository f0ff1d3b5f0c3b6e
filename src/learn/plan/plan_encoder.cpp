#include "base/text.h"
#include "learn/models/parameter_scope.h"
#include "learn/plan/planning.h"

namespace squall {
namespace {

/// Texts and categories belong to no group. The `lm` encoder reads only texts.
void add_group(const JobConfig& config, const NodeType& info, const Words& names, int type,
               ModelSpec& spec) {
  using enum ColumnRole;
  int count = 0;
  for (const std::string& name : names) {
    const int column =
        find_column(info, name, {kFeature, kTokens, kCategories}, "feature", "node_feat_name");
    const ColumnRole role = info.columns[column].role;
    if (spec.encoder == EncoderKind::kLm && role != kTokens) continue;
    if (role == kFeature) {
      spec.features[type].push_back(column);
      ++count;
    } else if (!find_named(spec.encoded[type], name)) {
      spec.encoded[type].push_back(
          {name, column, role == kCategories ? config.category_embed_size : 0});
    }
  }
  if (count > 0) spec.feature_groups[type].push_back(count);
}

void plan_node_features(const JobConfig& config, const Schema& schema, ModelSpec& spec) {
  spec.features.resize(schema.num_node_types());
  spec.feature_groups.resize(schema.num_node_types());
  spec.encoded.resize(schema.num_node_types());
  if (spec.has_only_rows()) return;
  for (const FeatureChoice& choice : parse_features(config.node_feat_name, "node_feat_name")) {
    const int named = choice.type ? schema.node_type(*choice.type, "node_feat_name") : -1;
    for (int type = 0; type < schema.num_node_types(); ++type) {
      if (named >= 0 && named != type) continue;
      add_group(config, schema.node_types[type], choice.columns, type, spec);
    }
  }
}

void plan_edge_features(const JobConfig& config, const Schema& schema, ModelSpec& spec) {
  for (const Words& names :
       words_by_relation(config.edge_feat_name, schema, all_relations(schema), "edge_feat_name")) {
    const Relation& relation = schema.relations[spec.edge_features.size()];
    std::vector<int>& columns = spec.edge_features.emplace_back();
    for (const std::string& name : names)
      columns.push_back(
          find_column(relation, name, {ColumnRole::kFeature}, "feature", "edge_feat_name"));
  }
}

void plan_construction(const JobConfig& config, const Schema& schema, ModelSpec& spec) {
  for (const std::string& name : config.construct_feat_ntype) {
    const int type = schema.node_type(name, "construct_feat_ntype");
    if (spec.has_inputs(type))
      reject("construct_feat_ntype: {} has features of its own", quote(name));
    if (std::exchange(spec.row_widths[type], 0) == 0) continue;
    const size_t before = spec.constructing.size();
    for (const int r : all_relations(schema)) {
      const Relation& relation = schema.relations[r];
      if (relation.dest_type == type && spec.has_inputs(relation.source_type))
        spec.constructing.push_back(r);
    }
    if (spec.constructing.size() == before)
      reject("construct_feat_ntype: no relation enters {} from a type with features", quote(name));
  }
  std::ranges::sort(spec.constructing);
}

/// A config that is shared with other encoders may ask for parts that LightGCN lacks.
void keep_only_means(ModelSpec& spec) {
  spec.out_size = spec.hidden_size;
  spec.input_ffn_layers = spec.ffn_layers = 0;
  spec.input_relu = spec.residual = false;
  spec.norm = Norm::kNone;
}

/// The `lm` encoder's embeddings are the texts' vectors.
void take_width_of_texts(const Schema& schema, ModelSpec& spec) {
  const std::vector<int> types = spec.encoded_types();
  if (types.empty())
    reject(
        "model_encoder_type lm needs text. Construct the graph with the transform tokenize_hf, or "
        "give node_lm_models.");
  spec.hidden_size = spec.out_size = spec.encoded_width(types.front());
  spec.input_relu = false;
  spec.input_ffn_layers = 0;
  for (const int type : types) {
    if (spec.encoded_width(type) == spec.hidden_size) continue;
    reject(
        "model_encoder_type lm needs vectors of one width, and the texts of {} give {} and those "
        "of {} {}. Choose mlp.",
        quote(schema.node_types[types.front()].name), spec.hidden_size,
        quote(schema.node_types[type].name), spec.encoded_width(type));
  }
}

}  // namespace

void plan_encoder(Plan& plan) {
  const JobConfig& config = plan.config;
  const Schema& schema = plan.manifest.schema;
  ModelSpec& spec = plan.model = {
      .encoder = config.model_encoder_type,
      .layers = static_cast<int>(config.layers()),
      .hidden_size = config.hidden_size,
      .out_size = config.layers() > 1 ? config.out_emb_size.value_or(config.hidden_size)
                                      : config.hidden_size,
      .attention_heads = config.num_heads,
      .bases =
          config.num_bases > 0 && config.num_bases < schema.num_relations() ? config.num_bases : 0,
      .input_ffn_layers = config.num_ffn_layers_in_input,
      .ffn_layers = config.num_ffn_layers_in_gnn,
      .input_relu = config.input_activate == Activation::kRelu,
      .self_loop = config.use_self_loop,
      .residual = config.use_residual,
      .edge_op = config.edge_feat_mp_op,
      .aggregator = config.sage_aggregator,
      .norm = config.gnn_norm,
      .dropout = config.dropout,
      .fused = config.kernels == KernelChoice::kFused};
  const std::string_view name = kEncoderNames.at(static_cast<size_t>(spec.encoder));
  if (spec.is_homogeneous() && (schema.num_node_types() > 1 || schema.num_relations() > 1)) {
    reject(
        "model_encoder_type {} is for one node type and one relation, and the graph has {} and {}. "
        "Choose rgcn, rgat or hgt.",
        name, schema.num_node_types(), schema.num_relations());
  }
  plan_node_features(config, schema, spec);
  if (spec.is_light()) keep_only_means(spec);
  if (!spec.has_only_rows()) plan_texts(plan);
  if (spec.encoder == EncoderKind::kLm) take_width_of_texts(schema, spec);
  for (int type = 0; type < schema.num_node_types(); ++type) {
    const bool has_rows =
        spec.encoder != EncoderKind::kLm && (!spec.has_inputs(type) || config.use_node_embeddings);
    spec.row_widths.push_back(has_rows ? config.hidden_size : 0);
  }
  plan_edge_features(config, schema, spec);
  plan_construction(config, schema, spec);
}

}  // namespace squall

// Lists the encoder's parameters. Each call gives a parameter's name here, then its name in
// GraphStorm (the "foreign" name), its shape, and the rule for its initial values.
#include "base/text.h"
#include "learn/models/parameter_scope.h"

namespace squall {
namespace {

using enum Rule;

void add_inputs(const Schema& schema, const ModelSpec& spec, std::vector<ParameterSpec>& list) {
  const int64_t hidden = spec.hidden_size;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const std::string& name = schema.node_types[t].name;
    const ParameterScope scope{list, input_scope(schema.node_types[t]), "node_embed/"};
    const auto groups = feature_projections(schema, spec, t);
    if (groups.size() == 1)
      scope.add(groups[0].first, "input_projs." + name, {groups[0].second, hidden}, kReluUniform);
    for (size_t i = 0; groups.size() > 1 && i < groups.size(); ++i) {
      scope.linear(groups[i].first, fmt::format("feat_group_projs.{}.{}.0", name, i),
                   groups[i].second, hidden, kReluUniform, kZeros);
    }
    if (spec.row_widths[t] > 0 || groups.size() > 1) {
      scope.add(groups.size() > 1 ? "join" : "rows", "proj_matrix." + name,
                {std::ssize(groups) * hidden + spec.row_widths[t], hidden}, kReluUniform);
    }
    scope.ffn("ngnn_mlp." + name, spec.input_ffn_layers, hidden);
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    if (spec.edge_features[r].empty()) continue;
    const ParameterScope scope{list, edge_input_scope(relation), "edge_embed/"};
    scope.add("weight", "input_projs." + python_name(relation),
              {feature_width(relation, spec.edge_features[r]), hidden}, kUniform);
    scope.ffn("ngnn_mlp." + python_name(relation), spec.input_ffn_layers, hidden);
  }
}

/// A category that training never meets keeps its zeros, like one that the mapping lacks.
void add_categories(const Schema& schema, const ModelSpec& spec, std::vector<ParameterSpec>& list) {
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    for (const EncodedInput& input : spec.encoded[t]) {
      if (!input.language_model)
        list.push_back(
            {category_table(type, input), {type.columns[input.column].lists.bound, input.width}});
    }
  }
}

void add_language_model(const Schema& schema, const ModelSpec& spec, int index,
                        std::vector<ParameterSpec>& list) {
  const LanguageModelSpec& model = spec.language_models[index];
  std::vector<std::string> types;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    if (std::ranges::count(spec.encoded[t], index, &EncodedInput::language_model) > 0)
      types.push_back(schema.node_types[t].name);
  }
  const ParameterScope scope{list, model.scope(),
                             "node_embed/_lm_models._lm_models." + join(types, ",") + ".lm_model."};
  for (const auto& [name, shape] : list_weights(model.architecture)) {
    const bool is_used = !name.starts_with("pooler.") || model.readout.pooling == Pooling::kPooler;
    scope.add(name, name, shape, kZeros).learning =
        model.is_tuned && is_used ? Learning::kTuned : Learning::kFrozen;
  }
}

class LayerParameters {
 public:
  LayerParameters(const Schema& schema, const ModelSpec& spec, ParameterScope scope, int layer)
      : schema_(schema),
        spec_(spec),
        scope_(std::move(scope)),
        tail_(spec.tail(layer)),
        in_(spec.hidden_size),
        out_(spec.output_width(layer)),
        joined_(spec.edge_op == EdgeOp::kConcat ? 2 * in_ : in_),
        by_head_{1, spec.attention_heads, out_ / spec.attention_heads} {}

  void add() const {
    switch (spec_.encoder) {
      case EncoderKind::kHgt:
        add_hgt();
        break;
      case EncoderKind::kSage:
        add_sage();
        break;
      case EncoderKind::kGat:
        add_gat();
        break;
      case EncoderKind::kGatV2:
        add_gatv2();
        break;
      default:
        add_relational();
    }
    scope_.ffn("ngnn_mlp", tail_.ffn_layers, out_);
    const std::string norms = spec_.encoder == EncoderKind::kHgt ? "norms." : "norm.";
    for (const NodeType& type : schema_.node_types) {
      scope_.norm(type.name + "/norm", spec_.is_homogeneous() ? "norm" : norms + type.name,
                  tail_.norm, out_);
    }
  }

 private:
  void add_attention(const ParameterScope& scope) const {
    scope.linear("project", "fc", in_, out_, kReluNormal);
    scope.add("source_attention", "attn_l", by_head_, kReluNormal);
    scope.add("dest_attention", "attn_r", by_head_, kReluNormal);
  }

  void add_relational() const {
    const bool is_rgcn = spec_.encoder == EncoderKind::kRgcn;
    const int64_t relations = schema_.num_relations();
    if (is_rgcn && spec_.bases > 0) {
      scope_.add("bases", "basis.weight", {spec_.bases, in_, out_}, kReluUniform);
      scope_.add("coefficients", "basis.w_comp", {relations, spec_.bases}, kReluUniform).relations =
          all_relations(schema_);
    } else if (is_rgcn) {
      scope_.add("weights", "weight", {relations, in_, out_}, kReluUniform).relations =
          all_relations(schema_);
    }
    for (int r = 0; r < relations; ++r) {
      const Relation& relation = schema_.relations[r];
      const ParameterScope own =
          scope_.inner(relation.name + "/", "conv.mods." + python_name(relation) + ".");
      if (spec_.edge_features[r].empty()) {
        if (!is_rgcn) add_attention(own);
      } else if (is_rgcn) {
        own.add("weight", "weights", {joined_, out_}, kUniform);
      } else {
        own.linear("source", "fc_src", joined_, out_, kReluNormal);
        own.linear("dest", "fc_dst", in_, out_, kReluNormal);
      }
    }
    if (spec_.self_loop) scope_.add("self", "loop_weight", {in_, out_}, kReluUniform);
    scope_.add("bias", "h_bias", {out_}, kZeros);
  }

  void add_hgt() const {
    for (const NodeType& type : schema_.node_types) {
      for (const auto& [name, letter] : {std::pair("key", 'k'), std::pair("query", 'q'),
                                         std::pair("value", 'v'), std::pair("self", 'a')}) {
        scope_.linear(type.name + "/" + name, fmt::format("{}_linears.{}", letter, type.name), in_,
                      out_, kByInputs, kByInputs);
      }
      scope_.add(type.name + "/skip", "skip." + type.name, {1}, kOnes);
    }
    const int64_t heads = by_head_[1], depth = by_head_[2];
    for (int r = 0; r < schema_.num_relations(); ++r) {
      const std::string &name = schema_.relations[r].name, foreign = replace_all(name, ",", "_");
      scope_.add(name + "/prior", "relation_pri." + foreign, {heads}, kOnes);
      scope_.add(name + "/attention", "relation_att." + foreign, {heads, depth, depth}, kUniform);
      scope_.add(name + "/message", "relation_msg." + foreign, {heads, depth, depth}, kUniform);
      if (spec_.edge_features[r].empty() || spec_.edge_op != EdgeOp::kConcat) continue;
      scope_.linear(name + "/edge", "ef_linears." + foreign, in_, out_, kByInputs, kByInputs);
    }
  }

  void add_sage() const {
    const bool has_edges = spec_.has_edge_features();
    const ParameterScope scope = scope_.inner("", has_edges ? "" : "conv.");
    if (spec_.aggregator == Aggregator::kPool)
      scope.linear("pool", "fc_pool", in_, in_, kReluUniform, kByInputs);
    scope.linear("neighbours", "fc_neigh", has_edges ? 2 * in_ : in_, out_, kReluUniform);
    scope.linear("self", "fc_self", in_, out_, kReluUniform);
  }

  void add_gat() const {
    const ParameterScope scope = scope_.inner("", "conv.");
    add_attention(scope);
    scope.add("bias", "bias", {out_}, kZeros);
    if (!spec_.has_edge_features()) return;
    scope.linear("edge", "fc_edge", in_, out_, kReluNormal);
    scope.add("edge_attention", "attn_edge", by_head_, kReluNormal);
    scope.linear("self", "res_fc", in_, out_, kReluNormal);
  }

  void add_gatv2() const {
    const ParameterScope scope = scope_.inner("", spec_.has_edge_features() ? "" : "conv.");
    scope.linear("source", "fc_src", in_, out_, kReluNormal, kZeros);
    scope.linear("dest", "fc_dst", in_, out_, kReluNormal, kZeros);
    scope.add("attention", "attn", by_head_, kReluNormal);
    if (!spec_.has_edge_features()) return;
    scope.linear("edge", "fc_edge", in_, out_, kReluNormal);
    if (in_ != out_) scope.linear("self", "res_fc", in_, out_, kReluNormal, kZeros);
  }

  const Schema& schema_;
  const ModelSpec& spec_;
  ParameterScope scope_;
  ModelSpec::Tail tail_;
  /// `joined_` is the width of a source's state combined with an edge's.
  int64_t in_, out_, joined_;
  Shape by_head_;
};

}  // namespace

void add_encoder_parameters(const Schema& schema, const ModelSpec& spec,
                            std::vector<ParameterSpec>& list) {
  if (spec.is_light()) return;
  if (spec.encoder < EncoderKind::kLearnable) add_inputs(schema, spec, list);
  add_categories(schema, spec, list);
  for (int index = 0; index < std::ssize(spec.language_models); ++index)
    add_language_model(schema, spec, index, list);
  if (!spec.constructing.empty()) {
    const ParameterScope scope{list, kConstructScope, "gnn/_input_gnn."};
    const int64_t hidden = spec.hidden_size;
    scope.add("weights", "weight", {std::ssize(spec.constructing), hidden, hidden}, kReluUniform)
        .relations = spec.constructing;
    scope.add("bias", "h_bias", {hidden}, kZeros);
    scope.ffn("ngnn_mlp", spec.input_ffn_layers, hidden);
  }
  for (int layer = 0; layer < spec.layers; ++layer) {
    const std::string foreign =
        fmt::format("gnn/{}_layers.{}.", spec.constructing.empty() ? "" : "_gnn_encoder.", layer);
    LayerParameters(schema, spec, {list, layer_scope(layer), foreign}, layer).add();
  }
}

}  // namespace squall

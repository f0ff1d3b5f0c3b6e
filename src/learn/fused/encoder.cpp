// Follows learn/models/encoder.cpp stage for stage.
#include "learn/fused/encoder.h"

#include "learn/fused/layers.h"

namespace squall::fused {
namespace {

using namespace taped;

State project(const Pass& pass, int type, const Value& features, const Value& rows) {
  Tape& tape = pass.tape();
  const int64_t hidden = pass.spec().hidden_size;
  const auto groups = feature_projections(pass.schema(), pass.spec(), type);
  if (groups.size() > 1) {
    const Value all = plain(tape, features);
    std::vector<Value> pieces;
    for (int64_t first = 0; const auto& [name, width] : groups)
      pieces.push_back(
          pass.affine(name, all.columns(std::exchange(first, first + width), width), Then::kRelu));
    if (rows) pieces.push_back(rows);
    return State(product(tape, join_columns(tape, pieces), pass["join"]));
  }
  std::vector<Factor> factors;
  if (!groups.empty()) factors.push_back({features, pass[groups[0].first]});
  if (!rows) return State(factors);
  const auto half = [&](int64_t i) {
    return pass.parameters.part(pass.scope + "rows", i * hidden, hidden, hidden);
  };
  if (!factors.empty()) factors[0].projection = product(tape, factors[0].projection, half(0));
  factors.push_back({rows, half(std::ssize(groups))});
  return State(factors);
}

States input_states(const Pass& root, int first_stage, const Supplied& batch) {
  const ModelSpec& spec = root.spec();
  States states(batch.rows.size());
  for (int type = 0; type < std::ssize(states); ++type) {
    if (!batch.rows[type] && !batch.features[type]) continue;
    if (first_stage > 0 || spec.encoder == EncoderKind::kLearnable) {
      states[type] = State(batch.rows[type]);
      continue;
    }
    const Pass pass = root.in(input_scope(root.schema().node_types[type])).with("input").with(type);
    states[type] = project(pass, type, batch.features[type], batch.rows[type]);
    if (!spec.input_relu && spec.input_ffn_layers == 0) continue;
    const Region ids = batch.sample.inputs[type].originals;
    const Value values = states[type].values(root.tape());
    states[type] =
        State(pass.ffn(spec.input_ffn_layers,
                       spec.input_relu ? pass.drop(relu(root.tape(), values), ids) : values, ids));
  }
  return states;
}

/// `root` has the key of the layer.
std::vector<Flow> find_flows(const Pass& root, const WiredBlock& block, const States& states) {
  std::vector<Flow> flows;
  for (int r = 0; r < std::ssize(block.relations); ++r) {
    const Relation& relation = root.schema().relations[r];
    const std::optional<WiredEdges>& edges = block.relations[r];
    if (!edges || !states[relation.source_type]) continue;
    flows.push_back({r, relation.source_type, relation.dest_type, edges->runs, edges->into_dests});
    if (!edges->features) continue;
    const Pass pass = root.in(edge_input_scope(relation)).with("edges").with(r);
    Value state = product(root.tape(), edges->features, pass["weight"]);
    if (root.spec().input_relu) state = relu(root.tape(), state);
    flows.back().edges =
        pass.ffn(root.spec().input_ffn_layers, pass.drop(state, edges->ids), edges->ids);
  }
  return flows;
}

States construct_inputs(const Pass& root, const WiredBlock& block, const States& states) {
  const ModelSpec& spec = root.spec();
  const Pass pass = root.in(kConstructScope);
  const Messages messages = construction_layer(
      pass, {block, states, find_flows(root, block, states), spec.hidden_size, false});
  States outputs(states.size());
  for (size_t type = 0; type < states.size(); ++type) {
    if (!block.dests[type]) continue;
    const Extent dests = block.dests[type].count;
    outputs[type] =
        State(states[type]
                  ? states[type].first(root.tape(), dests)
                  : pass.ffn(spec.input_ffn_layers,
                             sum(root.tape(), dests, spec.hidden_size, messages[type], Then::kRelu),
                             std::nullopt));
  }
  return outputs;
}

Messages messages_of(const Pass& pass, const LayerInput& input) {
  switch (pass.spec().encoder) {
    case EncoderKind::kRgcn:
      return rgcn_layer(pass, input);
    case EncoderKind::kRgat:
      return rgat_layer(pass, input);
    case EncoderKind::kHgt:
      return hgt_layer(pass, input);
    case EncoderKind::kSage:
      return sage_layer(pass, input);
    default:
      return gat_layer(pass, input);
  }
}

/// Sums a type's messages, and applies the layer's norm, ReLU, feed-forward layers and dropout.
Value finish_layer(const Pass& pass, int layer, int type, const WiredNodes& dests,
                   const std::vector<Part>& messages) {
  const ModelSpec& spec = pass.spec();
  const ModelSpec::Tail tail = spec.tail(layer);
  const std::string norm = pass.schema().node_types[type].name + "/norm";
  const bool twice = spec.encoder == EncoderKind::kSage && spec.has_edge_features();
  const bool rectifies_first = twice || (tail.relu && tail.norm == Norm::kNone);
  Value output = total(pass.tape(), dests.count, spec.output_width(layer), messages,
                       rectifies_first ? Then::kRelu : Then::kNothing);
  if (twice) output = pass.norm(norm, tail.norm, output);
  output = pass.norm(norm, tail.norm, output);
  if (tail.relu && tail.norm != Norm::kNone) output = relu(pass.tape(), output);
  output = pass.ffn(tail.ffn_layers, output, dests.originals);
  const bool drops = layer + 1 < spec.layers && spec.encoder <= EncoderKind::kRgat;
  return drops ? pass.drop(output, dests.originals) : output;
}

States run_layer(const Pass& root, int layer, const WiredBlock& block, const States& states,
                 const std::vector<WiredNodes>& sources, bool skip_last_self) {
  Tape& tape = root.tape();
  const ModelSpec& spec = root.spec();
  const Pass pass = root.in(layer_scope(layer)).with(layer + 1);
  const bool has_self = layer + 1 < spec.layers || !skip_last_self;
  States dropped;
  if (spec.is_homogeneous() && pass.key && spec.dropout > 0)
    dropped.emplace_back(pass.with("sources").drop(states[0].values(tape), sources[0].originals));
  const LayerInput input{block, dropped.empty() ? states : dropped,
                         find_flows(root.with(layer + 1), block, states), spec.output_width(layer),
                         spec.self_loop && has_self};
  const Messages messages = messages_of(pass, input);
  States outputs(states.size());
  for (int type = 0; type < std::ssize(states); ++type) {
    if (!block.dests[type]) continue;
    Value output = finish_layer(pass.with(type), layer, type, block.dests[type], messages[type]);
    if (spec.residual && input.out_size == spec.hidden_size && has_self)
      output = add(tape, output, states[type].first(tape, output.rows));
    outputs[type] = State(output);
  }
  return outputs;
}

}  // namespace

std::vector<Value> encode(const Pass& root, int first_stage, const Supplied& batch,
                          bool skip_last_self) {
  States states = input_states(root, first_stage, batch);
  const std::vector<WiredNodes>* sources = &batch.sample.inputs;
  for (int stage = first_stage; const WiredBlock& block : batch.sample.blocks) {
    const int layer = root.spec().layer_of(stage++);
    states = layer < 0 ? construct_inputs(root, block, states)
                       : run_layer(root, layer, block, states, *sources, skip_last_self);
    sources = &block.dests;
  }
  std::vector<Value> outputs;
  for (const State& state : states) outputs.push_back(state ? state.values(root.tape()) : Value());
  return outputs;
}

std::vector<int64_t> feature_widths(const Model& model) {
  std::vector<int64_t> widths;
  for (const NodeType& type : model.schema().node_types)
    widths.push_back(feature_width(type, model.spec().features[widths.size()]));
  return widths;
}

}  // namespace squall::fused

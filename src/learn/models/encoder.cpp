// Runs the encoder over the blocks of a sample. Features and learnable rows first become input
// states. Then each block runs one stage: a GNN layer or, before those, the construction of inputs
// for node types that have none. A layer computes its messages, and then applies its norm, ReLU,
// feed-forward layers, dropout and residual, as far as the model has them.
//
// A block's destinations are the first of its inputs, so a node's previous state is found at the
// same row. Dropout is keyed by original ids and by its place in the model, so a node gets the same
// mask on whichever rank it is computed.
#include "learn/models/encoder.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include "learn/models/layers.h"

namespace squall {
namespace {

using NodeIds = std::vector<Buffer<OriginalId>>;

RowIds ids_of(const NodeIds& ids, int type) { return ids.empty() ? RowIds() : ids[type]; }

Table fixed(const Pass& pass, Rows rows) {
  if (pass.model.device() != nullptr) return Table::of(gather_on(pass.device(), rows));
  return {std::make_shared<RowView>(std::move(rows.host))};
}

Table learnable(const Pass& pass, Rows rows) {
  if (pass.model.device() == nullptr) return Table::learnable(std::move(rows.host));
  return Table::of(gather_on(pass.device(), rows).requires_grad_());
}

Rows gradient_of(const Table& table) {
  return table.rows ? Rows{table.gradient()} : as_rows(squall::gradient_of(table.handle));
}

/// By node type: the inputs that may have gradients.
struct InputTables {
  std::vector<Table> rows, encoded;
};

/// Returns a type's input state. It is xW for features x, eP for a learnable row e, and [xW, e]P
/// for a type that has both, where W and P are parameters. If the features form several groups,
/// each has its own layer with a ReLU, and the results are joined and projected. The vectors of
/// texts and categories count as further features.
State project(const Pass& pass, int type, std::vector<Factor> factors, Factor rows) {
  const ModelSpec& spec = pass.spec();
  const auto groups = feature_projections(pass.model.schema(), spec, type);
  const bool has_rows = spec.row_widths[type] > 0;
  if (groups.size() > 1) {
    at::Tensor all = factors[0].table.values();
    if (factors.size() > 1) all = at::cat({all, factors[1].table.values()}, 1);
    Tensors parts;
    for (int64_t first = 0; const auto& [name, width] : groups) {
      parts.push_back(
          pass.affine(name, all.narrow(1, std::exchange(first, first + width), width)).relu_());
    }
    if (has_rows) parts.push_back(rows.table.values());
    return pass.state(at::cat(parts, 1).mm(pass["join"]));
  }
  if (factors.size() == 1) factors[0].projection = pass[groups[0].first];
  if (factors.size() > 1) {
    const int64_t encoded = spec.encoded_width(type);
    const Tensors parts =
        pass[groups[0].first].split_with_sizes({groups[0].second - encoded, encoded});
    for (size_t i = 0; i < parts.size(); ++i) factors[i].projection = parts[i];
  }
  if (has_rows) {
    const Tensors halves = pass["rows"].split(spec.hidden_size);
    for (Factor& factor : factors) factor.projection = factor.projection.mm(halves.front());
    factors.emplace_back(std::move(rows)).projection = halves.back();
  }
  return {std::move(factors), spec.products()};
}

States input_states(const Pass& root, int first_stage, EncoderInputs& inputs,
                    const InputTables& tables) {
  const ModelSpec& spec = root.spec();
  States states;
  for (int type = 0; type < std::ssize(tables.rows); ++type) {
    const Factor rows{tables.rows[type]};
    if (first_stage > 0 || spec.has_only_rows()) {
      states.emplace_back(std::vector{rows}, spec.products());
      continue;
    }
    std::vector<Factor> factors;
    if (!spec.features[type].empty())
      factors.push_back({fixed(root, std::move(inputs.features[type]))});
    if (!spec.encoded[type].empty()) factors.push_back({tables.encoded[type]});
    if (spec.encoder == EncoderKind::kLm) {
      states.emplace_back(std::move(factors), spec.products());
      continue;
    }
    const Pass pass =
        root.in(input_scope(root.model.schema().node_types[type])).with("input").with(type);
    State& state = states.emplace_back(project(pass, type, std::move(factors), rows));
    if ((!spec.input_relu && spec.input_ffn_layers == 0) || !state.values().defined()) continue;
    const RowIds ids = ids_of(inputs.originals, type);
    state = pass.state(pass.ffn(
        spec.input_ffn_layers,
        spec.input_relu ? pass.drop(pass.relu(state.values()), ids) : state.values(), ids));
  }
  return states;
}

Tensors edge_states(const Pass& root, const Block& block) {
  Tensors states(block.relations.size());
  for (size_t r = 0; r < states.size(); ++r) {
    if (block.edge_features[r].rows == 0) continue;
    const Pass pass =
        root.in(edge_input_scope(root.model.schema().relations[r])).with("edges").with(r);
    at::Tensor state = pass.constant(block.edge_features[r]).mm(pass["weight"]);
    if (root.spec().input_relu) state = state.relu_();
    states[r] = pass.ffn(root.spec().input_ffn_layers, pass.drop(state, block.edge_ids[r]),
                         block.edge_ids[r]);
  }
  return states;
}

/// Builds states from their neighbours for the node types that have neither features nor learnable
/// rows. The other types keep the states that they have.
States construct_inputs(const Pass& root, const Block& block, const States& states) {
  const ModelSpec& spec = root.spec();
  const Pass pass = root.in(kConstructScope);
  const LayerInput input{block, states, Tensors(block.relations.size()), spec.hidden_size, false};
  States outputs;
  for (at::Tensor& built : construction_layer(pass, input)) {
    const auto type = static_cast<int>(outputs.size());
    const bool is_built = !spec.has_inputs(type) && spec.row_widths[type] == 0;
    outputs.emplace_back(is_built ? pass.ffn(spec.input_ffn_layers, built.relu_(), std::nullopt)
                                  : input.dest_states(type),
                         spec.products());
  }
  return outputs;
}

Tensors messages(const Pass& pass, const LayerInput& input) {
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

/// `sources` are the original ids of the block's inputs.
States run_layer(const Pass& root, int layer, const Block& block, const States& states,
                 const NodeIds& sources, bool skip_last_self) {
  const ModelSpec& spec = root.spec();
  const Pass pass = root.in(layer_scope(layer)).with(layer + 1);
  const bool is_last = layer + 1 == spec.layers;
  States dropped;
  if (spec.is_homogeneous() && pass.key && spec.dropout > 0) {
    dropped.emplace_back(pass.with("sources").drop(states[0].values(), sources[0]),
                         spec.products());
  }
  const ModelSpec::Tail tail = spec.tail(layer);
  const bool fuses_relu =
      tail.relu && tail.norm == Norm::kNone && spec.fused && !spec.has_edge_features() &&
      root.carry == nullptr &&
      (spec.encoder == EncoderKind::kRgcn || spec.encoder == EncoderKind::kSage);
  const LayerInput input{block,
                         dropped.empty() ? states : dropped,
                         edge_states(root.with(layer + 1), block),
                         spec.output_width(layer),
                         spec.self_loop && !(is_last && skip_last_self),
                         fuses_relu ? Finish::kRelu : Finish::kNothing};

  States outputs;
  for (at::Tensor output : messages(pass, input)) {
    const auto type = static_cast<int>(outputs.size());
    const Pass own = pass.with(type);
    const std::string norm = root.model.schema().node_types[type].name + "/norm";
    // With edge features, GraphStorm's GraphSAGE activates and normalises twice. The same is done
    // here, so that the two compute the same function.
    if (spec.encoder == EncoderKind::kSage && spec.has_edge_features())
      output = own.norm(norm, tail.norm, output.relu());
    output = own.norm(norm, tail.norm, output);
    output = own.ffn(tail.ffn_layers, tail.relu && !fuses_relu ? own.relu(output) : output,
                     block.dests[type]);
    if (!is_last && spec.encoder <= EncoderKind::kRgat)
      output = own.drop(output, block.dests[type]);
    if (spec.residual && input.out_size == spec.hidden_size && output.size(0) > 0 &&
        !(is_last && skip_last_self)) {
      output = output.add(states[type].first(output.size(0)));
    }
    outputs.push_back(pass.state(output));
  }
  return outputs;
}

Tensors run_stages(const Pass& root, int stage, std::span<const Block> blocks, EncoderInputs inputs,
                   const InputTables& tables) {
  States states = input_states(root, stage, inputs, tables);
  if (root.spec().is_light()) return light_layers(root, stage, blocks, states, inputs.degrees);
  const NodeIds* sources = &inputs.originals;
  for (const Block& block : blocks) {
    const int layer = root.spec().layer_of(stage++);
    states = layer < 0 ? construct_inputs(root, block, states)
                       : run_layer(root, layer, block, states, *sources, inputs.skip_last_self);
    sources = &block.dests;
  }
  Tensors outputs;
  for (const State& state : states) {
    // A type whose input is constructed has no state before that stage.
    const at::Tensor values = state.values();
    outputs.push_back(values.defined() ? values : at::empty({0, root.spec().hidden_size}));
  }
  return outputs;
}

template <typename From, typename Convert>
auto convert_each(const std::vector<From>& items, const Convert& convert) {
  std::vector<decltype(convert(items.front()))> converted(items.size());
  std::ranges::transform(items, converted.begin(), convert);
  return converted;
}

}  // namespace

Encoding encode_for_training(Model& model, std::span<const Block> blocks, EncoderInputs inputs,
                             Key dropout) {
  const Pass root{model, dropout};
  InputTables tables;
  for (Rows& rows : inputs.rows) tables.rows.push_back(learnable(root, std::move(rows)));
  const bool with_encoded = inputs.encoded_want_gradients;
  for (Rows& rows : inputs.encoded)
    tables.encoded.push_back((with_encoded ? learnable : fixed)(root, std::move(rows)));
  const Tensors outputs = run_stages(root, 0, blocks, std::move(inputs), tables);
  const auto backward = [outputs, tables, with_encoded,
                         device = root.device()](const std::vector<RowView>& gradients) {
    run_backward(outputs, convert_each(gradients, std::bind_front(stage, device)));
    const auto gradient = [](const Table& table) { return gradient_of(table); };
    return InputGradients{
        convert_each(tables.rows, gradient),
        with_encoded ? convert_each(tables.encoded, gradient) : std::vector<Rows>()};
  };
  return {convert_each(outputs, as_matrix), backward};
}

std::vector<Matrix> encode(Model& model, int first_stage, std::span<const Block> blocks,
                           EncoderInputs inputs, Carry* carry) {
  const at::NoGradGuard no_gradients;
  InputTables tables;
  for (Rows& rows : inputs.rows) tables.rows.push_back(fixed({model}, std::move(rows)));
  for (Rows& rows : inputs.encoded) tables.encoded.push_back(fixed({model}, std::move(rows)));
  return convert_each(
      run_stages({.model = model, .carry = carry}, first_stage, blocks, std::move(inputs), tables),
      as_matrix);
}

}  // namespace squall

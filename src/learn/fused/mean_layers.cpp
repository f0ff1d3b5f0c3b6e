// RGCN and GraphSAGE. A mean commutes with a projection, so the stored rows are averaged, and one
// product for each segment applies the input projection and the relation's weight together.
#include "learn/fused/layers.h"

namespace squall::fused {
namespace {

using namespace taped;

Value shares_of(const Flow& flow) { return Value::of(flow.runs.shares, flow.runs.edges(), 1); }

/// Each fold is a product of weights. If many relations read a type with few nodes, making its
/// states costs less. The graph's size decides, since a batch's would change the rounding.
State as_read(const Pass& pass, const LayerInput& input, int type) {
  const State& state = input.states[type];
  const auto folds = std::ranges::count(input.flows, type, &Flow::source_type);
  const bool is_cheaper =
      folds > 8 && folds * input.out_size > pass.schema().node_types[type].count();
  return is_cheaper ? State(state.values(pass.tape())) : state;
}

void add_mean(const Pass& pass, const LayerInput& input, const Flow& flow, const Value& weight,
              Messages& messages) {
  Tape& tape = pass.tape();
  const State state = as_read(pass, input, flow.source_type);
  for (const Factor& factor : state.factors()) {
    const Value means = gather(tape, factor.table, flow.runs.from_sources, shares_of(flow));
    messages[flow.dest_type].push_back(
        {product(tape, means, factor.fold(tape, weight)), flow.into_dests});
  }
}

void add_bias(const Pass& pass, const LayerInput& input, Messages& messages) {
  for (int type = 0; type < std::ssize(messages); ++type) {
    if (input.block.dests[type]) messages[type].push_back({pass.rows("bias", input.dests(type))});
  }
}

}  // namespace

Value Flow::combined(Tape& tape, const Value& sources, EdgeOp op) const {
  const Value rows = gather(tape, sources, runs.edges_from_sources);
  if (!edges) return rows;
  if (op == EdgeOp::kConcat) return join_columns(tape, {rows, edges});
  if (op == EdgeOp::kAdd || op == EdgeOp::kSub)
    return add(tape, rows, edges, op == EdgeOp::kAdd ? 1 : -1);
  return op == EdgeOp::kMul ? multiply(tape, rows, edges)
                            : apply(tape, Function::kDivide, rows, edges, -INFINITY);
}

void add_self(const Pass& pass, const LayerInput& input, int type, const Value& weight,
              Messages& messages) {
  if (!input.block.dests[type]) return;
  std::ranges::copy(input.states[type].times(pass.tape(), input.dests(type), weight),
                    std::back_inserter(messages[type]));
}

Messages construction_layer(const Pass& pass, const LayerInput& input) {
  Messages messages(input.states.size());
  const std::vector<int>& relations = pass.spec().constructing;
  for (const Flow& flow : input.flows) {
    const auto found = std::ranges::find(relations, flow.relation);
    if (found != relations.end())
      add_mean(pass, input, flow, pass.entry("weights", found - relations.begin()), messages);
  }
  add_bias(pass, input, messages);
  return messages;
}

Messages rgcn_layer(const Pass& pass, const LayerInput& input) {
  Tape& tape = pass.tape();
  const ModelSpec& spec = pass.spec();
  std::vector<Value> mixed;
  if (spec.bases > 0) {
    const Value bases = pass.parameters.part(pass.scope + "bases", 0, spec.bases,
                                             spec.hidden_size * input.out_size);
    mixed = split_rows(tape, product(tape, pass["coefficients"], bases), input.out_size);
  }
  Messages messages(input.states.size());
  for (const Flow& flow : input.flows) {
    if (!flow.edges) {
      add_mean(pass, input, flow,
               mixed.empty() ? pass.entry("weights", flow.relation) : mixed[flow.relation],
               messages);
      continue;
    }
    const Value rows =
        flow.combined(tape, input.states[flow.source_type].values(tape), spec.edge_op);
    const Value sums =
        gather(tape, rows, flow.runs.from_edges, apply(tape, Function::kRoot, shares_of(flow)));
    messages[flow.dest_type].push_back(
        {pass.linear(pass.schema().relations[flow.relation].name, sums), flow.into_dests});
  }
  for (int type = 0; input.self_loop && type < std::ssize(messages); ++type)
    add_self(pass, input, type, pass["self"], messages);
  add_bias(pass, input, messages);
  return messages;
}

Messages sage_layer(const Pass& pass, const LayerInput& input) {
  Tape& tape = pass.tape();
  const bool pools = pass.spec().aggregator == Aggregator::kPool;
  const State& state = input.states[0];
  Messages messages(1);
  add_self(pass, input, 0, pass["self/weight"], messages);
  for (const Flow& flow : input.flows) {
    if (!pools && !flow.edges) {
      add_mean(pass, input, flow, pass["neighbours/weight"], messages);
      continue;
    }
    Value rows = pools ? state.affine(tape, state.count(), pass["pool/weight"],
                                      pass.row("pool/bias"), Then::kRelu)
                       : state.values(tape);
    if (flow.edges) rows = flow.combined(tape, rows, EdgeOp::kConcat);
    rows = pools ? maximum(tape, rows, flow.runs, flow.edges ? Over::kEdges : Over::kSources)
                 : gather(tape, rows, flow.runs.from_edges, shares_of(flow));
    messages[0].push_back({pass.linear("neighbours", rows), flow.into_dests});
  }
  return messages;
}

}  // namespace squall::fused

// GAT, RGAT, GATv2 and HGT. Where all that is done to a source is linear, no source is projected.
// The keys' weights are applied to the query instead, which makes each of its heads as wide as a
// stored row. Each head then sums the stored rows, and the values' weights are applied to the sums.
// GATv2 and relations with edge features do not fit that form, and make a row for each edge.
#include <cmath>

#include "engine/kernels/attend_project.h"
#include "learn/fused/layers.h"

namespace squall::fused {
namespace {

using namespace taped;

/// The work for each head grows with the width of a row, so stored rows that are much wider than
/// the states are projected first.
Factor source_of(const Pass& pass, const LayerInput& input, const Flow& flow) {
  const State& state = input.states[flow.source_type];
  const Factor& first = state.factors().front();
  if (state.factors().size() == 1 && first.table.width <= 2 * pass.spec().hidden_size) return first;
  return {state.values(pass.tape())};
}

Heads by_columns(const Pass& pass, bool transposes = false) {
  return {pass.spec().attention_heads, Heads::Cut::kColumns, transposes};
}

Heads by_rows(const Pass& pass, bool transposes = false) {
  return {pass.spec().attention_heads, Heads::Cut::kRows, transposes};
}

/// For each row and head, the dot product with that head of the named vector.
Value head_dots(const Pass& pass, const Value& rows, const std::string& name) {
  return product(pass.tape(), rows, pass[name], by_rows(pass, /*transposes=*/true));
}

/// `values` has a row for each edge, and `scores` a column for each of its heads.
Value attend(Tape& tape, const Flow& flow, const Value& values, const Value& scores) {
  return gather(tape, multiply(tape, values, softmax(tape, scores, flow.runs)),
                flow.runs.from_edges);
}

/// Sums the stored rows by the softmax of the scores, and applies `values`, which are folded.
Value attend_stored(const Pass& pass, const Flow& flow, const Factor& source, const Value& scores,
                    const Value& values) {
  Tape& tape = pass.tape();
  const Value sums =
      gather(tape, source.table, flow.runs.from_sources, softmax(tape, scores, flow.runs));
  return product(tape, sums, values, by_columns(pass));
}

/// `dests` has a row for each destination.
Value leaky(Tape& tape, const Flow& flow, const Value& edges, const Value& dests) {
  return leaky_sums(tape, edges, flow.at_segments(tape, dests), flow.runs, kAttentionSlope);
}

Value gat_messages(const Pass& pass, const LayerInput& input, const Flow& flow) {
  Tape& tape = pass.tape();
  const Value weight = pass["project/weight"];
  const Value dests = input.states[flow.dest_type].affine(
      tape, input.dests(flow.dest_type), head_dots(pass, weight, "dest_attention"));
  if (flow.edges) {
    const State& state = input.states[flow.source_type];
    const Value sources = gather(tape, state.affine(tape, state.count(), weight),
                                 flow.runs.edges_from_sources),
                edges = pass.linear("edge", flow.edges);
    const Value scores = add(tape, head_dots(pass, sources, "source_attention"),
                             head_dots(pass, edges, "edge_attention"));
    return attend(tape, flow, add(tape, sources, edges), leaky(tape, flow, scores, dests));
  }
  const Factor source = source_of(pass, input, flow);
  const Value folded = source.fold(tape, weight);
  const Value query =
      product(tape, pass.row("source_attention"), folded, by_columns(pass, /*transposes=*/true));
  const Value scores =
      edge_dots(tape, source.table, repeat(tape, query, flow.runs.runs()), flow.runs);
  return attend_stored(pass, flow, source, leaky(tape, flow, scores, dests), folded);
}

Value affine_first(const Pass& pass, const std::string& name, const State& state,
                   const Extent& count) {
  return state.affine(pass.tape(), count, pass[name + "/weight"], pass.row(name + "/bias"));
}

Value gatv2_messages(const Pass& pass, const LayerInput& input, const Flow& flow) {
  Tape& tape = pass.tape();
  const State& state = input.states[0];
  std::vector<Part> parts = {
      {affine_first(pass, "source", state, state.count()), flow.runs.edges_from_sources}};
  if (flow.edges) parts.push_back({pass.linear("edge", flow.edges)});
  const Value values = sum(tape, flow.runs.edges(), input.out_size, parts);
  const Value sums = leaky(tape, flow, values, affine_first(pass, "dest", state, input.dests(0)));
  const Value terms = multiply(tape, sums, pass.rows("attention", sums.rows));
  return attend(tape, flow, values,
                sum_groups(tape, terms, input.out_size / pass.spec().attention_heads));
}

/// RGAT's messages for a relation with edge features, where each column has weights of its own.
Value channel_messages(const Pass& pass, const LayerInput& input, const Flow& flow) {
  Tape& tape = pass.tape();
  const Value values = pass.linear(
      "source",
      flow.combined(tape, input.states[flow.source_type].values(tape), pass.spec().edge_op));
  const Value dests =
      input.states[flow.dest_type].affine(tape, input.dests(flow.dest_type), pass["dest/weight"]);
  return attend(tape, flow, values, leaky(tape, flow, values, dests));
}

/// One relation of an HGT layer.
struct HgtRelation {
  const Pass &source, &own;
  const Flow& flow;
  /// For each segment, with the relation's matrices and its prior applied.
  Value queries;

  std::vector<Part> stored(const Factor& factor) const {
    Tape& tape = own.tape();
    // The keys' bias adds the same to all of a segment's scores, which a softmax ignores.
    const Value wide = product(tape, queries, factor.fold(tape, source["key/weight"]),
                               by_columns(own, /*transposes=*/true));
    const Value values = product(tape, source["value/weight"], own["message"], by_rows(own)),
                bias = product(tape, source.row("value/bias"), own["message"], by_rows(own));
    const Value sums =
        attend_stored(own, flow, factor, edge_dots(tape, factor.table, wide, flow.runs),
                      factor.fold(tape, values));
    return {{sums}, {repeat(tape, bias, flow.runs.runs())}};
  }

  std::vector<Part> by_edge(const State& state) const {
    Tape& tape = own.tape();
    const bool adds_edges = own.spec().edge_op == EdgeOp::kConcat;
    const Value rows = adds_edges ? gather(tape, state.values(tape), flow.runs.edges_from_sources)
                                  : flow.combined(tape, state.values(tape), own.spec().edge_op);
    Value keys = source.affine("key", rows), values = source.affine("value", rows);
    if (adds_edges) {
      const Value edges = own.affine("edge", flow.edges);
      keys = add(tape, keys, edges);
      values = add(tape, values, edges);
    }
    const Value terms =
        multiply(tape, keys, gather(tape, queries, flow.runs.from_edges.reversed()));
    const Value scores = sum_groups(tape, terms, terms.width / own.spec().attention_heads);
    return {{product(tape, attend(tape, flow, values, scores), own["message"], by_rows(own))}};
  }
};

Pass of_type(const Pass& pass, int type) {
  return pass.in(pass.schema().node_types[type].name + "/");
}

Pass of_relation(const Pass& pass, const Flow& flow) {
  return pass.in(pass.schema().relations[flow.relation].name + "/");
}

Messages hgt_messages(const Pass& pass, const LayerInput& input) {
  Tape& tape = pass.tape();
  const int64_t depth = input.out_size / pass.spec().attention_heads;
  const float scale = 1 / std::sqrt(static_cast<float>(depth));
  Messages messages(input.states.size());
  std::vector<Value> queries(input.states.size());
  for (const Flow& flow : input.flows) {
    const int type = flow.dest_type;
    if (!queries[type])
      queries[type] =
          affine_first(of_type(pass, type), "query", input.states[type], input.dests(type));
    const Pass source = of_type(pass, flow.source_type), own = of_relation(pass, flow);
    const Value turned = product(tape, flow.at_segments(tape, queries[type]), own["attention"],
                                 by_rows(own, /*transposes=*/true));
    const HgtRelation relation{source, own, flow,
                               multiply(tape, turned, own.rows("prior", turned.rows), scale)};
    for (Part part : flow.edges ? relation.by_edge(input.states[flow.source_type])
                                : relation.stored(source_of(pass, input, flow))) {
      part.wiring = flow.into_dests;
      part.scale = 1 / static_cast<float>(
                           std::ranges::count(pass.schema().relations, type, &Relation::dest_type));
      messages[type].push_back(part);
    }
  }
  return messages;
}

}  // namespace

Messages rgat_layer(const Pass& pass, const LayerInput& input) {
  Messages messages(input.states.size());
  for (const Flow& flow : input.flows) {
    const auto compute = flow.edges ? channel_messages : gat_messages;
    messages[flow.dest_type].push_back(
        {compute(of_relation(pass, flow), input, flow), flow.into_dests});
  }
  for (int type = 0; type < std::ssize(messages); ++type) {
    if (!input.block.dests[type]) continue;
    if (input.self_loop) add_self(pass, input, type, pass["self"], messages);
    messages[type].push_back({pass.rows("bias", input.dests(type))});
  }
  return messages;
}

Messages gat_layer(const Pass& pass, const LayerInput& input) {
  const ModelSpec& spec = pass.spec();
  const bool is_first_version = spec.encoder == EncoderKind::kGat;
  Messages messages(1);
  if (is_first_version) {
    if (spec.has_edge_features()) add_self(pass, input, 0, pass["self/weight"], messages);
    messages[0].push_back({pass.rows("bias", input.dests(0))});
  } else if (spec.has_edge_features() && input.out_size != spec.hidden_size) {
    messages[0].push_back({affine_first(pass, "self", input.states[0], input.dests(0))});
  }
  for (const Flow& flow : input.flows) {
    const auto compute = is_first_version ? gat_messages : gatv2_messages;
    messages[0].push_back({compute(pass, input, flow), flow.into_dests});
  }
  return messages;
}

Messages hgt_layer(const Pass& pass, const LayerInput& input) {
  Tape& tape = pass.tape();
  Messages messages = hgt_messages(pass, input);
  for (int type = 0; type < std::ssize(messages); ++type) {
    if (!input.block.dests[type]) continue;
    const Pass own = of_type(pass, type);
    const Extent dests = input.dests(type);
    const Value self = affine_first(own, "self", input.states[type], dests);
    const bool is_entered =
        std::ranges::count(pass.schema().relations, type, &Relation::dest_type) > 0;
    const Value heard =
        pass.with("messages")
            .with(type)
            .drop(is_entered ? sum(tape, dests, input.out_size, messages[type]) : self,
                  input.block.dests[type].originals);
    const Value skip = repeat(tape, apply(tape, Function::kSigmoid, own.row("skip")), dests);
    messages[type] = {{self}, {multiply(tape, add(tape, heard, self, -1), skip)}};
  }
  return messages;
}

}  // namespace squall::fused

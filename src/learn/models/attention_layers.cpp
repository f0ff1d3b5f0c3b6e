// The attention layers, each as GraphStorm computes it: GAT (Veličković et al., 2018) and its
// relational form, GATv2 (Brody et al., 2022), and HGT (Hu et al., 2020). Each scores the edges of
// a relation, takes a softmax over each destination's edges, and sums the sources' values with
// those weights. This file builds the layers from segment operations, one relation at a time. Where
// `attends_fused` allows it, GAT, RGAT and HGT take their messages from one fused kernel instead.
#include <ATen/ops/leaky_relu.h>

#include <cmath>

#include "engine/kernels/attend_project.h"
#include "learn/models/flows.h"
#include "learn/models/fused_attention.h"
#include "learn/models/layers.h"

namespace squall {
namespace {

/// Returns `head_dots` of `rows` times `weight`. The vector is applied to the weight first, so the
/// projected rows are never made.
at::Tensor projected_dots(const at::Tensor& rows, const at::Tensor& weight,
                          const at::Tensor& vector) {
  return rows.mm(head_dots(weight, vector));
}

at::Tensor at_sources(const Flow& flow, const at::Tensor& rows) {
  return flow.edges.defined() ? rows : select_rows(rows, flow.segments->sources);
}

/// Returns LeakyReLU(edge + destination) for each edge, less a constant for each segment, which the
/// softmax ignores. The constant is the destination's term times the slope of the segment's first
/// edge. If all of a segment's sums have one sign, the destination has no effect, and this form
/// makes its gradient exactly zero instead of rounding noise that Adam would magnify.
at::Tensor leaky_sums(const Pass& pass, const Flow& flow, const at::Tensor& edges,
                      const at::Tensor& dests) {
  // Slices would each have another constant.
  if (pass.carry != nullptr) return at::leaky_relu(edges.add(dests), kAttentionSlope);
  const Segments& segments = *flow.segments;
  const at::Tensor index = segment_of_edges(segments, edges.device()),
                   spread = dests.index_select(0, index);
  const at::Tensor slopes = edges.detach().add(spread.detach()).gt_(0).clamp_min_(kAttentionSlope);
  const at::Tensor starts = send_to<int64_t>(edges.device(), segments.offsets);
  return edges.mul(slopes).addcmul(
      spread, slopes.sub(slopes.index_select(0, starts.index_select(0, index))));
}

at::Tensor attend(const Pass& pass, const Flow& flow, const at::Tensor& values,
                  const at::Tensor& scores) {
  const at::Tensor sums =
      pass.ops().weighted_sum(values, pass.ops().softmax(scores, flow.segments), flow.segments);
  return pass.carry != nullptr ? pass.carry->attended(flow.relation, sums, scores) : sums;
}

at::Tensor gat_messages(const Pass& pass, const Flow& flow, const at::Tensor& dests) {
  const at::Tensor weight = pass["project/weight"];
  at::Tensor values = pass.linear("project", flow.sources);
  at::Tensor scores =
      at_sources(flow, projected_dots(flow.sources, weight, pass["source_attention"]));
  if (flow.edges.defined()) {
    const at::Tensor edges = pass.linear("edge", flow.edges);
    values = values.add(edges);
    scores = scores.add(head_dots(edges, pass["edge_attention"]));
  }
  return attend(
      pass, flow, values,
      leaky_sums(pass, flow, scores, projected_dots(dests, weight, pass["dest_attention"])));
}

at::Tensor gatv2_messages(const Pass& pass, const Flow& flow, const at::Tensor& dests) {
  at::Tensor values = pass.affine("source", flow.sources);
  if (flow.edges.defined()) values = values.add(pass.linear("edge", flow.edges));
  const at::Tensor sums =
      leaky_sums(pass, flow, at_sources(flow, values), pass.affine("dest", dests));
  return attend(pass, flow, values, head_dots(sums, pass["attention"]));
}

/// Computes RGAT's messages for a relation with edge features, where each column of the values has
/// attention weights of its own.
at::Tensor channel_messages(const Pass& pass, const Flow& flow, const at::Tensor& dests) {
  const at::Tensor values = pass.linear("source", flow.combined(pass.spec().edge_op));
  return attend(pass, flow, values, leaky_sums(pass, flow, values, pass.linear("dest", dests)));
}

/// Computes HGT's messages for one relation. The relation's two matrices are applied to the queries
/// and to the summed messages instead of to the keys and the values. That gives the same result,
/// and the destinations have fewer rows.
at::Tensor hgt_messages(const Pass& pass, const Flow& flow, const at::Tensor& queries) {
  const Schema& schema = pass.model.schema();
  const Pass source = pass.in(schema.node_types[flow.source_type].name + "/");
  const Pass own = pass.in(schema.relations[flow.relation].name + "/");
  const bool adds_edges = flow.edges.defined() && pass.spec().edge_op == EdgeOp::kConcat;
  const at::Tensor rows = adds_edges ? flow.sources : flow.combined(pass.spec().edge_op);
  at::Tensor keys = source.affine("key", rows), values = source.affine("value", rows);
  if (adds_edges) {
    const at::Tensor edges = own.affine("edge", flow.edges);
    keys = keys.add(edges);
    values = values.add(edges);
  }
  const at::Tensor attention = own["attention"];
  const at::Tensor scores = pass.ops().dots(keys, head_products(queries, attention.transpose(1, 2)),
                                            attention.size(0), flow.segments);
  return head_products(
      attend(pass, flow, values, scores.mul(own["prior"].div(std::sqrt(attention.size(1))))),
      own["message"]);
}

Tensors zero_outputs(const Pass& pass, const LayerInput& input) {
  Tensors outputs;
  for (const Segments& self : input.block.selves)
    outputs.push_back(pass.zeros({self.size(), input.out_size}));
  return outputs;
}

}  // namespace

Tensors rgat_layer(const Pass& pass, const LayerInput& input) {
  const Schema& schema = pass.model.schema();
  const auto of_relation = [&](int r) { return pass.in(schema.relations[r].name + "/"); };
  Tensors outputs;
  if (attends_fused(pass, input)) {
    outputs = fused_gat_messages(pass, input, of_relation);
  } else {
    std::vector<Flow> flows = find_flows(schema, input);
    const Tensors dests = dest_rows(flows, [&](int type) { return input.dest_states(type); });
    for (size_t i = 0; i < flows.size(); ++i) {
      flows[i].result = (flows[i].edges.defined() ? channel_messages : gat_messages)(
          of_relation(flows[i].relation), flows[i], dests[i]);
    }
    outputs = zero_outputs(pass, input);
    add_results(flows, outputs);
  }
  for (int type = 0; type < schema.num_node_types(); ++type) {
    const bool has_self = input.self_loop && input.dest_count(type) > 0;
    outputs[type] = outputs[type].add(has_self ? input.dests_times(type, pass["self"], pass["bias"])
                                               : pass["bias"]);
  }
  return outputs;
}

Tensors gat_layer(const Pass& pass, const LayerInput& input) {
  const bool is_first_version = pass.spec().encoder == EncoderKind::kGat;
  if (is_first_version && attends_fused(pass, input)) {
    return {fused_gat_messages(pass, input, [&](int /*relation*/) { return pass; })[0].add(
        pass["bias"])};
  }
  Tensors outputs = zero_outputs(pass, input);
  if (is_first_version && pass.spec().has_edge_features())
    outputs[0] = pass.linear("self", input.dest_states(0));
  if (is_first_version) {
    outputs[0] = outputs[0].add(pass["bias"]);
  } else if (pass.spec().has_edge_features() && input.out_size != pass.spec().hidden_size) {
    outputs[0] = pass.affine("self", input.dest_states(0));
  }
  std::vector<Flow> flows = find_flows(pass.model.schema(), input);
  for (const at::Tensor& dests :
       dest_rows(flows, [&](int type) { return input.dest_states(type); })) {
    flows[0].result = (is_first_version ? gat_messages : gatv2_messages)(pass, flows[0], dests);
  }
  add_results(flows, outputs);
  return outputs;
}

Tensors hgt_layer(const Pass& pass, const LayerInput& input) {
  const Schema& schema = pass.model.schema();
  const auto of_type = [&](int type) { return pass.in(schema.node_types[type].name + "/"); };
  const auto affine = [&](int type, const std::string& name) {
    return input.dests_times(type, of_type(type)[name + "/weight"], of_type(type)[name + "/bias"]);
  };
  const auto queries_of = [&](int type) { return affine(type, "query"); };
  Tensors outputs;
  if (attends_fused(pass, input)) {
    outputs = fused_hgt_messages(pass, input, queries_of);
  } else {
    std::vector<Flow> flows = find_flows(schema, input);
    const Tensors queries = dest_rows(flows, queries_of);
    for (size_t i = 0; i < flows.size(); ++i)
      flows[i].result = hgt_messages(pass, flows[i], queries[i]);
    outputs = zero_outputs(pass, input);
    add_results(flows, outputs);
  }
  for (int type = 0; type < schema.num_node_types(); ++type) {
    if (input.dest_count(type) == 0) continue;
    const int64_t entering = std::ranges::count(schema.relations, type, &Relation::dest_type);
    const at::Tensor self = affine(type, "self");
    const at::Tensor messages =
        pass.with("messages")
            .with(type)
            .drop(entering == 0 ? self : outputs[type].div(entering), input.block.dests[type]);
    outputs[type] = self.add(messages.sub(self).mul(of_type(type)["skip"].sigmoid()));
  }
  return outputs;
}

}  // namespace squall

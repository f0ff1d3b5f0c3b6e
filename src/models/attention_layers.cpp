// GAT (Veličković et al., 2018) and its relational form, GATv2 (Brody et al., 2022), and HGT (Hu et
// al., 2020), each as GraphStorm computes it.
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "models/flows.h"

namespace squall {
namespace {

constexpr double kSlope = 0.2;

at::Tensor by_head(const at::Tensor& rows, int64_t heads) {
  return rows.unflatten(1, {heads, rows.size(1) / heads});
}

/// For each row and head, the dot product with a vector of shape [1, heads, depth].
at::Tensor head_dots(const at::Tensor& rows, const at::Tensor& vector) {
  return by_head(rows, vector.size(1)).mul(vector).sum(2);
}

/// `head_dots` of the rows times a weight, without making those.
at::Tensor projected_dots(const at::Tensor& rows, const at::Tensor& weight,
                          const at::Tensor& vector) {
  return rows.mm(head_dots(weight, vector));
}

/// Each head of each row, times that head's matrix.
at::Tensor head_products(const at::Tensor& rows, const at::Tensor& matrices) {
  return by_head(rows, matrices.size(0)).transpose(0, 1).bmm(matrices).transpose(0, 1).flatten(1);
}

at::Tensor at_sources(const Flow& flow, const at::Tensor& rows) {
  return flow.edges.defined() ? rows : rows.index_select(0, index_tensor(flow.segments->sources));
}

/// LeakyReLU(edge + destination) for each edge, less a constant for each segment, which a softmax
/// ignores. Where all of a segment's sums have one sign, the destination has no effect. Written
/// this way its gradient is then exactly zero, and not rounding noise for Adam to magnify.
at::Tensor leaky_sums(const Flow& flow, const at::Tensor& edges, const at::Tensor& dests) {
  const Segments& segments = *flow.segments;
  const at::Tensor index = segment_of_edges(segments), spread = dests.index_select(0, index);
  const at::Tensor slopes = edges.detach().add(spread.detach()).gt_(0).clamp_min_(kSlope);
  const at::Tensor starts = at::tensor(at::IntArrayRef(segments.offsets.data(), segments.size()));
  return edges.mul(slopes).addcmul(
      spread, slopes.sub(slopes.index_select(0, starts.index_select(0, index))));
}

at::Tensor attend(const Pass& pass, const Flow& flow, const at::Tensor& values,
                  const at::Tensor& scores) {
  return pass.ops().weighted_sum(values, pass.ops().softmax(scores, flow.segments), flow.segments);
}

at::Tensor gat_messages(const Pass& pass, const Flow& flow, const at::Tensor& dests) {
  const at::Tensor weight = pass["project/weight"];
  at::Tensor values = flow.sources.mm(weight);
  at::Tensor scores =
      at_sources(flow, projected_dots(flow.sources, weight, pass["source_attention"]));
  if (flow.edges.defined()) {
    const at::Tensor edges = pass.linear("edge", flow.edges);
    values = values.add(edges);
    scores = scores.add(head_dots(edges, pass["edge_attention"]));
  }
  return attend(pass, flow, values,
                leaky_sums(flow, scores, projected_dots(dests, weight, pass["dest_attention"])));
}

at::Tensor gatv2_messages(const Pass& pass, const Flow& flow, const at::Tensor& dests) {
  at::Tensor values = pass.affine("source", flow.sources);
  if (flow.edges.defined()) values = values.add(pass.linear("edge", flow.edges));
  const at::Tensor sums = leaky_sums(flow, at_sources(flow, values), pass.affine("dest", dests));
  return attend(pass, flow, values, head_dots(sums, pass["attention"]));
}

/// With edge features, each channel has an attention of its own.
at::Tensor channel_messages(const Pass& pass, const Flow& flow, const at::Tensor& dests) {
  const at::Tensor values = pass.linear("source", flow.combined(pass.spec().edge_op));
  return attend(pass, flow, values, leaky_sums(flow, values, pass.linear("dest", dests)));
}

/// The relation's matrices act on the destination's side, which has fewer rows.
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

Tensors zero_outputs(const LayerInput& input) {
  Tensors outputs;
  for (const Segments& self : input.block.selves)
    outputs.push_back(at::zeros({self.size(), input.out_size}));
  return outputs;
}

}  // namespace

Tensors rgat_layer(const Pass& pass, const LayerInput& input) {
  const Schema& schema = pass.model.schema();
  Tensors outputs = zero_outputs(input);
  for (int type = 0; type < schema.num_node_types(); ++type) {
    if (input.self_loop && input.dest_count(type) > 0)
      outputs[type] = input.dest_states(type).mm(pass["self"]);
    outputs[type] = outputs[type].add(pass["bias"]);
  }
  std::vector<Flow> flows = find_flows(schema, input);
  const Tensors dests = dest_rows(flows, [&](int type) { return input.dest_states(type); });
  for (size_t i = 0; i < flows.size(); ++i) {
    const Pass own = pass.in(schema.relations[flows[i].relation].name + "/");
    flows[i].result =
        (flows[i].edges.defined() ? channel_messages : gat_messages)(own, flows[i], dests[i]);
  }
  add_results(flows, outputs);
  return outputs;
}

Tensors gat_layer(const Pass& pass, const LayerInput& input) {
  const bool is_first_version = pass.spec().encoder == EncoderKind::kGat;
  Tensors outputs = zero_outputs(input);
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
  std::vector<Flow> flows = find_flows(schema, input);
  const Tensors queries = dest_rows(
      flows, [&](int type) { return of_type(type).affine("query", input.dest_states(type)); });
  for (size_t i = 0; i < flows.size(); ++i)
    flows[i].result = hgt_messages(pass, flows[i], queries[i]);
  Tensors outputs = zero_outputs(input);
  add_results(flows, outputs);
  for (int type = 0; type < schema.num_node_types(); ++type) {
    if (input.dest_count(type) == 0) continue;
    const int64_t entering = std::ranges::count(schema.relations, type, &Relation::dest_type);
    const at::Tensor self = of_type(type).affine("self", input.dest_states(type));
    const at::Tensor messages =
        pass.with("messages")
            .with(type)
            .drop(entering == 0 ? self : outputs[type].div(entering), input.block.dests[type]);
    outputs[type] = self.add(messages.sub(self).mul(of_type(type)["skip"].sigmoid()));
  }
  return outputs;
}

}  // namespace squall

#include "models/rgcn_layer.h"

#include "kernels/mean_project.h"
#include "kernels/reference.h"

namespace squall {
namespace {

/// Messages from one type to another. The self loop is one of these.
struct Flow {
  int source_type;
  int dest_type;
  const Segments* segments;
  at::Tensor weight;
};

std::vector<Flow> flows_in(Model& model, int layer, const Block& block) {
  const auto parameter = [&](std::string_view part) {
    return model.tensor(layer_parameter(layer, part));
  };
  const ModelSpec& spec = model.spec();
  const Schema& schema = model.schema();
  const at::Tensor stack = spec.bases == 0
                               ? parameter("weights")
                               : parameter("coefficients")
                                     .mm(parameter("bases").flatten(1))
                                     .view({schema.num_relations(), spec.hidden_size, -1});
  const Tensors weights = stack.unbind();
  std::vector<Flow> flows;
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    flows.push_back({relation.source_type, relation.dest_type, &block.relations[r], weights[r]});
  }
  for (int type = 0; spec.self_loop && type < schema.num_node_types(); ++type) {
    flows.push_back({type, type, &block.selves[type], parameter("self")});
  }
  std::erase_if(flows, [](const Flow& flow) { return flow.segments->size() == 0; });
  return flows;
}

/// A mean commutes with a projection, so the projection is folded into the layer's weight, and the
/// states themselves are never made.
Tensors fused_layer(const std::vector<Flow>& flows, const States& states,
                    const std::vector<int64_t>& counts, const at::Tensor& bias) {
  std::vector<Table> tables;
  std::vector<Term> terms;
  for (int type = 0; type < std::ssize(states); ++type) {
    for (const auto& [rows, handle, projection] : states[type]) {
      for (const Flow& flow : flows) {
        if (flow.source_type != type) continue;
        terms.push_back({static_cast<int>(tables.size()), flow.segments,
                         projection.defined() ? projection.mm(flow.weight) : flow.weight,
                         flow.dest_type});
      }
      tables.push_back({rows, handle});
    }
  }
  return mean_project(tables, terms, counts, bias);
}

Tensors reference_layer(const std::vector<Flow>& flows, const States& states,
                        const std::vector<int64_t>& counts, const at::Tensor& bias) {
  Tensors inputs(states.size()), outputs;
  for (size_t type = 0; type < states.size(); ++type) {
    for (const auto& [rows, handle, projection] : states[type]) {
      at::Tensor state = handle.defined() ? handle : as_tensor(rows->gather());
      if (projection.defined()) state = state.mm(projection);
      inputs[type] = inputs[type].defined() ? inputs[type].add(state) : state;
    }
    outputs.push_back(bias.repeat({counts[type], 1}));
  }
  for (const auto& [source, dest, segments, weight] : flows) {
    const at::Tensor means = reference::segment_mean(inputs[source], *segments, counts[dest]);
    outputs[dest] = outputs[dest].add(means.mm(weight));
  }
  return outputs;
}

}  // namespace

Tensors rgcn_layer(Model& model, int layer, const Block& block, const States& states) {
  std::vector<int64_t> counts;
  for (const Segments& self : block.selves) counts.push_back(self.size());
  const auto run = model.spec().fused ? fused_layer : reference_layer;
  return run(flows_in(model, layer, block), states, counts,
             model.tensor(layer_parameter(layer, "bias")));
}

}  // namespace squall

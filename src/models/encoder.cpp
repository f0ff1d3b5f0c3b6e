#include "models/encoder.h"

#include <ATen/core/grad_mode.h>

#include <optional>

#include "kernels/dropout.h"
#include "models/rgcn_layer.h"

namespace squall {
namespace {

/// The input layer is xW for features x, eP for a learnable row e, and [xW, e]P for both.
States input_states(Model& model, const EncoderInputs& inputs, const Tensors& handles) {
  const ModelSpec& spec = model.spec();
  States states(handles.size());
  for (size_t t = 0; t < states.size(); ++t) {
    const NodeType& type = model.schema().node_types[t];
    std::vector<Factor>& factors = states[t];
    if (!spec.features[t].empty()) {
      factors.push_back(
          {&inputs.features[t], {}, model.tensor(feature_projection(type, spec.features[t]))});
    }
    if (spec.row_widths[t] == 0) continue;
    const Tensors halves = model.tensor(row_projection(type)).split(spec.hidden_size);
    if (!factors.empty()) factors[0].projection = factors[0].projection.mm(halves.front());
    factors.push_back({&inputs.rows[t], handles[t], halves.back()});
  }
  return states;
}

States plain_states(const std::vector<RowView>& rows, const Tensors& handles) {
  States states;
  for (size_t type = 0; type < rows.size(); ++type)
    states.push_back({{&rows[type], handles[type]}});
  return states;
}

Tensors run_layers(Model& model, int layer, std::span<const Block> blocks, States states,
                   const std::optional<Key>& dropout) {
  const ModelSpec& spec = model.spec();
  Tensors outputs;
  std::vector<RowView> hidden;
  for (const Block& block : blocks) {
    outputs = rgcn_layer(model, layer, block, states);
    if (++layer == spec.layers) break;
    hidden.clear();
    for (size_t type = 0; type < outputs.size(); ++type) {
      at::Tensor& output = outputs[type].relu_();
      if (dropout && spec.dropout > 0) {
        output = output.mul(as_tensor(dropout_mask(
            dropout->with(layer).with(type), block.dests[type], output.size(1), spec.dropout)));
      }
      hidden.push_back(RowView::of(as_matrix(output)));
    }
    states = plain_states(hidden, outputs);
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

Encoding encode_for_training(Model& model, std::span<const Block> blocks,
                             const EncoderInputs& inputs, Key dropout) {
  const Tensors handles = convert_each(inputs.rows, [&](const RowView& rows) -> at::Tensor {
    if (model.spec().fused) return gradient_handle(rows.size(), rows.width);
    return as_tensor(rows.gather()).requires_grad_();
  });
  const Tensors outputs =
      run_layers(model, 0, blocks, input_states(model, inputs, handles), dropout);
  const auto backward = [outputs, handles](const std::vector<RowView>& gradients) {
    run_backward(outputs, convert_each(gradients, [](const RowView& rows) {
                   return as_tensor(rows.gather());
                 }));
    return convert_each(handles, gradient_of);
  };
  return {convert_each(outputs, as_matrix), backward};
}

std::vector<Matrix> encode(Model& model, int first_layer, std::span<const Block> blocks,
                           const EncoderInputs& inputs) {
  const at::NoGradGuard no_gradients;
  const Tensors none(inputs.rows.size());
  const States states =
      first_layer == 0 ? input_states(model, inputs, none) : plain_states(inputs.rows, none);
  return convert_each(run_layers(model, first_layer, blocks, states, std::nullopt), as_matrix);
}

}  // namespace squall

#include "engine/transformer/load_transformer.h"

#include <ATen/ops/empty.h>

#include "base/signals.h"
#include "engine/device/transfer.h"

namespace squall {

Transformer load_transformer(const WeightFiles& files, Readout readout, const Device* device) {
  const auto weights = std::make_shared<std::map<std::string, at::Tensor>>();
  for (const WeightSpec& spec : list_weights(files.architecture())) {
    stop_if_signalled();
    const at::Tensor& values = (*weights)[spec.name] = at::empty(spec.shape);
    files.read(spec.name, std::span(values.data_ptr<float>(), spec.size()));
  }
  Transformer transformer{files.architecture(), readout,
                          [weights](const std::string& name) { return weights->at(name); }};
  if (device == nullptr) return transformer;
  const Matrix expected = transformer.encode(probe_texts(transformer.model));
  for (auto& [name, values] : *weights) values = values.to(torch_device(device));
  transformer.check_against(expected);
  return transformer;
}

}  // namespace squall

// Writes a model as `transformers` and sentence-transformers load it. The folder must exist.
#pragma once

#include "formats/tensors/safetensors.h"
#include "text/pretrained/model_files.h"

namespace squall {

/// The config, the weights, and the modules that make a text's vector.
void write_encoder(const std::filesystem::path& folder, const ModelFiles& files,
                   std::span<const NamedFloats> weights, Readout readout);

void write_tokenizer(const std::filesystem::path& folder, const ModelFiles& files);

}  // namespace squall

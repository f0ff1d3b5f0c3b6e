// The language models of a checkpoint. Their weights are dense parameters, and their other files
// lie among those, so the checkpoint needs nothing from where they came from.
#pragma once

#include "formats/arrays/array_writer.h"
#include "formats/tensors/safetensors.h"
#include "text/pretrained/model_files.h"

namespace squall {

void add_model_files(ArrayWriter& dense, const std::string& label, const ModelFiles& files);

struct StoredLanguageModel {
  std::string label;
  ModelFiles files;
  Architecture architecture;
  Readout readout;
};

std::vector<StoredLanguageModel> read_language_models(const std::filesystem::path& checkpoint);

/// Calls `use` with all of the model's weights, which lie in the checkpoint's file meanwhile.
void with_weights(const std::filesystem::path& checkpoint, const StoredLanguageModel& model,
                  const std::function<void(std::span<const NamedFloats>)>& use);

/// Gives nothing for an empty name.
std::optional<Pooling> pooling_called(std::string_view name);

}  // namespace squall

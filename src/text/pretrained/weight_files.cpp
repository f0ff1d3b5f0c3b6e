#include "text/pretrained/weight_files.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "formats/files/json.h"
#include "formats/tensors/safetensors.h"
#include "formats/tensors/torch_file.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

/// A large model has an index, which names its several files.
std::vector<fs::path> find_files(const ModelFolder& folder) {
  const fs::path first = folder.find_any(
      std::array<std::string, 4>{"model.safetensors", "pytorch_model.bin",
                                 "model.safetensors.index.json", "pytorch_model.bin.index.json"});
  if (first.extension() != ".json") return {first};
  const Json index = read_json_file(first, "the model's index");
  std::set<fs::path> files;
  for (const Json& entry : index.contains("weight_map") ? index.at("weight_map") : Json()) {
    const std::string name = entry.is_string() ? entry.get<std::string>() : "";
    if (name.empty() || name.starts_with('.') || name.find_first_of("/?#%") != std::string::npos)
      reject("{} is damaged: {} is not a file's name", first.string(), quote(entry.dump()));
    files.insert(folder.find_any(std::array{name}));
  }
  return {files.begin(), files.end()};
}

/// A model with a head has its family's name before those of the encoder. Models that came from
/// TensorFlow have that library's names for the weights of a norm.
std::string usual_name(std::string name) {
  for (const std::string_view prefix : {"bert.", "distilbert.", "roberta.", "mpnet."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return replace_all(replace_all(name, "Norm.gamma", "Norm.weight"), "Norm.beta", "Norm.bias");
}

}  // namespace

WeightFiles::WeightFiles(const ModelFolder& folder, Architecture architecture)
    : architecture_(architecture) {
  for (const fs::path& file : find_files(folder)) {
    try {
      for (const SavedArray& array :
           file.extension() == ".safetensors" ? read_safetensors(file) : read_torch_file(file)) {
        arrays_.emplace(usual_name(array.name), array);
      }
    } catch (const InputError& error) {
      if (!fs::is_symlink(file)) throw;
      reject("cannot use the cached model {}: {}. To download it again, remove {}.",
             quote(folder.model().name), error.what(), fs::canonical(file).string());
    }
  }
  architecture_.has_pooler = arrays_.contains("pooler.dense.weight");
  for (const auto& [name, shape] : list_weights(architecture_)) {
    const auto found = arrays_.find(name);
    if (found == arrays_.end() || found->second.type.is_integer())
      reject("the model {} lacks the weights {}", quote(folder.model().name), quote(name));
    if (found->second.shape == shape && !found->second.column_major) continue;
    reject("{} has the shape {}, and the model's config.json says {}", found->second.place,
           found->second.shape, shape);
  }
}

void WeightFiles::read(const std::string& name, std::span<float> values) const {
  const SavedArray& array = arrays_.at(name);
  read_floats(array, values);
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); }))
    reject("{} holds NaN or infinity", array.place);
}

std::string WeightFiles::fingerprint() const {
  Hasher hasher;
  Buffer<std::byte> piece(1 << 20);
  for (const WeightSpec& spec : list_weights(architecture_)) {
    const SavedArray& array = arrays_.at(spec.name);
    const ReadBytes read = array.open();
    for (int64_t left = array.size_bytes(); left > 0; left -= std::ssize(piece)) {
      const auto bytes = std::span(piece).first(std::min(left, std::ssize(piece)));
      read(bytes);
      hasher.add(bytes);
    }
  }
  return fmt::format("{:016x}", hasher.result());
}

}  // namespace squall

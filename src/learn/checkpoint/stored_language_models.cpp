#include "learn/checkpoint/stored_language_models.h"

#include "base/text.h"
#include "config/text_config.h"
#include "engine/output/file_hashes.h"
#include "formats/arrays/array_file.h"
#include "learn/checkpoint/checkpoint_info.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

std::string files_prefix(const std::string& label) { return "files/lm/" + label + "/"; }

}  // namespace

void add_model_files(ArrayWriter& dense, const std::string& label, const ModelFiles& files) {
  for (const auto& [name, content] : files.contents)
    dense.add(files_prefix(label) + name, DType::kInt8, 1, content);
}

std::vector<StoredLanguageModel> read_language_models(const fs::path& checkpoint) {
  const CheckpointInfo info = read_checkpoint_info(checkpoint);
  const Json& options = info.record.at("model").at("lm");
  std::vector<StoredLanguageModel> models;
  if (!options.contains("node_lm_models")) return models;
  require_file(checkpoint / kDenseFile, "the checkpoint file");
  check_file_hashes(checkpoint, info.files);
  const ArrayFile dense(checkpoint / kDenseFile);
  for (const LanguageModelEntry& entry : parse_language_models(
           to_words(options.at("node_lm_models")), (checkpoint / kCheckpointInfoFile).string())) {
    StoredLanguageModel& model = models.emplace_back(
        entry.node_types.empty() ? "" : entry.node_types.front(), ModelFiles{entry.model_name});
    const std::string prefix = files_prefix(model.label);
    for (const std::string& name : dense.names()) {
      if (!name.starts_with(prefix) || !ModelFiles::takes(name.substr(prefix.size()))) continue;
      dense.verify(name);
      const std::span<const char> content = dense.get(name, DType::kInt8, -1).as<char>();
      model.files.contents[name.substr(prefix.size())].assign(content.begin(), content.end());
    }
    model.architecture = model.files.architecture();
    model.architecture.has_pooler =
        dense.contains("values/lm/" + model.label + "/pooler.dense.weight");
    model.readout = model.files.choose_readout(pooling_called(entry.pooling), entry.normalize,
                                               model.architecture.has_pooler);
  }
  return models;
}

void with_weights(const fs::path& checkpoint, const StoredLanguageModel& model,
                  const std::function<void(std::span<const NamedFloats>)>& use) {
  const ArrayFile dense(checkpoint / kDenseFile);
  std::vector<NamedFloats> weights;
  for (const WeightSpec& weight : list_weights(model.architecture)) {
    const std::string name = "values/lm/" + model.label + "/" + weight.name;
    weights.push_back(
        {weight.name, weight.shape, dense.get(name, DType::kFloat32, weight.size()).as<float>()});
    dense.verify(name);
  }
  use(weights);
  dense.require_unchanged();
}

std::optional<Pooling> pooling_called(std::string_view name) {
  const auto* found = std::ranges::find(kPoolingNames, name);
  if (found == kPoolingNames.end()) return std::nullopt;
  return static_cast<Pooling>(found - kPoolingNames.begin());
}

}  // namespace squall

#include "learn/model/pretrained_weights.h"

#include "base/text.h"
#include "learn/checkpoint/stored_language_models.h"
#include "text/pretrained/weight_files.h"

namespace squall {
namespace {

/// The launcher may be on a machine whose files this one does not see.
ModelFolder open(const LanguageModelSpec& model) {
  std::error_code unreadable;
  return ModelFolder(std::filesystem::is_directory(model.folder, unreadable)
                         ? ModelName{model.folder}
                         : model.found);
}

}  // namespace

std::vector<ModelFiles> load_pretrained(Model& model, Group& group) {
  std::vector<ModelFiles> all;
  for (const LanguageModelSpec& spec : model.spec().language_models) {
    std::optional<WeightFiles> weights;
    if (group.rank() == 0) {
      const ModelFolder folder = open(spec);
      all.push_back(ModelFiles::read(folder));
      if (weights.emplace(folder, spec.architecture).architecture().has_pooler !=
          spec.architecture.has_pooler)
        reject("{} is another model here than on the launcher's machine", quote(spec.name.name));
    }
    for (const WeightSpec& weight : list_weights(spec.architecture)) {
      const std::span<float> values = model.slice(model.values, spec.scope() + weight.name);
      if (weights) weights->read(weight.name, values);
      // The other ranks still have zeros there.
      group.sum_in_place("pretrained weights", values);
    }
  }
  return all;
}

std::vector<ModelFiles> files_of_pretrained(const ModelSpec& spec) {
  std::vector<ModelFiles> all;
  for (const LanguageModelSpec& model : spec.language_models)
    all.push_back(ModelFiles::read(open(model)));
  return all;
}

std::vector<ModelFiles> files_in_checkpoint(const ModelSpec& spec,
                                            const std::filesystem::path& folder) {
  std::vector<ModelFiles> all;
  if (spec.language_models.empty()) return all;
  for (StoredLanguageModel& model : read_language_models(folder))
    all.push_back(std::move(model.files));
  return all;
}

}  // namespace squall

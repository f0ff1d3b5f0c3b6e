#include "text/pretrained/model_writer.h"

#include "base/text.h"
#include "formats/files/files.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

/// The class of the bare encoder, in place of one with a head.
Json encoder_config(const ModelFiles& files) {
  const std::map<std::string, std::string> classes = {
      {"bert", "Bert"},   {"distilbert", "DistilBert"}, {"roberta", "Roberta"},
      {"mpnet", "MPNet"}, {"camembert", "Camembert"},   {"xlm-roberta", "XLMRoberta"}};
  Json config = files.json("config.json");
  if (!config["model_type"].is_string()) config["model_type"] = "bert";
  config["architectures"] = Json::array({classes.at(config.at("model_type")) + "Model"});
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (config.contains(key)) config[key] = "float32";
  }
  return config;
}

void write_modules(const fs::path& folder, const ModelFiles& files, Readout readout) {
  Json modules = Json::array();
  for (const std::string kind : {"Transformer", "Pooling", "Normalize"}) {
    const size_t index = modules.size();
    if (kind == "Normalize" && !readout.unit_length) break;
    modules.push_back({{"idx", index},
                       {"name", std::to_string(index)},
                       {"path", index == 0 ? "" : fmt::format("{}_{}", index, kind)},
                       {"type", "sentence_transformers.models." + kind}});
  }
  write_json_file(folder / "modules.json", modules);
  fs::create_directory(folder / "1_Pooling");
  write_json_file(folder / "1_Pooling" / "config.json",
                  {{"word_embedding_dimension", files.architecture().width},
                   {"pooling_mode_cls_token", readout.pooling == Pooling::kCls},
                   {"pooling_mode_mean_tokens", readout.pooling == Pooling::kMean}});
}

}  // namespace

void write_encoder(const fs::path& folder, const ModelFiles& files,
                   std::span<const NamedFloats> weights, Readout readout) {
  write_json_file(folder / "config.json", encoder_config(files));
  write_safetensors(folder / "model.safetensors", weights);
  if (readout.pooling != Pooling::kPooler) write_modules(folder, files, readout);
}

void write_tokenizer(const fs::path& folder, const ModelFiles& files) {
  // The config tells `transformers` which class of tokenizer it is.
  write_json_file(folder / "config.json", encoder_config(files));
  const std::array others = {"config.json", "modules.json", "1_Pooling/config.json",
                             "config_sentence_transformers.json"};
  for (const auto& [name, content] : files.contents) {
    if (std::ranges::count(others, name) == 0) replace_file(folder / name, content);
  }
}

}  // namespace squall

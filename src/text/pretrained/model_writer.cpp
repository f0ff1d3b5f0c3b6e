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

/// To sentence-transformers, a pooler is a dense layer on the first token's state.
void write_pooler(const fs::path& folder, std::span<const NamedFloats> weights, int64_t width) {
  std::vector<NamedFloats> own;
  for (const std::string part : {"weight", "bias"}) {
    own.push_back(*std::ranges::find(weights, "pooler.dense." + part, &NamedFloats::name));
    own.back().name = "linear." + part;
  }
  fs::create_directory(folder);
  write_safetensors(folder / "model.safetensors", own);
  write_json_file(folder / "config.json",
                  {{"in_features", width},
                   {"out_features", width},
                   {"bias", true},
                   {"activation_function", "torch.nn.modules.activation.Tanh"}});
}

void write_modules(const fs::path& folder, const ModelFiles& files, Readout readout) {
  Json modules = Json::array();
  const auto add = [&](const std::string& kind, const std::string& path) {
    modules.push_back({{"idx", modules.size()},
                       {"name", std::to_string(modules.size())},
                       {"path", path},
                       {"type", "sentence_transformers.models." + kind}});
  };
  add("Transformer", "");
  add("Pooling", "1_Pooling");
  if (readout.pooling == Pooling::kPooler) add("Dense", ModelFiles::kPoolerModule);
  if (readout.unit_length) add("Normalize", fmt::format("{}_Normalize", modules.size()));
  write_json_file(folder / "modules.json", modules);
  fs::create_directory(folder / "1_Pooling");
  write_json_file(folder / "1_Pooling" / "config.json",
                  {{"word_embedding_dimension", files.architecture().width},
                   {"pooling_mode_cls_token", readout.pooling != Pooling::kMean},
                   {"pooling_mode_mean_tokens", readout.pooling == Pooling::kMean}});
}

}  // namespace

void write_encoder(const fs::path& folder, const ModelFiles& files,
                   std::span<const NamedFloats> weights, Readout readout) {
  write_json_file(folder / "config.json", encoder_config(files));
  write_safetensors(folder / "model.safetensors", weights);
  write_modules(folder, files, readout);
  if (readout.pooling == Pooling::kPooler)
    write_pooler(folder / ModelFiles::kPoolerModule, weights, files.architecture().width);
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

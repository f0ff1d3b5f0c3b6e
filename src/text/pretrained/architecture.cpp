#include "text/pretrained/architecture.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/json.h"

namespace squall {
namespace {

class ConfigReader {
 public:
  ConfigReader(std::string_view text, const std::string& model)
      : json_(parse_json(text, "the config.json of " + quote(model))), model_(model) {}

  Architecture read() const {
    const Family family = read_family();
    const bool is_distilled = family == Family::kDistilBert, is_mpnet = family == Family::kMpnet;
    const auto key = [&](const char* usual, const char* distilled) {
      return is_distilled ? distilled : usual;
    };
    require_usual(key("hidden_act", "activation"), "gelu");
    require_usual("position_embedding_type", "absolute");
    require_usual("is_decoder", false);
    require_usual("pruned_heads", Json::object());
    require_usual("quantization_config", {});
    require_usual("relative_attention_num_buckets", kBuckets);
    const Architecture model{
        .family = family,
        .vocabulary = count("vocab_size", 1 << 24),
        .positions = count("max_position_embeddings", 1 << 16),
        .token_types = is_distilled || is_mpnet ? 0 : count("type_vocab_size", 1 << 10),
        .distance_buckets = is_mpnet ? kBuckets : 0,
        .width = count(key("hidden_size", "dim"), 1 << 14),
        .inner_width = count(key("intermediate_size", "hidden_dim"), 1 << 16),
        .layers = count(key("num_hidden_layers", "n_layers"), 1 << 8),
        .heads = count(key("num_attention_heads", "n_heads"), 1 << 10),
        .padding_token = is_mpnet ? 1 : value<int>("pad_token_id", family == Family::kRoberta),
        .epsilon = value("layer_norm_eps", 1e-12),
        .dropout = share(key("hidden_dropout_prob", "dropout")),
        .attention_dropout = share(key("attention_probs_dropout_prob", "attention_dropout"))};
    require(model.width % model.heads == 0, "number of heads");
    require(model.padding_token >= 0 && model.most_tokens() > 2, "pad_token_id");
    return model;
  }

 private:
  static constexpr int kBuckets = 32;

  Family read_family() const {
    const std::map<std::string, Family> families = {
        {"bert", Family::kBert},         {"distilbert", Family::kDistilBert},
        {"roberta", Family::kRoberta},   {"xlm-roberta", Family::kRoberta},
        {"camembert", Family::kRoberta}, {"mpnet", Family::kMpnet}};
    // The earliest BERTs name no type.
    const bool is_early = json_.contains("type_vocab_size") && value("type_vocab_size", 0) == 2;
    const std::string type = value<std::string>("model_type", is_early ? "bert" : "unnamed");
    if (!families.contains(type)) {
      reject("the model {} has the architecture {}. Squall has only these: {}.", quote(model_),
             quote(type), "bert, camembert, distilbert, mpnet, roberta and xlm-roberta");
    }
    if (json_.contains("auto_map")) {
      reject("the model {} changes {} with code of its own (auto_map), and Squall runs none",
             quote(model_), quote(type));
    }
    return families.at(type);
  }

  void require(bool holds, std::string_view key) const {
    if (!holds) reject("the config.json of {} has no valid {}", quote(model_), key);
  }

  template <typename T>
  T value(const char* key, const T& otherwise) const {
    if (!json_.contains(key) || json_.at(key).is_null()) return otherwise;
    require(std::is_arithmetic_v<T> ? json_.at(key).is_number() : json_.at(key).is_string(), key);
    return json_.at(key).get<T>();
  }

  int64_t count(const char* key, int64_t most) const {
    const auto number = value<int64_t>(key, 0);
    require(number > 0 && number <= most, key);
    return number;
  }

  double share(const char* key) const {
    const double number = value(key, 0.1);
    require(number >= 0 && number < 1, key);
    return number;
  }

  void require_usual(const char* key, const Json& usual) const {
    const Json given = json_.value(key, usual);
    if (given.is_null() || given == usual) return;
    reject("the model {} has the {} {}, which Squall does not have", quote(model_), key,
           quote(given.is_string() ? given.get<std::string>() : given.dump()));
  }

  Json json_;
  const std::string& model_;
};

}  // namespace

Architecture parse_architecture(std::string_view config, const std::string& model) {
  return ConfigReader(config, model).read();
}

const std::array<std::string_view, 9>& layer_names(Family family) {
  using Names = std::array<std::string_view, 9>;
  static constexpr Names kBert = {
      "attention.self.query",   "attention.self.key",         "attention.self.value",
      "attention.output.dense", "attention.output.LayerNorm", "intermediate.dense",
      "output.dense",           "output.LayerNorm",           "encoder.layer"};
  static constexpr Names kDistilled = {
      "attention.q_lin",   "attention.k_lin",   "attention.v_lin",
      "attention.out_lin", "sa_layer_norm",     "ffn.lin1",
      "ffn.lin2",          "output_layer_norm", "transformer.layer"};
  static constexpr Names kMpnet = {"attention.attn.q", "attention.attn.k",    "attention.attn.v",
                                   "attention.attn.o", "attention.LayerNorm", "intermediate.dense",
                                   "output.dense",     "output.LayerNorm",    "encoder.layer"};
  if (family == Family::kMpnet) return kMpnet;
  return family == Family::kDistilBert ? kDistilled : kBert;
}

std::vector<WeightSpec> list_weights(const Architecture& model) {
  std::vector<WeightSpec> list;
  make_weights(model, [&](const std::string& name, const std::vector<int64_t>& shape) {
    list.push_back({name, shape});
    return 0;
  });
  return list;
}

}  // namespace squall

#include "config/text_config.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace {

constexpr Range kFromZero{.least = 0, .most = 1e6};

void require_among(const std::string& word, const Words& names, std::string_view where) {
  if (std::ranges::count(names, word) == 0)
    reject("{}: {} is not supported. {}", where, quote(word), offer_names(word, names));
}

LanguageModelEntry parse_entry(const Words& words, const std::string& option) {
  LanguageModelEntry entry;
  std::string type;
  Options options;
  options.add("model_name", entry.model_name, "");
  options.add("revision", entry.revision, "");
  options.add("lm_type", type, "");
  options.add("node_types", entry.node_types, "");
  options.add("gradient_checkpoint", entry.gradient_checkpoint, "");
  options.add("pooling", entry.pooling, "");
  options.add("normalize", entry.normalize, "");
  options.apply(options.read_words(words, option));
  if (!entry.node_types.empty()) entry.node_types = split(join(entry.node_types, ","), ",");
  if (entry.model_name.empty())
    reject("{}: each entry needs a model_name, as its first word", option);
  // The model's own config says what it is, so this only has to be possible.
  if (!type.empty()) {
    require_among(
        lower_case(type),
        {"bert", "camembert", "distilbert", "distilbertmodel", "mpnet", "roberta", "xlm-roberta"},
        option + ": lm_type");
  }
  if (!entry.pooling.empty())
    require_among(entry.pooling, {"pooler", "mean", "cls"}, option + ": pooling");
  return entry;
}

}  // namespace

void declare_text_model(Options& options, TextConfig& config) {
  options.section("Text");
  options
      .add("node_lm_models", config.node_lm_models,
           "The [language models](text.md#in-training) of node types. In YAML, a list of sections "
           "under "
           "`lm_model`. As a flag, `model_name=NAME node_types=TYPE` and further keys for each.")
      .by_default("for a text in `node_feat_name`, the model that made its tokens");
  options
      .add("training_method", config.training_method,
           "`glem` [trains the language model and the GNN in turn](text.md#glem). Its keys follow "
           "as "
           "`key=value`, or in YAML under `kwargs`.")
      .by_default("default")
      .neutral_value = "default";
}

void declare_text_training(Options& options, TextConfig& config) {
  options.section("Text");
  options.add("lm_train_nodes", config.lm_train_nodes, {.least = -1, .most = 1 << 24},
              "How many of a step's nodes of each type tune the language model. 0 freezes it, and "
              "-1 takes all.");
  options.add("lm_tune_lr", config.lm_tune_lr, kPositive, "The language model's learning rate.")
      .by_default("`lr`");
  options.add("freeze_lm_encoder_epochs", config.freeze_lm_encoder_epochs, kFromZero,
              "First epochs in which it stays frozen.");
  options.add("cache_lm_embed", config.cache_lm_embed,
              "Keep a frozen model's vectors in `cached_embs`, beside the graph, for later jobs.");
  options.add("lm_encoder_only", config.lm_encoder_only,
              "Confirms that the encoder passes no messages.");
  options.add("use_pseudolabel", config.use_pseudolabel,
              "GLEM also learns from nodes outside the training split.");
  options.add(
      "distill_lm_models", config.distill_lm_models,
      "For [`distill`](text.md#distillation): the student, written as in `node_lm_models`.");
  options.add("textual_data_path", config.textual_data_path,
              "For `distill`: the folder that holds `train` and `val`.");
  options.add("max_distill_step", config.max_distill_step, {.least = 1, .most = 1e12},
              "For `distill`: its steps.");
  options
      .add("max_seq_len", config.max_seq_len, {.least = 3, .most = 1 << 16},
           "For `distill`: the most tokens of a text.")
      .by_default("the model's");
}

std::vector<LanguageModelEntry> parse_language_models(const Words& words,
                                                      const std::string& option) {
  std::vector<Words> groups;
  for (const std::string& word : words) {
    if (groups.empty() || word.starts_with("model_name=")) groups.emplace_back();
    groups.back().push_back(word);
  }
  std::vector<LanguageModelEntry> entries;
  for (const Words& group : groups) entries.push_back(parse_entry(group, option));
  return entries;
}

std::optional<GlemConfig> parse_training_method(const Words& words) {
  if (words.empty()) return std::nullopt;
  const std::string name = lower_case(words.front());
  if (name != "none") require_among(name, {"default", "glem"}, "training_method");
  if (name != "glem" && words.size() > 1) reject("training_method: only glem takes further keys");
  if (name != "glem") return std::nullopt;
  GlemConfig glem;
  Options options;
  options.add("em_order_gnn_first", glem.em_order_gnn_first, "");
  options.add("inference_using_gnn", glem.inference_using_gnn, "");
  options.add("pl_weight", glem.pl_weight, {.least = 0, .most = 1}, "");
  options.add("num_pretrain_epochs", glem.num_pretrain_epochs, kFromZero, "");
  options.add("lm_param_group", glem.lm_param_group, "");
  options.add("gnn_param_group", glem.gnn_param_group, "");
  options.apply(options.read_words({words.begin() + 1, words.end()}, "training_method"));
  for (const Words& group : {glem.lm_param_group, glem.gnn_param_group}) {
    for (const std::string& part : group)
      require_among(part,
                    {"pure_lm", "sparse_embed", "node_input_projs", "node_proj_matrix", "none"},
                    "training_method");
  }
  return glem;
}

}  // namespace squall

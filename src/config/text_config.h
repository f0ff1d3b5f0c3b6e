#pragma once

#include "config/options.h"

namespace squall {

/// What a job is told of language models. The declarations in text_config.cpp say what each field
/// means.
struct TextConfig {
  Words node_lm_models;
  int64_t lm_train_nodes = 0;
  std::optional<double> lm_tune_lr;
  int64_t freeze_lm_encoder_epochs = 0;
  bool cache_lm_embed = false;
  bool lm_encoder_only = false;
  Words training_method;
  bool use_pseudolabel = false;

  Words distill_lm_models;
  std::filesystem::path textual_data_path;
  int64_t max_distill_step = 10000;
  std::optional<int64_t> max_seq_len;

  /// This is no option. The launcher tells its ranks in it what it has found out about the language
  /// models, so that they need not look for them.
  std::string found_models;
};

/// Those that say what the model is, and the others.
void declare_text_model(Options& options, TextConfig& config);
void declare_text_training(Options& options, TextConfig& config);

/// One entry of `node_lm_models` or `distill_lm_models`.
struct LanguageModelEntry {
  std::string model_name, revision;
  /// Each is `type` for all of its texts, or `type:text`.
  Words node_types;
  bool gradient_checkpoint = false;
  /// Empty unless it is given.
  std::string pooling;
  std::optional<bool> normalize;
};

/// The words are of the form key=value, and each entry starts with its `model_name`.
std::vector<LanguageModelEntry> parse_language_models(const Words& words,
                                                      const std::string& option);

/// The training method of Zhao et al. (2023), under GraphStorm's keys.
struct GlemConfig {
  bool em_order_gnn_first = false, inference_using_gnn = true;
  double pl_weight = 0.5;
  int64_t num_pretrain_epochs = 5;
  Words lm_param_group = {"pure_lm", "node_proj_matrix"}, gnn_param_group = {"node_input_projs"};
};

/// Gives nothing for the default method.
std::optional<GlemConfig> parse_training_method(const Words& words);

}  // namespace squall

#include "config/graphstorm_options.h"

namespace squall {
namespace {

void declare_unneeded(Options& options) {
  options.unneeded(
      {"num_servers", "num_samplers", "num_server_threads", "graph_format", "use_graphbolt"},
      "Ranks read the graph themselves, with no servers or samplers.");
  options.unneeded({"use_wholegraph_embed"},
                   "There is no WholeGraph here; each rank holds its own learnable rows.");
  options.unneeded({"with_shared_fs"},
                   "Results reach the first host whether or not the disk is shared.");
  options.unneeded({"multi_tasks", "task_type"},
                   "GraphStorm notes them in the config that it saves.");
  options.unneeded(
      {"graph_name", "norm", "bert_infer_bs", "bert_tune_lr", "mp_opt_level", "train_nodes",
       "debug", "self_loop_init", "local_rank", "num_gpus", "separate_eval",
       "use_wholegraph_sparse_emb", "restore_optimizer_path", "log_report_frequency", "loss_weight",
       "gnn_warmup_epochs", "use_bert_cache", "refresh_cache"},
      "GraphStorm ignores them too.");
  options.unneeded({"profile_path", "save_perf_results_path"},
                   "Timings and metrics go to metrics_file.");

  options.unneeded({"lm_infer_batch_size"}, "Texts are batched by their number of tokens.");
}

void declare_later(Options& options) {
  options.later("construct_feat_encoder", {"rgcn"});
  options.later("save_embed_format", {"pytorch"});
}

void declare_old_spellings(Options& options) {
  const std::map<std::string, std::string> renamed = {
      {"evaluation_frequency", "eval_frequency"},
      {"mini_batch_infer", "use_mini_batch_infer"},
      {"sparse_lr", "sparse_optimizer_lr"},
      {"save_model_per_iters", "save_model_frequency"},
      {"save_embeds_path", "save_embed_path"},
      {"save_predict_path", "save_prediction_path"},
      {"n_hidden", "hidden_size"},
      {"n_layers", "num_layers"},
      {"n_epochs", "num_epochs"},
      {"n_bases", "num_bases"},
      {"n_heads", "num_heads"},
      {"feat_name", "node_feat_name"},
      {"predict_ntype", "target_ntype"},
      {"negative_sampler", "train_negative_sampler"},
      {"test_negative_sampler", "eval_negative_sampler"},
      {"lm_infer_batchszie", "lm_infer_batch_size"},
      {"enable_early_stop", "use_early_stop"},
      {"call_to_consider_early_stop", "early_stop_burnin_rounds"},
      {"window_for_early_stop", "early_stop_rounds"}};
  for (const auto& [old, name] : renamed) options.old_spelling(old, name);
}

}  // namespace

void declare_graphstorm_options(Options& options) {
  declare_unneeded(options);
  declare_later(options);
  declare_old_spellings(options);
}

}  // namespace squall

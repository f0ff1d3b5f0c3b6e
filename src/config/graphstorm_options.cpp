#include "config/graphstorm_options.h"

namespace squall {
namespace {

void declare_unneeded(Options& options) {
  options.unneeded({"num_servers", "num_samplers", "num_server_threads", "graph_format",
                    "use_graphbolt", "use_wholegraph_embed"},
                   "Ranks read the graph themselves, with no servers or samplers.");
  options.unneeded({"do_nid_remap", "preserve_input", "with_shared_fs"},
                   "Results always carry your own ids.");
  options.unneeded(
      {"graph_name", "norm", "bert_infer_bs", "bert_tune_lr", "mp_opt_level", "train_nodes",
       "debug", "self_loop_init", "local_rank", "num_gpus", "separate_eval",
       "use_wholegraph_sparse_emb", "restore_optimizer_path", "log_report_frequency"},
      "GraphStorm ignores them too.");
  options.unneeded({"profile_path", "save_perf_results_path"},
                   "Timings and metrics go to metrics_file.");
  options.unneeded({"num_heads",
                    "edge_feat_mp_op",
                    "construct_feat_encoder",
                    "construct_feat_fanout",
                    "grad_norm_type",
                    "early_stop_burnin_rounds",
                    "early_stop_rounds",
                    "early_stop_strategy",
                    "regression_loss_func",
                    "alpha",
                    "target_etype",
                    "decoder_type",
                    "num_decoder_basis",
                    "decoder_edge_feat",
                    "decoder_norm",
                    "remove_target_edge_type",
                    "contrastive_loss_temperature",
                    "eval_target_ntype",
                    "lm_tune_lr",
                    "lm_train_nodes",
                    "lm_infer_batch_size",
                    "freeze_lm_encoder_epochs",
                    "cache_lm_embed",
                    "use_pseudolabel",
                    "textual_data_path",
                    "max_distill_step",
                    "max_seq_len"},
                   "They tune features that this job does not use.");
}

void declare_later(Options& options) {
  for (const char* name :
       {"edge_feat_name", "gnn_norm", "construct_feat_ntype", "max_grad_norm", "topk_model_to_save",
        "restore_model_layers", "multilabel_weights", "imbalance_class_weights",
        "adversarial_temperature", "lp_embed_normalizer", "lp_edge_weight_for_loss",
        "train_etypes_negative_dstnode", "eval_etypes_negative_dstnode", "num_train_hard_negatives",
        "fixed_test_size", "lm_model", "training_method"}) {
    options.later(name);
  }
  for (const char* name : {"num_ffn_layers_in_input", "num_ffn_layers_in_gnn",
                           "num_ffn_layers_in_decoder", "alpha_l2norm"}) {
    options.later(name, {"0"});
  }
  for (const char* name :
       {"use_early_stop", "multilabel", "report_eval_per_type", "lm_encoder_only"}) {
    options.later(name, {"false"});
  }
  options.later("backend", {"gloo"});
  options.later("device", {"cpu", "auto"});
  options.later("input_activate", {"none"});
  options.later("class_loss_func", {"cross_entropy"});
  options.later("lp_loss_func", {"cross_entropy"});
  options.later("model_select_etype", {"all"});
  options.later("save_embed_format", {"pytorch"});
  options.later("task_tracker", {"sagemaker_task_tracker"});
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

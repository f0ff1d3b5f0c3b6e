# WN18RR, built with --add-reverse-edges. Each entity's name and gloss went through bert_hf and
# all-MiniLM-L6-v2, into the feature `text`.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 1
    hidden_size: 128
    node_feat_name: text
    use_node_embeddings: true
    use_residual: true
  training:
    fanout: "4"
    eval_fanout: "10"
    global_batch_size: 2048
    num_epochs: 6
    lr: 0.005
    sparse_optimizer_lr: 0.01
  link_prediction:
    lp_decoder_type: distmult
    lp_loss_func: contrastive
    lp_embed_normalizer: l2_norm
    contrastive_loss_temperature: 0.05
    train_negative_sampler: joint
    num_negative_edges: 256
    replace_both_ends: true
    eval_negative_sampler: filtered
    eval_metric: [mrr, hit_at_10]

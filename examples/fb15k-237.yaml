# FB15k-237, built with --add-reverse-edges. Edges are ranked as in knowledge-graph papers.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 1
    hidden_size: 128
    num_bases: 8
    use_residual: true
    input_activate: relu
    dropout: 0.2
  training:
    fanout: "4"
    eval_fanout: "4"
    global_batch_size: 8192
    num_epochs: 5
    lr: 0.005
    sparse_optimizer_lr: 0.05
  link_prediction:
    lp_decoder_type: distmult
    lp_loss_func: contrastive
    lp_embed_normalizer: none
    train_negative_sampler: uniform
    num_negative_edges: 256
    replace_both_ends: true
    eval_negative_sampler: filtered
    eval_metric: [mrr, hit_at_1, hit_at_10]

# Which movies will a user rate? For MovieLens ml-latest-small, as a graph with the relation
# user,rates,movie and a feature `genres` on movies, built with --add-reverse-edges.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 1
    hidden_size: 64
    node_feat_name: ["movie:genres"]
    use_node_embeddings: true
  training:
    fanout: "30"
    global_batch_size: 1024
    num_epochs: 12
    lr: 0.005
    sparse_optimizer_lr: 0.05
  link_prediction:
    train_etype: ["user,rates,movie"]
    eval_etype: ["user,rates,movie"]
    lp_decoder_type: dot_product
    train_negative_sampler: uniform
    num_negative_edges: 16
    eval_negative_sampler: uniform
    num_negative_edges_eval: 100
    eval_metric: [mrr, hit_at_10]

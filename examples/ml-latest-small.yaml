# Ratings in MovieLens ml-latest-small, built with --add-reverse-edges.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 1
    hidden_size: 24
    node_feat_name: ["movie:genres"]
    use_node_embeddings: true
  training:
    fanout: "3"
    global_batch_size: 1024
    num_epochs: 10
    lr: 0.015
    sparse_optimizer_lr: 0.015
    wd_l2norm: 0.004
    eval_frequency: 20
    use_mini_batch_infer: false
  edge_regression:
    target_etype: ["user,rates,movie"]
    label_field: rating
    remove_target_edge_type: false

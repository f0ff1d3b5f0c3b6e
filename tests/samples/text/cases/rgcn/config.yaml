gsf:
  model:
    batch_size: 8
    fanout: '-1'
    hidden_size: 4
    lm_train_nodes: -1
    lr: 0.01
    model_encoder_type: rgcn
    node_feat_name:
    - paper:f
    num_layers: 1
    use_node_embeddings: true
  node_classification:
    label_field: kind
    num_classes: 3
    target_ntype: paper
lm_model:
  node_lm_models:
  - gradient_checkpoint: true
    lm_type: bert
    model_name: bert
    node_types:
    - paper
    - author

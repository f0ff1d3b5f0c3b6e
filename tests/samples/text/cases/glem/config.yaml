gsf:
  model:
    batch_size: 8
    fanout: '-1'
    hidden_size: 4
    lm_train_nodes: -1
    lr: 0.01
    model_encoder_type: rgcn
    num_layers: 1
    training_method:
      kwargs:
        pl_weight: 0.3
      name: glem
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

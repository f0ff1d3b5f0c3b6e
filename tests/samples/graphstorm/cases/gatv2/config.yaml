gsf:
  model:
    batch_size: 8
    fanout: -1,-1
    hidden_size: 4
    lr: 0.01
    model_encoder_type: gatv2
    node_feat_name: [f]
    num_heads: 2
    num_layers: 2
  node_classification: {label_field: kind, num_classes: 3}

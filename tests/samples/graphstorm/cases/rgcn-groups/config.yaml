gsf:
  model:
    batch_size: 8
    fanout: -1,-1
    hidden_size: 4
    lr: 0.01
    model_encoder_type: rgcn
    node_feat_name: ['user:f', 'user:g']
    num_heads: 2
    num_layers: 2
    use_node_embeddings: true
  node_classification: {label_field: kind, num_classes: 3, target_ntype: user}

gsf:
  model:
    batch_size: 8
    edge_feat_name: ['_N,_E,_N:f']
    fanout: -1,-1
    gnn_norm: layer
    hidden_size: 4
    lr: 0.01
    model_encoder_type: sage
    node_feat_name: [f]
    num_heads: 2
    num_layers: 2
  node_classification: {label_field: kind, num_classes: 3}

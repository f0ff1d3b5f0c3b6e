gsf:
  edge_regression:
    decoder_edge_feat: ['user,buys,item:f']
    decoder_norm: layer
    decoder_type: MLPEFeatEdgeDecoder
    exclude_training_targets: false
    label_field: size
    num_ffn_layers_in_decoder: 1
    remove_target_edge_type: false
    target_etype: ['user,buys,item']
  model:
    batch_size: 8
    fanout: -1,-1
    hidden_size: 4
    lr: 0.01
    model_encoder_type: rgcn
    node_feat_name: ['user:f,g']
    num_heads: 2
    num_layers: 2

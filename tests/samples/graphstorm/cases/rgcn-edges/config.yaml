gsf:
  model:
    batch_size: 8
    edge_feat_name: ['user,buys,item:f']
    fanout: -1,-1
    hidden_size: 4
    input_activate: relu
    lr: 0.01
    model_encoder_type: rgcn
    node_feat_name: ['user:f,g']
    num_ffn_layers_in_gnn: 1
    num_ffn_layers_in_input: 1
    num_heads: 2
    num_layers: 2
  node_classification: {label_field: kind, num_classes: 3, target_ntype: user}

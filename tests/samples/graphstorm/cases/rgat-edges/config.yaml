gsf:
  model:
    batch_size: 8
    edge_feat_mp_op: sub
    edge_feat_name: ['user,buys,item:f']
    fanout: -1,-1
    hidden_size: 4
    lr: 0.01
    model_encoder_type: rgat
    node_feat_name: ['user:f,g']
    num_heads: 2
    num_layers: 2
  node_classification: {label_field: kind, num_classes: 3, target_ntype: user}

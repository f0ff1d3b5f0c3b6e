gsf:
  model:
    batch_size: 8
    fanout: -1,-1
    hidden_size: 4
    lr: 0.01
    model_encoder_type: rgcn
    node_feat_name: ['user:f,g']
    num_heads: 2
    num_layers: 2
  node_classification:
    multilabel: {item: true, user: false}
    num_classes: {item: 4, user: 3}
    target_ntype: [user, item]

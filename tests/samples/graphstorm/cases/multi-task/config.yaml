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
  multi_task_learning:
  - node_classification: {label_field: kind, num_classes: 3, target_ntype: user}
  - edge_regression:
      decoder_type: MLPDecoder
      exclude_training_targets: false
      label_field: size
      remove_target_edge_type: false
      target_etype: ['user,buys,item']
  - reconstruct_node_feat: {reconstruct_nfeat_name: f, target_ntype: user}
  - reconstruct_edge_feat:
      exclude_training_targets: false
      reconstruct_efeat_name: f
      remove_target_edge_type: false
      target_etype: ['user,buys,item']

gsf:
  model:
    batch_size: 8
    fanout: -1,-1
    hidden_size: 4
    lr: 0.01
    model_encoder_type: mlp
    node_feat_name: ['user:f,g']
    num_heads: 2
    num_layers: 2
  node_classification: {class_loss_func: focal, num_classes: 2, target_ntype: user}

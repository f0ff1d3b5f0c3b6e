# Cora, whose table already has each edge both ways.
version: 1.0
gsf:
  model:
    model_encoder_type: sage
    sage_aggregator: mean
    num_layers: 2
    hidden_size: 64
    node_feat_name: feat
    dropout: 0.5
  training:
    fanout: "-1,-1"
    global_batch_size: 140
    num_epochs: 60
    lr: 0.005
    wd_l2norm: 0.005
  node_classification:
    label_field: label
    num_classes: 7

# Cora, whose table already has each edge both ways.
version: 1.0
gsf:
  model:
    model_encoder_type: gat
    num_heads: 8
    num_layers: 2
    hidden_size: 64
    node_feat_name: feat
    dropout: 0.6
  training:
    fanout: "-1,-1"
    global_batch_size: 140
    num_epochs: 60
    lr: 0.01
    wd_l2norm: 0.03
  node_classification:
    label_field: label
    num_classes: 7

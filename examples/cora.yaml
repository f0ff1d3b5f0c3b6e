# Cora, whose table already has each edge both ways. The small fanout acts as dropout on the edges.
version: 1.0
gsf:
  model:
    model_encoder_type: gat
    num_heads: 8
    num_layers: 2
    hidden_size: 64
    node_feat_name: feat
    dropout: 0.4
  training:
    fanout: "1,2"
    global_batch_size: 140
    num_epochs: 100
    lr: 0.01
    wd_l2norm: 0.03
  node_classification:
    label_field: label
    num_classes: 7

# ACM, built with --add-reverse-edges.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 64
    node_feat_name: ["paper:feat", "author:feat"]
    dropout: 0.5
  training:
    fanout: "20,20"
    global_batch_size: 60
    num_epochs: 40
    lr: 0.005
    wd_l2norm: 0.01
  node_classification:
    target_ntype: paper
    label_field: label
    num_classes: 3

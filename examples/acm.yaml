# ACM, built with --add-reverse-edges.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 64
    node_feat_name: ["paper:feat", "author:feat"]
    construct_feat_ntype: [subject]
    construct_feat_fanout: 20
    dropout: 0.5
  training:
    fanout: "10,10"
    global_batch_size: 60
    num_epochs: 30
    lr: 0.005
    wd_l2norm: 0.001
  node_classification:
    target_ntype: paper
    label_field: label
    num_classes: 3

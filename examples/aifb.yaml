# AIFB, built with --add-reverse-edges. It has no validation split, so the last model counts.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 32
    input_activate: relu
    dropout: 0.2
  training:
    fanout: "-1,-1"
    global_batch_size: 140
    num_epochs: 130
    lr: 0.01
    sparse_optimizer_lr: 0.05
    wd_l2norm: 0.01
  node_classification:
    label_field: label
    num_classes: 4

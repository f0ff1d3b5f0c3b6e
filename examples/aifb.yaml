# AIFB, built with --add-reverse-edges. It has no validation split, so the last model counts.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 64
    input_activate: relu
    dropout: 0.5
  training:
    fanout: "-1,-1"
    global_batch_size: 140
    num_epochs: 60
    lr: 0.003
    sparse_optimizer_lr: 0.1
  node_classification:
    label_field: label
    num_classes: 4

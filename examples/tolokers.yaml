# Tolokers, built with --add-reverse-edges.
version: 1.0
gsf:
  model:
    model_encoder_type: gat
    num_layers: 2
    hidden_size: 64
    node_feat_name: ["_N:rates,education,english_profile,english_tested"]
    use_residual: true
    input_activate: relu
    num_ffn_layers_in_input: 1
  training:
    fanout: "20,40"
    global_batch_size: 512
    num_epochs: 32
    lr: 0.005
    use_mini_batch_infer: false
  node_classification:
    label_field: banned
    num_classes: 2
    eval_metric: roc_auc

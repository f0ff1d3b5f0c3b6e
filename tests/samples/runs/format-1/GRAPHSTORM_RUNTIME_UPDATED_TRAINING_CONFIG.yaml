version: 1.0
gsf:
  runtime:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 4
    node_feat_name:
      - person:age,tags
    dropout: 0.25
    fanout:
      - 2,2
    global_batch_size: 3
    num_epochs: 2
    lr: 0.01
    task: node_classification
    target_ntype:
      - person
    label_field: group
    num_classes: 3
    part_config: graph/g.json
    input_activate: relu
    save_model_path: format-1
    topk_model_to_save: 2

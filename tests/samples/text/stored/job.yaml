gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 4
    node_feat_name:
    - paper:f,tokenize_hf,bert_hf
    - author:tokenize_hf,words
    fanout: 3,3
    batch_size: 8
    lr: 0.01
    lm_train_nodes: -1
    lm_tune_lr: 0.001
    category_embed_size: 2
    freeze_lm_encoder_epochs: 1
  node_classification:
    target_ntype: paper
    label_field: kind
    num_classes: 3

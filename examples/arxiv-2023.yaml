# The titles of arxiv-2023, made with tokenize_hf and all-MiniLM-L6-v2, and built with
# --add-reverse-edges. First train the config that `squall init` writes, in which the language model
# is frozen. Then tune both from that checkpoint, with this config and --restore-model-path.
version: 1.0
gsf:
  model:
    model_encoder_type: rgcn
    num_layers: 2
    hidden_size: 64
    node_feat_name: title
    dropout: 0.2
  training:
    fanout: "2,2"
    eval_fanout: "20,20"
    global_batch_size: 64
    max_steps: 200
    eval_frequency: 100
    lr: 0.0003
    lm_train_nodes: -1
    lm_tune_lr: 3.0e-5
  node_classification:
    label_field: label
    num_classes: 39

gsf:
  link_prediction:
    eval_etype: ['user,buys,item']
    gamma: 3
    lp_decoder_type: dot_product
    train_etype: ['user,buys,item', 'user,knows,user']
  model: {batch_size: 8, fanout: '-1,-1', hidden_size: 4, lr: 0.01, model_encoder_type: learnable_embed,
    num_heads: 2, num_layers: 2}

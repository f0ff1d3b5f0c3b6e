"""Saves an untrained link predictor, for GraphStorm to infer with."""

import graphstorm as gs

arguments, _ = gs.config.get_argument_parser().parse_known_args()
config = gs.config.GSConfig(arguments)
gs.initialize(ip_config=config.ip_config, backend=config.backend, local_rank=config.local_rank)
data = gs.dataloading.GSgnnData(config.part_config, node_feat_field=config.node_feat_name)
gs.create_builtin_lp_gnn_model(data.g, config, train_task=True).save_model(config.save_model_path)

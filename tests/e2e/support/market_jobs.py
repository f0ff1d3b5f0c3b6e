"""Jobs on the market that together use every task and every model.

Each is a task of market.py and its further options. The key `plain` is not an option: it asks for
the market's graph of users alone.
"""

from market import BUYS, KNOWS

DEEP = {
    "input_activate": "relu",
    "num_ffn_layers_in_input": 1,
    "num_ffn_layers_in_gnn": 1,
    "gnn_norm": "layer",
    "use_residual": True,
}
PLAIN = {"node_feat_name": "feat", "plain": True}
EDGE_FEATURES = {"edge_feat_name": [f"{BUYS}:feat", f"{KNOWS}:weight"]}
HARD = {"train_etypes_negative_dstnode": "not", "num_train_hard_negatives": 2}
JOBS = {
    "rgcn": (
        "nodes",
        DEEP
        | EDGE_FEATURES
        | {"imbalance_class_weights": "1,2,3", "max_grad_norm": 0.5, "alpha_l2norm": 1e-3},
    ),
    "rgat": (
        "tags",
        EDGE_FEATURES
        | {"model_encoder_type": "rgat", "node_feat_name": ["user:feat", "user:coarse"]},
    ),
    "hgt": (
        "values",
        EDGE_FEATURES
        | {"model_encoder_type": "hgt", "construct_feat_ntype": "item", "construct_feat_fanout": 2},
    ),
    "sage": (
        "binary",
        PLAIN
        | DEEP
        | {"model_encoder_type": "sage", "class_loss_func": "focal", "eval_metric": "roc_auc"},
    ),
    "sage-mean": ("nodes", PLAIN | {"model_encoder_type": "sage", "sage_aggregator": "mean"}),
    "gat": ("nodes", PLAIN | {"model_encoder_type": "gat", "edge_feat_name": "feat"}),
    "gatv2": ("nodes", PLAIN | {"model_encoder_type": "gatv2", "use_node_embeddings": True}),
    "two-types": ("types", {"model_encoder_type": "mlp", "dropout": 0}),
    "bilinear": ("edges", {}),
    "edge-features": (
        "ratings",
        {
            "decoder_type": "MLPEFeatEdgeDecoder",
            "decoder_edge_feat": "feat",
            "decoder_norm": "layer",
            "remove_target_edge_type": True,
        },
    ),
    "rotate": (
        "links",
        HARD
        | {
            "lp_decoder_type": "rotate",
            "gamma": 4,
            "adversarial_temperature": 1,
            "eval_negative_sampler": "filtered",
            "replace_both_ends": True,
        },
    ),
    "contrastive": (
        "links",
        {
            "lp_loss_func": "contrastive",
            "train_negative_sampler": "inbatch_joint",
            "eval_etypes_negative_dstnode": "not",
            "lp_decoder_type": "dot_product",
        },
    ),
    "transe": (
        "links",
        {
            "model_encoder_type": "learnable_embed",
            "lp_decoder_type": "transe_l2",
            "dropout": 0,
            "lp_loss_func": "bpr",
            "lr": 0.1,
            "train_negative_sampler": "all_etype_joint",
            "lp_edge_weight_for_loss": "weight",
            "fixed_test_size": 50,
        },
    ),
    "lightgcn": (
        "links",
        {
            "model_encoder_type": "lightgcn",
            "dropout": 0,
            "lp_decoder_type": "dot_product",
            "lp_loss_func": "contrastive",
            "contrastive_loss_temperature": 0.2,
            "lr": 0.1,
            "eval_metric": ["recall_at_5", "ndcg_at_10", "map_at_10", "mrr"],
        },
    ),
    "several": ("several", {}),
}


def result_paths(task, folder):
    """Links have no predictions to write."""
    paths = {"save_embed_path": folder / "emb"}
    return paths if task == "links" else paths | {"save_prediction_path": folder / "pred"}

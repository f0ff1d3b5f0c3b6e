"""A small graph with something to learn: users buy items of their own kind, mostly."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

USERS, ITEMS, KINDS = 300, 120, 3
MODEL = {
    "model_encoder_type": "rgcn",
    "num_layers": 2,
    "hidden_size": 20,
    "node_feat_name": ["user:feat"],
    "fanout": "4,3",
    "dropout": 0.3,
    "lr": 0.01,
    "global_batch_size": 32,
    "num_epochs": 4,
}
TASKS = {
    "node_classification": {"target_ntype": "user", "label_field": "kind", "num_classes": KINDS},
    "link_prediction": {
        "train_etype": ["user,buys,item"],
        "eval_etype": ["user,buys,item"],
        "global_batch_size": 200,
        "num_negative_edges": 5,
        "num_negative_edges_eval": 20,
        "eval_batch_size": 64,
        "eval_metric": ["mrr", "hit_at_5"],
    },
}


def write_shop(folder):
    """Writes the tables, graph.json and a config named after each task."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(KINDS, size=USERS)
    users = np.array([f'ü "{i}", x' for i in range(USERS)])
    items = 9_000_000_000_000_000_000 + 7 * np.arange(ITEMS)
    buyers = rng.integers(USERS, size=2400)
    bought = rng.integers(ITEMS // KINDS, size=2400) * KINDS + kinds[buyers]
    bought[:240] = rng.integers(ITEMS, size=240)
    features = rng.normal(size=(USERS, 5)) + 0.5 * np.eye(5)[kinds]

    def table(name, **columns):
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
        return {"format": {"name": "parquet"}, "files": [f"{name}.parquet"]}

    def edges(name, dest_type, sources, dests):
        ends = {"relation": ["user", name, dest_type], "source_id_col": "a", "dest_id_col": "b"}
        return ends | table(name, a=sources, b=dests)

    label = {"task_type": "classification", "label_col": "kind", "split_pct": [0.6, 0.2, 0.2]}
    spec = {
        "nodes": [
            {"node_type": "user", "node_id_col": "id", "features": [{"feature_col": "feat"}]}
            | table("user", id=users, feat=features.tolist(), kind=kinds)
            | {"labels": [label]},
            {"node_type": "item", "node_id_col": "id"} | table("item", id=items),
        ],
        "edges": [
            edges("buys", "item", users[buyers], items[bought])
            | {"labels": [{"task_type": "link_prediction"}]},
            edges("knows", "user", rng.choice(users, 400), rng.choice(users, 400)),
            edges("returns", "item", users[:0], items[:0]),
        ],
    }
    (folder / "graph.json").write_text(json.dumps(spec))
    for task, keys in TASKS.items():
        config = {"version": 1.0, "gsf": {"model": MODEL, task: keys}}
        (folder / f"{task}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

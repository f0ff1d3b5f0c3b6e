"""One shop's tables on a first day and on later ones."""

import copy
import json

import numpy as np
import pandas as pd
import yaml
from program import attempt

USERS, ITEMS = 90, 60
BUYS, LIKES = "user,buys,item", "user,likes,item"
MASKS = ["train_mask", "val_mask", "test_mask"]
FEATURES = [
    {"feature_col": "age", "impute": "mean", "transform": {"name": "max_min_norm", "min_val": 0}},
    {"feature_col": "spent", "transform": {"name": "rank_gauss"}},
    {"feature_col": ["spent", "visits"], "feature_name": "both", "transform": {"name": "standard"}},
    {"feature_col": "visits", "impute": "median"},
    {"feature_col": "city", "impute": "most_frequent", "transform": {"name": "to_categorical"}},
    {"feature_col": "city", "feature_name": "place", "transform": {"name": "category_embedding"}},
    {
        "feature_col": "spent",
        "feature_name": "band",
        "transform": {"name": "Bucket_Numerical", "range": [9, 0], "bucket_cnt": "3"},
    },
    {"feature_col": "city", "feature_name": "words", "transform": {"name": "text_hash", "dim": 4}},
]
NAMES = [feature.get("feature_name", feature["feature_col"]) for feature in FEATURES]
JOB = {
    "model_encoder_type": "rgcn",
    "num_layers": 1,
    "hidden_size": 8,
    "fanout": "-1",
    "eval_fanout": "-1",
    "lr": 0.05,
    "num_epochs": 2,
    "global_batch_size": 32,
    "num_omp_threads": 1,
    "node_feat_name": ["user:" + ",".join(NAMES)],
    "use_node_embeddings": True,
}
TASK = {"target_ntype": "user", "label_field": "kind", "num_classes": 3}


def users(numbers):
    """A user is the same on every day. Ids are text."""
    n = np.array(numbers, int)
    columns = {
        "id": [f"u{one}" for one in n],
        "age": np.where(n % 7 == 3, np.nan, 18.0 + n),
        "spent": (n * 37 % 101) / 10,
        "visits": n % 11 + 1.0,
        "city": np.array(["Oslo", "Lima", "Oslo", "Rome", ""])[n % 5],
        "kind": np.array(["casual", "keen", "rare"])[n % 3],
    }
    return pd.DataFrame(columns | {name: n % 4 == i for i, name in enumerate(MASKS)})


def pairs(seed, count):
    rng = np.random.default_rng(seed)
    who, what = rng.integers(USERS, size=count), rng.integers(ITEMS, size=count)
    return pd.DataFrame({"who": [f"u{one}" for one in who], "what": what * 7})


class Day:
    """Change its `tables` and its `description`, and then construct it."""

    def __init__(self, folder):
        self.folder, self.graph = folder, folder / "graph" / "g.json"
        self.tables = {
            "user": users(range(USERS)),
            "item": pd.DataFrame({"id": np.arange(ITEMS) * 7}),
            "buys": pairs(0, 200),
            "likes": pairs(1, 100),
        }
        self.features = dict(zip(NAMES, copy.deepcopy(FEATURES), strict=True))
        self.label = {"label_col": "kind", "task_type": "classification"}
        self.user = {"features": [*self.features.values()], "labels": [self.label], "masks": MASKS}
        ends = {"source_id_col": "who", "dest_id_col": "what"}
        self.description = {
            "nodes": [
                self.user,
                {"node_type": "item", "node_id_col": "id"},
            ],
            "edges": [ends | {"relation": name.split(",")} for name in (BUYS, LIKES)],
        }
        self.user |= {"node_type": "user", "node_id_col": "id"}

    def write(self, form="parquet"):
        self.folder.mkdir(exist_ok=True)
        for entry in self.description["nodes"] + self.description["edges"]:
            name = entry.get("node_type") or entry["relation"][1]
            file = self.folder / f"{name}.{form}"
            getattr(self.tables[name], f"to_{form}")(file, index=False)
            entry |= {"format": {"name": form}, "files": [str(file)]}
        (self.folder / "graph.json").write_text(json.dumps(self.description))
        (self.folder / "job.yaml").write_text(
            yaml.safe_dump({"gsf": {"model": JOB, "node_classification": TASK}})
        )
        return self.folder / "graph.json"

    def attempt(self, form="parquet", **options):
        paths = {"conf_file": self.write(form), "output_dir": self.graph.parent}
        return attempt("construct", graph_name="g", **paths, **options)

    def construct(self, form="parquet", **options):
        """Returns what a job needs."""
        self.result = self.attempt(form, **options)
        assert self.result.returncode == 0, self.result.stderr
        return {"part_config": self.graph, "cf": self.folder / "job.yaml"}

    def change_nodes(self):
        """Drops the oldest users and some items, adds others, and shuffles every table. Returns the
        users whose neighbours are as they were."""
        tables, gone_items = self.tables, [0, 7, 14]
        tables["user"] = users([*range(USERS - 10), *range(200, 206)])
        tables["item"] = pd.DataFrame({"id": [*range(21, 7 * ITEMS, 7), *range(1, 6)]})
        touched = {"u1"}
        for name in ("buys", "likes"):
            edges = tables[name]
            touched |= set(edges.who[edges.what.isin(gone_items)])
            kept = edges[edges.who.isin(tables["user"].id) & ~edges.what.isin(gone_items)]
            added = pd.DataFrame({"who": ["u1", "u200", "u201"], "what": [1, 2, 21]})
            tables[name] = pd.concat([kept, added])
        self.tables = {name: one.sample(frac=1, random_state=0) for name, one in tables.items()}
        return {f"u{n}" for n in range(USERS - 10)} - touched

"""A small graph with labels of every kind on its nodes and edges, and jobs on it."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from library import TOPICS, text_feature
from program import construct

USERS, ITEMS, EDGES = 150, 40, 700
BUYS, KNOWS = "user,buys,item", "user,knows,user"
MODEL = {
    "model_encoder_type": "rgcn",
    "num_layers": 2,
    "hidden_size": 8,
    "num_heads": 2,
    "node_feat_name": ["user:feat"],
    "fanout": "3,3",
    "lr": 0.02,
    "global_batch_size": 32,
    "num_epochs": 2,
}
ON_BUYS = {"target_etype": [BUYS], "remove_target_edge_type": False, "global_batch_size": 128}
TASKS = {
    "nodes": {
        "node_classification": {"target_ntype": "user", "label_field": "kind", "num_classes": 3}
    },
    "binary": {
        "node_classification": {"target_ntype": "user", "label_field": "flag", "num_classes": 2}
    },
    "tags": {
        "node_classification": {
            "target_ntype": "user",
            "label_field": "tags",
            "num_classes": 3,
            "multilabel": True,
        }
    },
    "values": {"node_regression": {"target_ntype": "user", "label_field": "size"}},
    "types": {
        "node_classification": {
            "target_ntype": ["user", "item"],
            "label_field": "kind",
            "num_classes": {"user": 3, "item": 4},
        }
    },
    "edges": {"edge_classification": ON_BUYS | {"label_field": "kind", "num_classes": 3}},
    "ratings": {"edge_regression": ON_BUYS | {"label_field": "size"}},
    "links": {
        "link_prediction": {
            "train_etype": [BUYS, KNOWS],
            "num_negative_edges": 3,
            "num_negative_edges_eval": 10,
            "global_batch_size": 200,
        }
    },
}
TASKS["several"] = {
    "multi_task_learning": [
        TASKS["nodes"],
        TASKS["ratings"],
        {"link_prediction": TASKS["links"]["link_prediction"] | {"task_weight": 0.5}},
        {"reconstruct_node_feat": {"target_ntype": "user", "reconstruct_nfeat_name": "feat"}},
        {"reconstruct_edge_feat": ON_BUYS | {"reconstruct_efeat_name": "feat"}},
    ]
}


class Market:
    """`graph` has one partition, `divided` three, and `plain` only users."""

    def __init__(self, folder, *, with_text=False):
        self._with_text = with_text
        self.folder, self.tables, self._rng = folder, {}, np.random.default_rng(0)
        rng = self._rng
        kinds = {"user": rng.integers(3, size=USERS), "item": np.arange(ITEMS) % 3}
        ids = {"user": np.char.add("u", np.arange(USERS).astype(str)), "item": np.arange(ITEMS) * 7}
        nodes = [
            {"node_type": name, "node_id_col": "id"} | self._table(name, kinds[name], id=ids[name])
            for name in ids
        ]
        edges = []
        for relation in (BUYS, KNOWS):
            dest = relation.split(",")[2]
            count = len(ids[dest])
            alike = (kinds["user"][:, None] == kinds[dest]).ravel() + 0.1
            sources, dests = np.divmod(
                rng.choice(len(alike), EDGES, replace=False, p=alike / alike.sum()), count
            )
            ends = {
                "a": ids["user"][sources],
                "b": ids[dest][dests],
                "not": rng.choice(ids[dest], (EDGES, 3)).tolist(),
            }
            entry = {"relation": relation.split(","), "source_id_col": "a", "dest_id_col": "b"}
            edges.append(entry | self._table(relation, kinds["user"][sources], **ends))
            edges[-1]["features"].append(
                {"feature_col": "not", "transform": {"name": "edge_dst_hard_negative"}}
            )
        self.graph = self._construct("one", nodes, edges, 1)
        self.divided = self._construct("three", nodes, edges, 3)
        self.plain = self._construct("plain", nodes[:1], edges[1:], 3)
        for name, task in TASKS.items():
            (folder / f"{name}.yaml").write_text(
                yaml.safe_dump({"gsf": {"model": MODEL} | task}, sort_keys=False)
            )

    def job(self, task, **options):
        return {"cf": self.folder / f"{task}.yaml", "part_config": self.graph} | options

    def _construct(self, name, nodes, edges, parts):
        (self.folder / "graph.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
        return construct(
            self.folder / "graph.json", self.folder / name, num_parts=parts, add_reverse_edges=True
        )

    def _table(self, name, kinds, **ids):
        rng, count = self._rng, len(kinds)
        hot, split = np.eye(3)[kinds], rng.choice(3, count, p=[0.5, 0.2, 0.3])
        columns = {
            "feat": hot + 0.6 * rng.normal(size=hot.shape),
            "coarse": np.round(hot + 0.4 * rng.normal(size=hot.shape)),
            "weight": rng.uniform(0, 2, count),
            "kind": kinds,
            "price": 1e5 * kinds,
            "flag": (kinds == 0).astype(int),
            "size": kinds + 0.1 * rng.normal(size=count),
            "tags": (hot + rng.random(hot.shape) > 0.8).astype(int),
        }
        masks = {
            mask: (split == i).astype(int)
            for i, mask in enumerate(["train_mask", "val_mask", "test_mask"])
        }
        features = [{"feature_col": key} for key in ("feat", "coarse", "weight", "price")]
        if self._with_text and "id" in ids:
            columns["title"] = [" ".join(rng.choice(TOPICS[kind], 2)) for kind in kinds]
            categories = {"feature_name": "phrase", "transform": {"name": "category_embedding"}}
            features += [text_feature("title"), {"feature_col": "title"} | categories]
        self.tables[name] = columns | masks | ids
        pq.write_table(
            pa.table({key: np.asarray(rows).tolist() for key, rows in self.tables[name].items()}),
            self.folder / f"{name}.parquet",
        )
        labels = [
            {
                "label_col": key,
                "task_type": "regression" if key == "size" else "classification",
                "split_pct": [0, 0, 0],
            }
            for key in ("kind", "flag", "tags", "size")
        ]
        return {
            "format": {"name": "parquet"},
            "files": f"{name}.parquet",
            "features": features,
            "labels": labels,
            "masks": [*masks],
        }

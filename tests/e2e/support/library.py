"""A small graph with text and categories, a tiny language model for it, and jobs on them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from program import ROOT, construct

SAMPLES = ROOT / "tests" / "samples" / "text"
BERT = SAMPLES / "bert"
TOPICS = [
    ["star", "orbit", "comet", "moon", "planet", "galaxy"],
    ["cell", "gene", "virus", "enzyme", "tissue", "protein"],
    ["proof", "lemma", "prime", "field", "ring", "group"],
]
PAPERS, AUTHORS, EDGES = 120, 30, 300
CITES, WRITES = "paper,cites,paper", "author,writes,paper"

MODEL = {
    "model_encoder_type": "rgcn",
    "num_layers": 2,
    "hidden_size": 8,
    "num_heads": 2,
    "fanout": "2,2",
    "lr": 0.02,
    "global_batch_size": 24,
    "num_epochs": 2,
    "num_omp_threads": 1,
}
ON_CITES = {"target_etype": [CITES], "remove_target_edge_type": False, "global_batch_size": 64}
TASKS = {
    "nodes": {
        "node_classification": {"target_ntype": "paper", "label_field": "kind", "num_classes": 3}
    },
    "values": {"node_regression": {"target_ntype": "paper", "label_field": "size"}},
    "edges": {"edge_classification": ON_CITES | {"label_field": "kind", "num_classes": 3}},
    "links": {
        "link_prediction": {
            "train_etype": [CITES],
            "eval_etype": [CITES],
            "num_negative_edges": 3,
            "num_negative_edges_eval": 10,
            "global_batch_size": 64,
        }
    },
}
TASKS["several"] = {"multi_task_learning": [TASKS[name] for name in ("nodes", "edges", "links")]}
TUNED = {
    "node_feat_name": ["paper:feat,title,tags", "author:bio"],
    "lm_train_nodes": -1,
    "lm_tune_lr": 0.002,
}


def text_feature(column, transform="tokenize_hf", model=BERT, name=None, **keys):
    keys |= {"name": transform, "bert_model": str(model)}
    return {"feature_col": column, "feature_name": name or column, "transform": keys}


class Library:
    """`graph` has one partition and `divided` three. A paper's words tell its kind."""

    def __init__(self, folder, model=BERT):
        self.folder, self.model, self.tables = folder, model, {}
        self._rng = np.random.default_rng(0)
        rng = self._rng
        kinds = rng.integers(3, size=PAPERS)
        tags = [[f"t{3 * i + kind}" for i in rng.choice(9, rng.integers(3))] for kind in kinds]
        papers = self._table(
            "paper", kinds, id=np.arange(PAPERS), tags=tags, abstract=self._texts(kinds, 20)
        )
        papers["features"] = [
            *({"feature_col": name} for name in ("feat", "year")),
            *(text_feature(name, model=model) for name in ("title", "abstract")),
            {"feature_col": "tags", "transform": {"name": "category_embedding"}},
        ]
        authors = self._table("author", np.arange(AUTHORS) % 3, id=np.arange(AUTHORS))
        authors["features"] = [text_feature("title", model=model, name="bio")]
        nodes = [
            {"node_type": name, "node_id_col": "id"} | table
            for name, table in (("paper", papers), ("author", authors))
        ]
        edges = []
        for relation, count in ((CITES, PAPERS), (WRITES, AUTHORS)):
            sources, dests = np.divmod(rng.choice(count * PAPERS, EDGES, replace=False), PAPERS)
            ends = {"relation": relation.split(","), "source_id_col": "a", "dest_id_col": "b"}
            edges.append(ends | self._table(relation, kinds[dests], a=sources, b=dests))
        self.description = folder / "graph.json"
        self.description.write_text(json.dumps({"nodes": nodes, "edges": edges}))
        self.graph, self.divided = (
            construct(
                self.description, folder / str(parts), num_parts=parts, add_reverse_edges=True
            )
            for parts in (1, 3)
        )
        for name, task in TASKS.items():
            (folder / f"{name}.yaml").write_text(
                yaml.safe_dump({"gsf": {"model": MODEL} | task}, sort_keys=False)
            )

    def job(self, task="nodes", **options):
        return {"cf": self.folder / f"{task}.yaml", "part_config": self.graph} | options

    def _texts(self, kinds, most):
        words = [[*topic, "the", "of", "Stars", "zebra"] for topic in TOPICS]
        return [" ".join(self._rng.choice(words[k], self._rng.integers(most))) for k in kinds]

    def _table(self, name, kinds, **columns):
        rng, count = self._rng, len(kinds)
        split = rng.choice(3, count, p=[0.6, 0.2, 0.2])
        masks = {mask: split == i for i, mask in enumerate(["train_mask", "val_mask", "test_mask"])}
        columns |= masks | {"title": self._texts(kinds, 8), "kind": kinds, "size": kinds * 1.0}
        columns |= {"feat": rng.normal(size=(count, 3)).tolist(), "year": rng.random(count)}
        self.tables[name] = columns
        pq.write_table(pa.table(columns), self.folder / f"{name}.parquet")
        labels = [
            {"label_col": column, "task_type": task, "split_pct": [0, 0, 0]}
            for column, task in (("kind", "classification"), ("size", "regression"))
        ]
        files = {"format": {"name": "parquet"}, "files": f"{name}.parquet"}
        return files | {"labels": labels, "masks": [*masks]}

"""Random graphs with random labels, in tables that make it easy to leak them."""

import json

import numpy as np
import pandas as pd
import yaml
from library import TOPICS, text_feature
from program import construct

SHARES = [0.6, 0.1, 0.3]
MASKS = ["train_mask", "val_mask", "test_mask"]
WAYS_OF_SPLITTING = ["drawn", "masks", "lists"]
NODES, EDGES = 400, 700
MODEL = {
    "model_encoder_type": "rgcn",
    "num_layers": 1,
    "hidden_size": 64,
    "fanout": "-1",
    "lr": 0.03,
    "num_epochs": 25,
    "global_batch_size": 4096,
    "num_omp_threads": 1,
    "eval_frequency": 1000,
    "use_node_embeddings": True,
}


class Noise:
    """Nothing in it can be predicted. A model can only do well by having seen the answer."""

    def __init__(self, folder, seed, splitting):
        self.folder, self.splitting = folder, splitting
        self.rng = np.random.default_rng(seed)

    def table(self, name, frame):
        frame.to_parquet(self.folder / f"{name}.parquet", index=False)
        return {"format": {"name": "parquet"}, "files": [f"{name}.parquet"]}

    def draw_splits(self, count):
        return self.rng.choice(3, size=count, p=SHARES)

    def split_table(self, name, frame, ids, label):
        """`frame` has each row's split, which is used unless Squall is to draw them."""
        entry = {"labels": [label]}
        if self.splitting == "drawn":
            label["split_pct"] = SHARES
        elif self.splitting == "masks":
            frame = frame.assign(**{mask: frame.split == i for i, mask in enumerate(MASKS)})
            entry["masks"], label["split_pct"] = MASKS, [0, 0, 0]
        else:
            label["custom_split_filenames"] = {"column": ids} | {
                key: self.table(key, frame[frame.split == i][ids].drop_duplicates())["files"]
                for i, key in enumerate(("train", "valid", "test"))
            }
        return entry | self.table(name, frame)

    def build(self, nodes, edges, **options):
        (self.folder / "graph.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
        return construct(self.folder / "graph.json", self.folder / "graph", num_parts=2, **options)

    def config(self, task, **keys):
        file = self.folder / "job.yaml"
        file.write_text(yaml.safe_dump({"gsf": {"model": MODEL, task: keys}}))
        return file

    def node_graph(self, task, *, with_text=False, **options):
        """Sorted by label, with a feature that ties in most rows."""
        labels = np.sort(self.rng.integers(2, size=4 * NODES))
        frame = pd.DataFrame({"id": self.rng.permutation(len(labels)), "y": labels})
        frame["tied"] = (self.rng.random(len(labels)) < 0.1) * 1.0
        frame["split"] = self.draw_splits(len(labels))
        label = {"task_type": task, "label_col": "y"}
        features = [
            {"feature_col": "tied", "transform": {"name": "rank_gauss"}},
            {"feature_col": "y", "feature_name": "scaled", "transform": {"name": "max_min_norm"}},
        ]
        if with_text:
            frame["words"] = list(map(" ".join, self.rng.choice(TOPICS[0], (len(labels), 5))))
            categories = {"transform": {"name": "category_embedding"}}
            features += [
                text_feature("words"),
                {"feature_col": "words", "feature_name": "phrase"} | categories,
                {"feature_col": "y", "feature_name": "class"} | categories,
                text_feature("y", name="said"),
            ]
        nodes = {"node_type": "n", "node_id_col": "id", "features": features}
        pairs = pd.DataFrame(self.rng.integers(len(labels), size=(EDGES, 2)), columns=["a", "b"])
        edges = {"relation": ["n", "r", "n"], "source_id_col": "a", "dest_id_col": "b"}
        return self.build(
            [nodes | self.split_table("n", frame, ["id"], label)],
            [edges | self.table("r", pairs)],
            **options,
        )

    def edge_graph(self, task, form, **options):
        """Returns the graph and the relation to predict. Its label is also its feature."""
        pairs = np.sort(self.rng.integers(NODES, size=(EDGES, 2)), axis=1)
        frame = pd.DataFrame(pairs, columns=["a", "b"]).drop_duplicates().query("a != b")
        frame = frame.assign(y=self.rng.integers(2, size=len(frame)))
        frame["split"] = self.draw_splits(len(frame))
        turned = frame.rename(columns={"a": "b", "b": "a"}).sample(frac=1, random_state=0)
        if form == "repeated":
            frame = pd.concat([frame, frame.iloc[::-1], frame])
        elif form == "both directions":
            frame = pd.concat([frame, turned.assign(split=self.draw_splits(len(turned)))])
        frame = frame.sort_values("y", kind="stable")

        dest = "n" if form in ("both directions", "own reverse in one type") else "m"
        ends = {"source_id_col": "a", "dest_id_col": "b"}
        ends["features"] = [{"feature_col": "y", "feature_name": "told"}]
        label = {"task_type": task} | ({} if task == "link_prediction" else {"label_col": "y"})
        edges = [
            ends | {"relation": ["n", "r", dest]} | self.split_table("r", frame, ["a", "b"], label)
        ]
        if form.startswith("own reverse"):
            edges.append(ends | {"relation": [dest, "back", "n"]} | self.table("back", turned))
        elif form == "copied":
            edges.append(ends | {"relation": ["n", "copy", dest]} | self.table("copy", frame))
        nodes = [
            {"node_type": name, "node_id_col": "id", "features": [{"feature_col": "one"}]}
            | self.table(name, pd.DataFrame({"id": range(NODES), "one": 1.0}))
            for name in sorted({"n", dest})
        ]
        self.relations = [",".join(one["relation"]) for one in edges]
        return self.build(nodes, edges, **options), self.relations[0]

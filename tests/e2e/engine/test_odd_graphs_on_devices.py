"""Graphs and runs that are legal but unusual, on the simulated device."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from program import SIMULATED, Run, construct, squall

NODES = 2000
MODEL = {
    "model_encoder_type": "rgcn",
    "num_layers": 2,
    "hidden_size": 8,
    "fanout": "5,5",
    "lr": 0.01,
}
MODEL |= {"global_batch_size": 30, "num_epochs": 2, "node_feat_name": ["n:feat", "far:feat"]}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """61 of the `n` are trained on. They have few edges, unlike the last ones, and all hear the
    lone `hub`. Nothing hears `far`, whose features overflow."""
    folder, rng = tmp_path_factory.mktemp("odd"), np.random.default_rng(0)

    def table(name, **columns):
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
        features = [{"feature_col": "feat"}] if "feat" in columns else []
        return {"format": {"name": "parquet"}, "files": f"{name}.parquet", "features": features}

    def nodes(name, count, **columns):
        return {"node_type": name, "node_id_col": "id"} | table(
            name, id=np.arange(count), **columns
        )

    def edges(relation, a, b):
        ends = {"relation": relation.split(","), "source_id_col": "a", "dest_id_col": "b"}
        return ends | table(relation, a=a, b=b)

    ids = np.arange(NODES)
    masks = {"train_mask": ids < 61, "val_mask": ids == 61, "test_mask": ids == 62}
    labelled = nodes(
        "n", NODES, feat=rng.normal(size=NODES), kind=rng.integers(3, size=NODES), **masks
    )
    label = {"task_type": "classification", "label_col": "kind", "split_pct": [0, 0, 0]}
    dests = np.concatenate([ids, np.repeat(ids[-20:], 4)])
    description = {
        "nodes": [
            labelled | {"labels": [label], "masks": [*masks]},
            nodes("hub", 1),
            nodes("far", 2, feat=[[3e38] * 8, [-3e38] * 8]),
        ],
        "edges": [
            edges("n,r,n", rng.integers(NODES, size=len(dests)), dests),
            edges("hub,s,n", 0 * ids, ids),
            edges("n,t,far", [0, 1], [0, 1]),
        ],
    }
    (folder / "graph.json").write_text(json.dumps(description))
    task = {"target_ntype": "n", "label_field": "kind", "num_classes": 3}
    (folder / "job.yaml").write_text(
        yaml.safe_dump({"gsf": {"m": MODEL, "node_classification": task}})
    )
    return {
        "cf": folder / "job.yaml",
        "part_config": construct(folder / "graph.json", folder / "g"),
    }


@pytest.mark.parametrize("kernels", ["fused", "reference"])
def test_a_rank_without_rows_and_an_overflow_that_is_never_read(kernels, job):
    there = Run("train", program=SIMULATED, num_trainers=2, kernels=kernels, **job)
    assert there.losses == pytest.approx(Run("train", **job).losses, rel=1e-4)


def test_a_resume_at_a_short_batch_still_makes_room_for_the_full_ones(job, tmp_path):
    job = job | {
        "program": SIMULATED,
        "hidden_size": 64,
        "save_model_path": tmp_path,
        "resume": True,
    }
    said = [
        re.findall("a step takes .* there", Run("train", max_steps=steps, **job).result.stderr)
        for steps in (2, 3)
    ]
    assert said[0] == said[1] != []


@pytest.mark.parametrize("encoder", ["gat", "sage"])
def test_attention_and_pooling_over_hubs_follow_the_cpu(encoder, tmp_path):
    squall("generate", "papers", tmp_path, scale=0.00002)
    graph = construct(tmp_path / "graph.json", tmp_path / "g", add_reverse_edges=True)
    job = {"cf": tmp_path / "papers_nc.yaml", "part_config": graph, "model_encoder_type": encoder}
    job |= {"hidden_size": 8, "fanout": "2,-1,2", "global_batch_size": 8}
    job |= {"max_steps": 3, "no_validation": True}
    there = Run("train", program=SIMULATED, **job)
    assert there.losses == pytest.approx(Run("train", **job).losses, rel=1e-4)

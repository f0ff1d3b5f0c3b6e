"""Usage: seeds.py FOLDER. Fills a folder for each fuzz target with sound inputs to start from."""

import collections
import io
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

SAMPLES = Path(__file__).resolve().parents[1] / "samples"


def torch_seeds():
    numbers = torch.arange(24.0)
    view = numbers[2:14].reshape(3, 4).T
    state = collections.OrderedDict(weight=torch.nn.Parameter(view), bias=numbers[:0])
    for value in (
        {("a", "b", "c"): numbers.long()},
        [state, 1.5, None],
        {"x": np.eye(3, order="F")},
    ):
        for protocol in (2, 4):
            file = io.BytesIO()
            torch.save(value, file, pickle_protocol=protocol)
            yield file.getvalue()
            yield zipfile.ZipFile(file).read("archive/data.pkl")
    file = io.BytesIO()
    torch.save(state, file, _use_new_zipfile_serialization=False)
    yield file.getvalue()
    yield safetensors.torch.save({"weight": view.contiguous(), "bias": numbers.half()})
    file = io.BytesIO()
    np.save(file, np.eye(3))
    yield file.getvalue()


def request_seeds():
    features = {"feat": [1.5, None], "title": "a text"}
    additions = {
        "nodes": [{"node_type": "user", "id": "new", "features": features}],
        "edges": [{"relation": ["user", "buys", "item"], "src": "new", "dst": 7}],
    }
    ends = {"src_node_id": 1, "dest_node_id": "1"}
    graph = {
        "nodes": [{"node_type": "user", "node_id": 1, "features": features}],
        "edges": [{"edge_type": ["user", "knows", "user"], "features": {}} | ends],
    }
    for request in (
        {"node_type": "user", "ids": ["new", 2], "task": "kind"} | additions,
        {"relation": "user,buys,item", "pairs": [["u1", 7]]} | additions,
        {"ids": [-1], "top_k": 3, "include_seen": True, "exclude_self": False},
        {"version": "gs-realtime-v0.1", "gml_task": "node_regression", "graph": graph}
        | {"targets": [{"node_type": "user", "node_id": 1}]},
    ):
        yield json.dumps(request).encode()


seeds = {
    "manifest": map(Path.read_bytes, SAMPLES.glob("v*/graph/*.json")),
    "dgl": map(Path.read_bytes, SAMPLES.rglob("*.dgl")),
    "torch": torch_seeds(),
    "request": request_seeds(),
}
for name, inputs in seeds.items():
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    for index, data in enumerate(inputs):
        (folder / f"seed-{index}").write_bytes(data)

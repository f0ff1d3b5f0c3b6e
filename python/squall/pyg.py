"""PyG's graphs as descriptions of tables."""

from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from . import _core

LABELS = ("y", "edge_label")


def _column(values: Tensor) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values.numpy())
    rows = values.flatten(1).contiguous()
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.flatten().numpy()), rows.shape[1])


def _entry(store: Any, keys: list[str], ids: dict[str, Any]) -> dict[str, Any]:
    entry: dict[str, Any] = {"table": ids, "features": [], "labels": [], "masks": []}
    for key in keys:
        values = store[key]
        if not isinstance(values, Tensor) or key in ids or key == "edge_index":
            continue
        values = values.detach().cpu().to_dense()
        values = values.float() if values.is_floating_point() else values.long()
        if key in LABELS or key.endswith("_mask"):
            values = values.squeeze(1) if values.ndim == 2 else values
        ids[key] = _column(values)
        if key.endswith("_mask"):
            if values.ndim > 1:
                raise _core.InputError(
                    f"{key} holds {values.shape[1]} splits. Choose one, as with {key}[:, 0]."
                )
            entry["masks"].append(key)
        elif key in LABELS:
            task = "regression" if values.is_floating_point() else "classification"
            entry["labels"].append({"label_col": key, "task_type": task})
            if values.ndim == 1:
                missing = values.isnan() if values.is_floating_point() else values < 0
                ids[key] = pa.array(values.numpy(), mask=missing.numpy())
        else:
            entry["features"].append({"feature_col": key})
    for label in entry["labels"] if entry["masks"] else entry["labels"][1:]:
        label["split_pct"] = [0, 0, 0]
    return entry


def describe(data: Any) -> dict[str, Any]:
    """A `Data` or `HeteroData` as what `construct` takes, for you to add to.

    A node's id is its row. `y` and `edge_label` become labels, with negative classes missing;
    names that end in `_mask` become splits; and other tensors with a row for each item, features.
    """
    if not hasattr(data, "node_stores"):
        raise _core.InputError(
            f"cannot build a graph from a {type(data).__name__}. Give a description of its tables, "
            "or a PyG Data or HeteroData."
        )
    nodes, edges = [], []
    for store in data.node_stores:
        ids = {"node_id": torch.arange(store.num_nodes).numpy()}
        names = {"node_type": store._key or "node", "node_id_col": "node_id"}
        nodes.append(names | _entry(store, store.node_attrs(), ids))
    for store in data.edge_stores:
        sources, dests = store.edge_index.cpu().numpy()
        ends = {"source_id_col": "source", "dest_id_col": "dest"}
        # Labels that go with an edge_label_index are for other edges.
        keys = [
            key
            for key in store.edge_attrs()
            if not (key.startswith("edge_label") and "edge_label_index" in store)
        ]
        entry = _entry(store, keys, {"source": sources, "dest": dests})
        edges.append({"relation": list(store._key or ("node", "edge", "node"))} | ends | entry)
    return {"nodes": nodes, "edges": edges}

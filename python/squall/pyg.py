"""PyG's graphs as descriptions of tables."""

import copy
import re
from collections.abc import Sized
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from . import _core

LABELS = ("y", "edge_label")
# Names that hold what a model is to learn from, and so must not be left out without a word.
NEEDED = re.compile(r"x|y|.*_y|edge_attr|edge_weight|.*label.*|.*_(mask|idx|index)")
# Those of them that cannot be a mere note, as label_names can.
ESSENTIAL = re.compile(r"x|y|edge_attr|edge_weight|edge_label|.*_(mask|idx|index)")
LISTED_SPLIT = re.compile(r"(train|val|test)(?:id)?_(?:idx|index)")
# Whole numbers below this are classes, however few of them occur.
FEW_CLASSES = 256
MOST_CLASSES = 1 << 20
NO_CLASS = -(1 << 31)
# Greater whole numbers, such as timestamps, lose digits as 32-bit floats.
EXACT_IN_FLOAT = 1 << 24


def _column(values: Tensor, missing: Tensor | None = None) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values.numpy(), mask=None if missing is None else missing.numpy())
    rows = values.flatten(1).contiguous()
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.flatten().numpy()), rows.shape[1])


def _as_tensor(values: Any) -> Tensor | None:
    """Takes lists, pandas' types, and the sparse matrices of SciPy and torch_sparse."""
    for method in ("toarray", "to_dense"):
        if hasattr(values, method):
            values = getattr(values, method)()
    if isinstance(values, Tensor):
        return values
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = np.array(array.tolist())
    except (ValueError, TypeError, RuntimeError):
        return None
    return torch.tensor(array.copy()) if array.dtype.kind in "biuf" else None


def _has_rows(store: Any, values: Any) -> bool:
    counts = [getattr(store, name, None) for name in ("num_nodes", "num_edges")]
    return isinstance(values, Sized) and len(values) in counts


def _convert(store: Any) -> None:
    """Makes tensors of arrays and of all that is needed, so that PyG can place them."""
    for key, values in list(store.items()):
        is_needed = NEEDED.fullmatch(key)
        if isinstance(values, Tensor) or not (is_needed or isinstance(values, np.ndarray)):
            continue
        tensor = _as_tensor(values)
        if tensor is not None:
            store[key] = tensor
        elif ESSENTIAL.fullmatch(key) or (is_needed and _has_rows(store, values)):
            raise _core.InputError(
                f"{key} is a {type(values).__name__} that holds no array of numbers. Make it a "
                "tensor, or delete it."
            )


def _tensors(store: Any) -> dict[str, Tensor]:
    return {
        key: values.detach().cpu()
        for key, values in store.items()
        if isinstance(values, Tensor) and (values.ndim > 0 or key == "y") and key != "edge_index"
    }


def _pairs(key: str, pairs: Tensor) -> Tensor:
    if pairs.ndim != 2 or len(pairs) != 2 or (pairs != pairs.long()).any():
        raise _core.InputError(
            f"{key} has the shape {tuple(pairs.shape)} and the type {pairs.dtype}. It needs whole "
            "numbers in two rows, of sources and of destinations."
        )
    return pairs.cpu().long()


def _unlabelled(values: Tensor, masks: list[Tensor]) -> Tensor:
    """A negative class means that there is no label only if the splits that need one avoid it."""
    negative = values < 0
    if masks and not any((negative & (mask != 0)).any() for mask in masks):
        return negative
    return values == NO_CLASS


def _label(key: str, values: Tensor, masks: list[Tensor]) -> tuple[str, pa.Array]:
    """Gives the task and the column. Classes also serve as labels for regression."""
    seen = values[~values.isnan()].unique()
    if not values.is_floating_point() and values.ndim == 1:
        seen = seen[seen != NO_CLASS]
        if seen.tolist() == [-1, 1]:
            raise _core.InputError(
                f"{key} holds only -1 and 1, and -1 may be a class or a missing label. "
                f"Number the classes 0 and 1, as with ({key} + 1) // 2."
            )
        if int((seen < 0).sum()) <= 1 and not (seen >= MOST_CLASSES).any():
            return "classification", _column(values, _unlabelled(values, masks))
        return "regression", _column(values, values == NO_CLASS)
    limit = 2 if values.ndim > 1 else max(FEW_CLASSES, 2 * len(seen))
    are_classes = bool(((seen >= 0) & (seen < limit) & (seen == seen.floor())).all())
    return "classification" if are_classes else "regression", _column(values, values.isnan())


def _entry(tensors: dict[str, Tensor], ids: dict[str, Any]) -> dict[str, Any]:
    entry: dict[str, Any] = {"table": ids, "features": [], "labels": [], "masks": []}
    # A test split may have its labels withheld.
    masks = [
        mask.to_dense().flatten()
        for key, mask in tensors.items()
        if key.endswith("_mask") and key != "test_mask" and mask.numel() == len(mask)
    ]
    for key, values in tensors.items():
        values = values.to_dense()
        is_large = values.dtype in (torch.int32, torch.int64, torch.float64) and bool(
            (values.abs() > EXACT_IN_FLOAT).any()
        )
        floats = torch.float64 if is_large else torch.float32
        values = values.to(floats if values.is_floating_point() else torch.int64)
        if key in LABELS or key.endswith("_mask"):
            values = values.squeeze(1) if values.ndim == 2 else values
        if key in LABELS:
            task, ids[key] = _label(key, values, masks)
            entry["labels"].append({"label_col": key, "task_type": task})
            continue
        ids[key] = _column(values)
        if not key.endswith("_mask"):
            entry["features"].append(
                {"feature_col": key} | ({"out_dtype": "float64"} if is_large else {})
            )
        elif values.ndim == 1:
            entry["masks"].append(key)
        else:
            raise _core.InputError(
                f"{key} holds {values.shape[1]} splits. Choose one, as with {key}[:, 0]."
            )
    for label in entry["labels"] if entry["masks"] else entry["labels"][1:]:
        label["split_pct"] = [0, 0, 0]
    return entry


def _spread(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """Puts labels in these rows of `count`, and marks the other rows as missing."""
    if torch.equal(rows.sort().values, torch.arange(count)):
        return values[rows.argsort()]
    are_classes = not values.is_floating_point() and values.ndim == 1 and bool((values >= 0).all())
    values = values.long() if are_classes else values.float()
    spread = values.new_full((count, *values.shape[1:]), NO_CLASS if are_classes else torch.nan)
    spread[rows] = values
    return spread


def _find_edges(ends: Tensor, pairs: Tensor) -> Tensor:
    """Gives the edge of each pair, or -1. Repeats of a pair get its parallel edges in turn."""
    if ends.shape[1] == 0 or pairs.shape[1] == 0:
        return torch.full((pairs.shape[1],), -1)
    width = int(max(ends[1].max(), pairs[1].max())) + 1
    keys, edges = (ends[0] * width + ends[1]).sort(stable=True)
    wanted, order = (pairs[0] * width + pairs[1]).sort(stable=True)
    repeat = torch.arange(len(wanted)) - torch.searchsorted(wanted, wanted)
    places = torch.searchsorted(keys, wanted) + repeat
    is_edge = places < torch.searchsorted(keys, wanted, right=True)
    return torch.where(is_edge, edges[places.clamp(max=len(keys) - 1)], -1)[order.argsort()]


def _edge_labels(tensors: dict[str, Tensor], ends: Tensor) -> dict[str, Tensor]:
    """Takes out the labels that `RandomLinkSplit` lists for pairs, and puts them on the edges."""
    placed = {}
    for key in ("edge_label", "pos_edge_label", "neg_edge_label"):
        if f"{key}_index" not in tensors:
            continue
        pairs, labels = _pairs(f"{key}_index", tensors.pop(f"{key}_index")), tensors.pop(key, None)
        edges = _find_edges(ends, pairs)
        if absent := int((edges < 0).sum()):
            raise _core.InputError(
                f"{absent} of the {len(edges)} pairs in {key}_index are not edges of the graph, so "
                "they cannot be stored. Give the data as it was before RandomLinkSplit: Squall "
                "holds edges out and draws negatives itself."
            )
        if labels is not None and len(labels) != len(edges):
            raise _core.InputError(f"{key} has {len(labels)} rows, for {len(edges)} pairs")
        # Labels that are all 1 say only that the edges exist.
        if labels is not None and not (labels == 1).all():
            placed["edge_label"] = _spread(labels, edges, ends.shape[1])
    return placed


def _listed_rows(tensors: dict[str, Tensor], count: int) -> dict[str, Tensor]:
    """Takes out the splits and labels that list their nodes, and gives them a row for each node."""
    placed = {}
    for key in list(tensors):
        split, rows = LISTED_SPLIT.fullmatch(key), tensors[key]
        if not split and not (key == "y_index" and "y" in tensors):
            continue
        if rows.dtype == torch.bool or rows.shape == (0,):
            rows = rows.nonzero().flatten()
        if rows.ndim != 1 or rows.is_floating_point() or ((rows < 0) | (rows >= count)).any():
            raise _core.InputError(f"{key} must list nodes by their rows, from 0 to {count - 1}")
        del tensors[key]
        if not split:
            if tensors["y"].shape[:1] != rows.shape or len(rows.unique()) < len(rows):
                raise _core.InputError("y_index must list another node for each row of y")
            placed["y"] = _spread(tensors.pop("y"), rows.long(), count)
        elif f"{split[1]}_mask" not in tensors:
            placed[f"{split[1]}_mask"] = torch.zeros(count).index_fill(0, rows.long(), 1)
    return placed


def _take(tensors: dict[str, Tensor], keys: list[str]) -> dict[str, Tensor]:
    return {key: tensors.pop(key) for key in keys if key in tensors}


def _free(name: str, tensors: dict[str, Tensor]) -> str:
    return _free(name + "_", tensors) if name in tensors else name


def _nodes(store: Any, tensors: dict[str, Tensor]) -> dict[str, Any]:
    name, count = store._key or "node", store.num_nodes
    if count is None:
        raise _core.InputError(f"the number of {name!r} nodes is not known. Set num_nodes.")
    rows = torch.arange(count)
    own = _listed_rows(tensors, count)
    own = _take(tensors, store.node_attrs()) | own
    if "node_id" in own and own["node_id"].shape == rows.shape and (own["node_id"] == rows).all():
        del own["node_id"]
    column = _free("node_id", own)
    return {"node_type": name, "node_id_col": column} | _entry(own, {column: rows.numpy()})


def _edges(store: Any, tensors: dict[str, Tensor]) -> dict[str, Any]:
    relation = list(store._key or ("node", "edge", "node"))
    if "edge_index" not in store:
        raise _core.InputError(
            f"{','.join(relation)} has no edge_index. Give the data as it was before any "
            "ToSparseTensor."
        )
    ends = _pairs("edge_index", store.edge_index)
    own = _edge_labels(tensors, ends)
    # PyG takes a list of nodes for the edges' if it happens to be as long.
    listed = ("y", "y_index") if "y_index" in tensors else ()
    keys = [key for key in store.edge_attrs() if not (key in listed or LISTED_SPLIT.fullmatch(key))]
    own = _take(tensors, keys) | own
    source, dest = _free("source", own), _free("dest", own)
    names = {"relation": relation, "source_id_col": source, "dest_id_col": dest}
    return names | _entry(own, {source: ends[0].numpy(), dest: ends[1].numpy()})


def describe(data: Any) -> dict[str, Any]:
    """A `Data` or `HeteroData` as what `construct` takes, for you to add to.

    A node's id is its row. `y` and `edge_label` become labels; names that end in `_mask`, and lists
    such as `train_idx`, become splits; and other tensors with a row for each item, features.
    """
    if not hasattr(data, "node_stores"):
        raise _core.InputError(
            f"cannot build a graph from a {type(data).__name__}. Give a description of its tables, "
            "or a PyG Data or HeteroData."
        )
    data = copy.copy(data)
    for store in (*data.node_stores, *data.edge_stores):
        _convert(store)
    # A Data has one store for both its nodes and its edges.
    left = {id(store): _tensors(store) for store in (*data.node_stores, *data.edge_stores)}
    edges = [_edges(store, left[id(store)]) for store in data.edge_stores]
    nodes = [_nodes(store, left[id(store)]) for store in data.node_stores]
    for key, values in (item for tensors in left.values() for item in tensors.items()):
        if NEEDED.fullmatch(key):
            raise _core.InputError(
                f"{key} has the shape {tuple(values.shape)}, and not a row for each node or edge. "
                "Give it one, or delete it."
            )
    return {"nodes": nodes, "edges": edges}

"""Reads graphs and checkpoints as docs/formats.md describes them, without Squall."""

import json
import struct
from collections import defaultdict

import numpy as np


def read_arrays(file):
    data = file.read_bytes()
    index_offset, _, magic = struct.unpack("<qQ8s", data[-24:])
    assert data[:8] == magic == b"SQUALLA1"
    arrays = {}
    for entry in json.loads(data[index_offset:-24]):
        rows, width = entry["rows"], entry["width"]
        flat = np.frombuffer(data, entry["dtype"], rows * width, entry["offset"])
        arrays[entry["name"]] = flat.reshape(rows, width)
    return arrays


class StoredGraph:
    """By type name: `ids` and `edges` in input order; `columns` and `splits` by their own names."""

    def __init__(self, file):
        self.manifest = json.loads(file.read_text())
        folder = file.parent / f"{self.manifest['graph_name']}-{self.manifest['identity']}"
        self.files = sorted(folder.glob("part-*.squall"))
        self._parts = [read_arrays(part) for part in self.files]
        self.ids, self.edges, self.part_of = {}, {}, {}
        self.columns, self.splits = defaultdict(dict), defaultdict(dict)
        by_global_id = []
        for index, info in enumerate(self.manifest["node_types"]):
            prefix = f"node/{index}/"
            raw = [id_ for part in self._parts for id_ in self._raw_ids(part, prefix, info)]
            by_global_id.append(raw)
            order = self._read_items(prefix, info)
            assert order.tolist() == self._join(prefix + "directory").ravel().tolist()
            self.ids[info["name"]] = [raw[place] for place in order]
            parts = np.repeat(range(len(self._parts)), np.diff(info["part_offsets"]))
            self.part_of[info["name"]] = dict(zip(raw, parts, strict=True))
        for index, info in enumerate(self.manifest["relations"]):
            prefix = f"edge/{index}/"
            starts = self.manifest["node_types"][info["dest_type"]]["part_offsets"][:-1]
            dests = np.concatenate(
                [
                    start + self._dest_rows(part, prefix)
                    for start, part in zip(starts, self._parts, strict=True)
                ]
            )
            sources = self._join(prefix + "sources").ravel()
            source_ids, dest_ids = (
                by_global_id[info["source_type"]],
                by_global_id[info["dest_type"]],
            )
            order = self._read_items(prefix, info)
            self.edges[info["name"]] = [(source_ids[sources[i]], dest_ids[dests[i]]) for i in order]

    def count_pairs(self, relation):
        """The distinct pairs of nodes in each of a relation's splits, and in all of it."""
        source, _, dest = relation.split(",")
        pairs = [frozenset(ends) if source == dest else ends for ends in self.edges[relation]]
        splits = [{pairs[row] for row in rows} for rows in self.splits[relation].values()]
        return [len(split) for split in splits], len(set(pairs))

    def _join(self, name):
        return np.concatenate([part[name] for part in self._parts])

    @staticmethod
    def _dest_rows(part, prefix):
        if prefix + "dests" in part:
            return part[prefix + "dests"].ravel().astype(int)
        degrees = np.diff(part[prefix + "offsets"].ravel())
        return np.repeat(np.arange(len(degrees)), degrees)

    @staticmethod
    def _raw_ids(part, prefix, info):
        raw = part[prefix + "raw"].ravel().tolist()
        if not info["text_ids"]:
            return raw
        text = part[prefix + "raw_text"].tobytes()
        return [text[raw[i] : raw[i + 1]].decode() for i in range(len(raw) - 1)]

    @staticmethod
    def _lists(part, prefix, name):
        items = part[f"{prefix}items/{name}"].ravel().tolist()
        places = (divmod(place, 1 << 20) for place in part[f"{prefix}column/{name}"].ravel())
        return [items[start : start + length] for start, length in places]

    def _read_items(self, prefix, info):
        original = self._join(prefix + "original").ravel()
        order = np.argsort(original)
        for column in info["columns"]:
            name = column["name"]
            if "lists" in column:
                lists = [one for part in self._parts for one in self._lists(part, prefix, name)]
                self.columns[info["name"]][name] = [lists[row] for row in order]
            else:
                self.columns[info["name"]][name] = self._join(f"{prefix}column/{name}")[order]
        for split in info["splits"]:
            name = split["name"]
            members = [
                part[prefix + "original"][part[f"{prefix}rows/{name}"]] for part in self._parts
            ]
            self.splits[info["name"]][name] = sorted(np.concatenate(members).ravel().tolist())
        return order

    def content(self):
        """All that does not depend on the partitioning."""
        columns = {
            (type_, name): values
            if isinstance(values, list)
            else (str(values.dtype), values.tolist())
            for type_, named in self.columns.items()
            for name, values in named.items()
        }
        return (
            self.ids,
            self.edges,
            columns,
            {key: value for key, value in self.splits.items() if value},
        )


def read_checkpoint(folder):
    """The parameters by name, and each node type's learnable rows in input order."""
    info = json.loads((folder / "checkpoint.json").read_text())
    dense = read_arrays(folder / "dense.squall")
    parameters = {
        name: dense[f"values/{name}"].reshape(shape) for name, shape in info["parameters"].items()
    }
    files = [read_arrays(file) for file in folder.glob("rows-*.squall")]
    rows = {}
    for name in info["rows"]:
        order = np.argsort(np.concatenate([file[f"original/{name}"] for file in files]).ravel())
        rows[name] = np.concatenate([file[f"values/{name}"] for file in files])[order]
    return parameters, rows

"""Compares loaders on the simulated device with the CPU's, on the market's graph."""

import ctypes
import gc
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

import torch
from program import ROOT

# The package finds this library loaded, and so does not load its own.
ctypes.CDLL(str(ROOT / "build" / "simulated" / "libsquall.so"))
import squall  # noqa: E402

DEVICE = "privateuseone"
BUYS = ("user", "buys", "item")


def arrays(batch: squall.Batch) -> Iterator[torch.Tensor]:
    yield from batch.x_dict.values()
    for block in batch.blocks:
        yield from (*block.edge_index_dict.values(), *block.edge_attr_dict.values())
    for links in batch.links_dict.values():
        yield from (links.edge_index, links.negatives)
    if batch.labels is not None:
        yield batch.labels


def compare(actual: squall.loaders.Loader, expected: squall.loaders.Loader) -> None:
    # All are kept, so that a batch whose memory went to a later one would show.
    pairs = list(zip(list(actual), list(expected), strict=True))
    assert len(pairs) > 1
    for ours, theirs in pairs:
        assert torch.equal(ours.inputs_dict["user"], theirs.inputs_dict["user"])
        assert ours.x_dict.keys() == {"user", "item"}
        for there, here in zip(arrays(ours), arrays(theirs), strict=True):
            assert (there.device.type, there.dtype) == (DEVICE, here.dtype)
            assert torch.equal(there.cpu(), here)


def main(part_config: str) -> None:
    # Python's side of torch wants a module for each kind of device.
    sys.modules[f"torch.{DEVICE}"] = types.ModuleType(DEVICE)
    graph = squall.Graph(part_config)
    usual: dict[str, Any] = {"features": ["feat", "coarse"], "global_batch_size": 64}
    usual |= {"edge_features": {BUYS: "feat"}, "link_splits": squall.loaders.USUAL_SPLITS}

    def nodes(**options: Any) -> squall.NodeLoader:
        return squall.NodeLoader(graph, [3, 2], node_type="user", label="kind", **usual, **options)

    def links(**options: Any) -> squall.LinkLoader:
        return squall.LinkLoader(graph, [2], relations=[BUYS], **usual, **options)

    for size in (0, 1000, 1 << 20):
        first = nodes(device=DEVICE, resident_bytes=size)
        second = links(device=DEVICE, resident_bytes=size)
        compare(first, nodes())
        del first
        gc.collect()
        compare(second, links())

    seen = set()

    def layer(states: Any, block: squall.Block) -> dict[str, torch.Tensor]:
        seen.add(states["user"].device.type)
        return {"user": 2 * states["user"][: block.num_dst_dict["user"]]}

    users = squall.infer_layers_dict(graph, [layer] * 2, features="feat", device=DEVICE)["user"]
    assert seen == {DEVICE}
    assert torch.equal(users.values, 4 * graph.read("feat", users.nodes, "user"))
    os.write(1, b"compared\n")


if __name__ == "__main__":
    main(sys.argv[1])

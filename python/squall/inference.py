"""Runs a model over a whole graph a layer at a time, so that each node is computed once."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from typing_extensions import Unpack

from . import _core
from .batch import Batch, Block, Device
from .delivery import Delivery, deliver_to
from .graph import Graph, Nodes, PathName, as_floats, as_ids
from .loaders import Fanout, Loader, Sampling, core_sampling, has_held_out_edges, with_hidden_edges
from .ranks import collectively, greatest

States = Mapping[str, Tensor]


class NodeValues:
    """A layer's output for one node type. `values[nodes]` reads any nodes' rows, collectively."""

    def __init__(self, graph: Graph, node_type: str, width: int, scratch: PathName) -> None:
        self._core = _core.Rows.scratch(graph.core, node_type, width, scratch)
        #: This rank's own nodes, and their rows in a mapped file.
        self.nodes = graph.nodes(node_type)
        self.values = self._core.own()

    def __getitem__(self, nodes: Nodes) -> Tensor:
        ids = as_ids(nodes)
        return collectively(lambda: self._core.read(ids))


def _sweep(
    graph: Graph,
    node_type: str,
    sampling: _core.Sampling,
    compute: Callable[[Batch], States],
    scratch: PathName,
) -> NodeValues | None:
    """Gives nothing if the layer has no output for this type."""
    table, done = None, 0
    core = collectively(lambda: _core.Loader.sweep(graph.core, node_type, sampling))
    for batch in Loader(core, Delivery(), node_type):
        output = compute(batch).get(node_type)
        if output is None:
            continue
        rows = as_floats(output)
        if len(rows) != len(batch.seeds):
            raise _core.InputError(
                f"a layer gave {len(rows)} rows for {len(batch.seeds)} {node_type!r} destinations. "
                "Give it block.pair(x) or block.pair_dict(x_dict), or cut its output to num_dst."
            )
        table = table or NodeValues(graph, node_type, rows.shape[1], scratch)
        table.values[done : done + len(rows)] = rows
        done += len(rows)
    width = greatest(table.values.shape[1] if table else 0)
    if width == 0:
        return None
    table = table or NodeValues(graph, node_type, width, scratch)
    if greatest(len(table.nodes) - done) > 0:
        raise _core.InputError(
            f"a layer gave {node_type!r} rows for some batches and not for others. It must give "
            "them even for a block without edges."
        )
    return table


def infer_layers_dict(
    graph: Graph,
    layers: Sequence[Callable[[States, Block], States]],
    *,
    inputs: Callable[[Batch], States] = lambda batch: batch.x_dict,
    node_types: Sequence[str] | None = None,
    fanout: Fanout = -1,
    device: Device = "cpu",
    scratch: PathName | None = None,
    **options: Unpack[Sampling],
) -> dict[str, NodeValues]:
    """Collective. Gives the last layer's output for `node_types`, or for all that it has.

    A layer takes its sources' states and a block, and gives its destinations' states. `inputs`
    gives the first layer's. Outputs are kept in `scratch`, by default the temporary folder.
    """
    wanted = [graph.type_name(name) for name in node_types or graph.node_types]
    options = with_hidden_edges(graph, options)
    is_told = "link_splits" in options or graph.purpose.has_node_loader
    graph.purpose.has_inferred_blindly = has_held_out_edges(graph) and not is_told
    tables: dict[str, NodeValues] = {}
    delivery = deliver_to(device)

    def compute(depth: int, batch: Batch) -> States:
        if depth > 0:
            stored = {name: table[batch.inputs_dict[name]] for name, table in tables.items()}
            batch = replace(batch, x_dict=stored)
        batch = batch.to(device)
        with torch.no_grad():
            return layers[depth](batch.x_dict if depth > 0 else inputs(batch), batch.blocks[0])

    for depth in range(len(layers)):
        sampling = core_sampling(graph, [fanout], options, delivery)
        options["features"] = ()
        folder = scratch or tempfile.gettempdir()
        tables = {
            name: table
            for name in (wanted if depth == len(layers) - 1 else graph.node_types)
            if (table := _sweep(graph, name, sampling, partial(compute, depth), folder))
        }
    return tables


def infer_layers(
    graph: Graph,
    layers: Sequence[Callable[[Tensor, Block], Tensor]],
    *,
    inputs: Callable[[Batch], Tensor] = lambda batch: batch.x,
    fanout: Fanout = -1,
    device: Device = "cpu",
    scratch: PathName | None = None,
    **options: Unpack[Sampling],
) -> NodeValues:
    """Collective. As `infer_layers_dict`, for a graph with one node type."""
    if len(graph.node_types) > 1 or not layers:
        raise _core.InputError(
            "infer_layers needs a layer, and a graph with one node type. For several types, use "
            "infer_layers_dict."
        )
    name = graph.type_name(None)

    def on_dict(layer: Callable[[Tensor, Block], Tensor], x_dict: States, block: Block) -> States:
        return {name: layer(x_dict[name], block)}

    return infer_layers_dict(
        graph,
        [partial(on_dict, layer) for layer in layers],
        inputs=lambda batch: {name: inputs(batch)},
        fanout=fanout,
        device=device,
        scratch=scratch,
        **options,
    )[name]

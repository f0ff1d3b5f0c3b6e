"""The workload's RGCN on DGL's blocks."""

from collections.abc import Callable, Iterable
from typing import Any

import dgl
import torch
from node_job import NodeJob


def train(
    job: NodeJob, loader: Iterable[Any], unpack: Callable[[Any], tuple[Any, Any, Any]]
) -> None:
    """`unpack` takes a batch, and gives its inputs, seeds and blocks."""
    layers = [
        dgl.nn.HeteroGraphConv(
            {
                name: dgl.nn.GraphConv(
                    job.width, job.width, norm="right", bias=False, allow_zero_in_degree=True
                )
                for _, name, _ in job.edges
            }
        )
        for _ in job.fanout
    ]

    def encode(batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        inputs, seeds, blocks = unpack(batch)
        if not isinstance(inputs, dict):
            inputs = {job.target: inputs}
        if isinstance(seeds, dict):
            seeds = seeds[job.target]
        states = job.inputs(inputs)
        for layer, loop, block in zip(layers, job.loops, blocks, strict=True):
            messages = layer(block, states)
            states = {
                name: loop(state[: block.num_dst_nodes(name)]) + messages.get(name, 0)
                for name, state in states.items()
            }
            if layer is not layers[-1]:
                states = {name: state.relu() for name, state in states.items()}
        return states[job.target], seeds

    job.run(layers, loader, encode)

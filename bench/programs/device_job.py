"""The workload's RGCN with everything on a device, sampled there by PyTorch's own operators.

A program that uses it takes the arguments CONFIG DEVICE STEPS. Each node takes a run of its
neighbours from a random place. That gives batches of the right shape for less work than a uniform
sample, so it errs in the peer's favour.
"""

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from node_job import NodeJob, Relation, Tensors


class Edges(NamedTuple):
    """By destination. `starts` has each destination's first edge."""

    sources: torch.Tensor
    dests: torch.Tensor
    starts: torch.Tensor


# The number of destinations of each type, and the edges of each relation.
Block = tuple[dict[str, int], dict[Relation, Edges]]
Batch = tuple[Tensors, list[Block]]
# From a relation's module, the sources' states and the edges, to a row for each destination.
Convolve = Callable[[torch.nn.Module, torch.Tensor, Edges], torch.Tensor]


def seed_batches(job: NodeJob) -> Iterator[torch.Tensor]:
    """Ends the program after its steps."""
    # A default device slows every call, and would put Adam's counters on the device.
    torch.set_default_device(None)
    batches = job.train.split(job.config["batch_size"])
    for step in range(int(sys.argv[3])):
        yield batches[step % len(batches)]
    sys.exit()


class DeviceJob(NodeJob):
    def __init__(self) -> None:
        torch.set_default_device(sys.argv[2])
        super().__init__()
        self.adjacency = {}
        for relation, ends in self.edges.items():
            dests, order = ends[1].sort()
            starts = torch.searchsorted(dests, torch.arange(self.counts[relation[2]] + 1))
            self.adjacency[relation] = (starts, ends[0][order])
        self.places = {name: torch.full((count,), -1) for name, count in self.counts.items()}

    def draw(self, relation: Relation, dests: torch.Tensor, fanout: int) -> Edges:
        starts, sources = self.adjacency[relation]
        first = starts[dests]
        degrees = starts[dests + 1] - first
        turns = (torch.rand(len(dests), device=dests.device) * degrees).long()
        rows, slots = (torch.arange(fanout, device=dests.device) < degrees[:, None]).nonzero().T
        taken = degrees.clamp(max=fanout)
        found = sources[first[rows] + (turns[rows] + slots) % degrees[rows]]
        return Edges(found, rows, taken.cumsum(0) - taken)

    def sample(self, seeds: torch.Tensor) -> Batch:
        nodes = dict.fromkeys(self.counts, seeds[:0])

        def number(name: str, new: torch.Tensor) -> None:
            known = len(nodes[name])
            self.places[name][new] = torch.arange(known, known + len(new), device=new.device)
            nodes[name] = torch.cat([nodes[name], new])

        number(self.target, seeds)
        blocks: list[Block] = []
        for fanout in reversed(self.fanout):
            counts = {name: len(ids) for name, ids in nodes.items()}
            edges = {
                key: self.draw(key, nodes[key[2]], fanout) for key in self.edges if counts[key[2]]
            }
            for name, places in self.places.items():
                found = torch.cat(
                    [seeds[:0], *(e.sources for k, e in edges.items() if k[0] == name)]
                )
                number(name, found[places[found] < 0].unique())
            edges = {k: e._replace(sources=self.places[k[0]][e.sources]) for k, e in edges.items()}
            blocks.insert(0, (counts, edges))
        for name, ids in nodes.items():
            self.places[name][ids] = -1
        return nodes, blocks

    def fit(self, make_module: Callable[[], torch.nn.Module], convolve: Convolve) -> None:
        layers = [{key: make_module() for key in self.edges} for _ in self.fanout]

        def encode(batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
            nodes, blocks = batch
            states = self.inputs(nodes)
            for layer, loop, (counts, edges) in zip(layers, self.loops, blocks, strict=True):
                outputs = {name: loop(state[: counts[name]]) for name, state in states.items()}
                for key, some in edges.items():
                    outputs[key[2]] = outputs[key[2]] + convolve(layer[key], states[key[0]], some)
                is_last = layer is layers[-1]
                states = {name: out if is_last else out.relu() for name, out in outputs.items()}
            return states[self.target], nodes[self.target][: len(states[self.target])]

        modules = [module for layer in layers for module in layer.values()]
        self.run(modules, map(self.sample, seed_batches(self)), encode)

"""The workload's RGCN in PyTorch Geometric, with everything on a device. Usage: CONFIG DEVICE STEPS

PyG's loader needs a compiled sampler, which a machine without a network may lack. So batches of the
same shape are drawn beforehand, and the steps are timed without any sampling.
"""

import sys
from collections.abc import Iterator

import torch
from node_job import NodeJob, Relation, Tensors
from torch_geometric.nn import SAGEConv

# The destinations of each type, and the edges of each relation.
Block = tuple[dict[str, int], dict[Relation, torch.Tensor]]
Batch = tuple[Tensors, list[Block]]

torch.set_default_device(sys.argv[2])
job = NodeJob()
adjacency = {}
for relation, ends in job.edges.items():
    dests, order = ends[1].sort()
    starts = torch.searchsorted(dests, torch.arange(job.counts[relation[2]] + 1))
    adjacency[relation] = (starts, ends[0][order])


def sample(seeds: torch.Tensor) -> Batch:
    """Each node takes a run of its neighbours, from a random place."""
    nodes = {name: seeds if name == job.target else seeds[:0] for name in job.counts}
    places = {name: torch.full((count,), -1) for name, count in job.counts.items()}
    places[job.target][seeds] = torch.arange(len(seeds))
    blocks: list[Block] = []
    for fanout in reversed(job.fanout):
        before, edges = dict(nodes), {}
        for (source, name, dest), (starts, sources) in adjacency.items():
            first = starts[before[dest]][:, None]
            degrees = starts[before[dest] + 1][:, None] - first
            slots = torch.arange(fanout)
            turned = (slots + (torch.rand(degrees.shape) * degrees).long()) % degrees.clamp(min=1)
            taken = slots < degrees
            found = sources[(first + turned)[taken]]
            new = found[places[source][found] < 0].unique()
            places[source][new] = len(nodes[source]) + torch.arange(len(new))
            nodes[source] = torch.cat([nodes[source], new])
            edges[source, name, dest] = torch.stack([places[source][found], taken.nonzero()[:, 0]])
        blocks.insert(0, ({name: len(ids) for name, ids in before.items()}, edges))
    return nodes, blocks


layers = [
    {key: SAGEConv(job.width, job.width, root_weight=False, bias=False) for key in job.edges}
    for _ in job.fanout
]


def encode(batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    nodes, blocks = batch
    states = job.inputs(nodes)
    for layer, loop, (counts, edges) in zip(layers, job.loops, blocks, strict=True):
        outputs = {name: loop(state[: counts[name]]) for name, state in states.items()}
        for key, convolution in layer.items():
            source, _, dest = key
            if counts[dest] > 0:
                size = (len(states[source]), counts[dest])
                outputs[dest] = outputs[dest] + convolution(
                    (states[source], None), edges[key], size
                )
        states = {name: out if layer is layers[-1] else out.relu() for name, out in outputs.items()}
    return states[job.target], nodes[job.target][: len(states[job.target])]


def batches() -> Iterator[Batch]:
    drawn = [sample(seeds) for seeds in job.train.split(job.config["batch_size"])[:8]]
    # A default device slows every call, and would put Adam's counters on the device.
    torch.set_default_device(None)
    for step in range(int(sys.argv[3])):
        yield drawn[step % len(drawn)]
    sys.exit()


job.run([module for layer in layers for module in layer.values()], batches(), encode)

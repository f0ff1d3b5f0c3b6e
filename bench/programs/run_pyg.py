"""The workload's RGCN on PyTorch Geometric's loader, computing only what each layer needs."""

import torch
from load_pyg import make_loader
from node_job import NodeJob
from torch_geometric.data import HeteroData
from torch_geometric.nn import SAGEConv

job = NodeJob()
loader = make_loader(job, HeteroData())
layers = [
    {key: SAGEConv(job.width, job.width, root_weight=False, bias=False) for key in job.edges}
    for _ in job.fanout
]


def encode(batch: HeteroData) -> tuple[torch.Tensor, torch.Tensor]:
    states = job.inputs(batch.n_id_dict)
    for index, (layer, loop) in enumerate(zip(layers, job.loops, strict=True)):
        hops = len(layers) - index
        counts = {name: sum(batch[name].num_sampled_nodes[:hops]) for name in states}
        outputs = {name: loop(state[: counts[name]]) for name, state in states.items()}
        for (source, name, dest), convolution in layer.items():
            store = batch[source, name, dest]
            edges = store.edge_index[:, : sum(store.num_sampled_edges[:hops])]
            size = (len(states[source]), counts[dest])
            outputs[dest] = outputs[dest] + convolution((states[source], None), edges, size)
        states = {name: out.relu() if hops > 1 else out for name, out in outputs.items()}
    return states[job.target], batch[job.target].n_id[: len(states[job.target])]


if __name__ == "__main__":
    job.run([module for layer in layers for module in layer.values()], loader, encode)

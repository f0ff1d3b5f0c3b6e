"""The workload's RGCN with PyTorch Geometric's layers, on a device.

PyG's own loader samples on the CPU, with a compiled library that a machine may lack.
"""

import torch
from device_job import DeviceJob, Edges
from torch_geometric.nn import SAGEConv


def convolve(layer: torch.nn.Module, states: torch.Tensor, edges: Edges) -> torch.Tensor:
    index = torch.stack([edges.sources, edges.dests])
    product: torch.Tensor = layer((states, None), index, (len(states), len(edges.starts)))
    return product


job = DeviceJob()
job.fit(lambda: SAGEConv(job.width, job.width, root_weight=False, bias=False), convolve)

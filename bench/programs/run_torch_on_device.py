"""The workload's RGCN in plain PyTorch, on a device. `embedding_bag` takes the means."""

import torch
from device_job import DeviceJob, Edges


def convolve(linear: torch.nn.Module, states: torch.Tensor, edges: Edges) -> torch.Tensor:
    means = torch.nn.functional.embedding_bag(edges.sources, states, edges.starts, mode="mean")
    product: torch.Tensor = linear(means)
    return product


job = DeviceJob()
job.fit(lambda: job.square(bias=False), convolve)

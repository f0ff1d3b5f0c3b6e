"""The workload's RGCN on DGL's single-machine loader."""

import dgl
from dgl_model import train
from node_job import NodeJob

job = NodeJob()
graph = dgl.heterograph({key: tuple(ends) for key, ends in job.edges.items()}, job.counts)
loader = dgl.dataloading.DataLoader(
    graph.formats("csc"),
    {job.target: job.train},
    dgl.dataloading.NeighborSampler(job.fanout),
    batch_size=job.config["batch_size"],
    shuffle=True,
)
train(job, loader, lambda batch: batch)

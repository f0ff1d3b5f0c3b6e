"""The workload's RGCN on GraphBolt's loader."""

import dgl
import dgl.graphbolt as gb
import torch
from dgl_model import train
from node_job import NodeJob

job = NodeJob()
whole = dgl.heterograph({key: tuple(ends) for key, ends in job.edges.items()}, job.counts)
seeds = gb.ItemSetDict({job.target: gb.ItemSet(job.train, names="seeds")})
batches = gb.ItemSampler(seeds, batch_size=job.config["batch_size"], shuffle=True)
# A single number would be shared among all relations.
fanouts = [torch.full((len(job.edges),), count) for count in job.fanout]
loader = gb.DataLoader(batches.sample_neighbor(gb.from_dglgraph(whole), fanouts))
train(job, loader, lambda batch: (batch.input_nodes, batch.seeds, batch.blocks))

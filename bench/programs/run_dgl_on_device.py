"""The workload's RGCN in DGL, which samples on the device. Usage: CONFIG DEVICE STEPS"""

import sys

import dgl
import torch
from device_job import seed_batches
from dgl_model import train
from node_job import NodeJob

torch.set_default_device(sys.argv[2])
job = NodeJob()
ends = {key: tuple(both) for key, both in job.edges.items()}
graph = dgl.heterograph(ends, job.counts).formats("csc")
sampler = dgl.dataloading.NeighborSampler(job.fanout)
batches = (sampler.sample_blocks(graph, {job.target: seeds}) for seeds in seed_batches(job))
train(job, batches, lambda batch: batch)

"""The workload's RGCN on DGL's single-machine loader."""

from dgl_model import train
from load_dgl import make_loader
from node_job import NodeJob

job = NodeJob()
train(job, make_loader(job), lambda batch: batch)

"""The workload's batches from DistDGL's loader. GraphStorm's launcher starts it."""

import argparse

import dgl
import torch
from step_clock import StepClock
from workload_config import read_config

parser = argparse.ArgumentParser()
parser.add_argument("--ip-config")
parser.add_argument("--part-config")
arguments = parser.parse_known_args()[0]
config = read_config()

dgl.distributed.initialize(arguments.ip_config)
torch.distributed.init_process_group("gloo")
graph = dgl.distributed.DistGraph("graph", part_config=arguments.part_config)
target = config["target_ntype"] if len(graph.ntypes) > 1 else graph.ntypes[0]
data = graph.nodes[target].data
train = dgl.distributed.node_split(data["train_mask"], graph.get_partition_book(), ntype=target)
loader = dgl.dataloading.DistNodeDataLoader(
    graph,
    {target: train} if len(graph.ntypes) > 1 else train,
    dgl.dataloading.NeighborSampler(config["fanout"]),
    batch_size=config["batch_size"],
    shuffle=True,
)
clock = StepClock()
while True:
    for _, _, blocks in loader:
        features = data["feat"][blocks[0].srcnodes[target].data[dgl.NID]]
        labels = data[config["label_field"]][blocks[-1].dstnodes[target].data[dgl.NID]]
        clock.tick(edges=sum(block.num_edges() for block in blocks), rows=len(features))

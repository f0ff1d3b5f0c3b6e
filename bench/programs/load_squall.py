"""The workload's batches from Squall's loader. The second argument is the graph."""

import sys

from step_clock import StepClock
from workload_config import read_config

import squall

config = read_config()
loader = squall.NodeLoader(
    squall.Graph(sys.argv[2]),
    config["fanout"],
    node_type=config.get("target_ntype"),
    split="train_mask",
    features="feat",
    label=config["label_field"],
    batch_size=config["batch_size"],
)
clock = StepClock()
while True:
    for batch in loader:
        edges = sum(
            one.shape[1] for block in batch.blocks for one in block.edge_index_dict.values()
        )
        clock.tick(edges=edges, rows=len(batch.x))

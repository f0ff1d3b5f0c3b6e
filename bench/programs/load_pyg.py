"""The workload's batches from PyTorch Geometric's loader."""

from node_job import NodeJob
from step_clock import StepClock
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader


def make_loader(job: NodeJob, data: HeteroData) -> NeighborLoader:
    for name, count in job.counts.items():
        data[name].num_nodes = count
    for relation, ends in job.edges.items():
        data[relation].edge_index = ends
    return NeighborLoader(
        data,
        num_neighbors=job.fanout[::-1],
        input_nodes=(job.target, job.train),
        batch_size=job.config["batch_size"],
        shuffle=True,
    )


if __name__ == "__main__":
    job = NodeJob()
    loader = make_loader(job, HeteroData({job.target: {"x": job.features, "y": job.labels}}))
    clock = StepClock()
    while True:
        for batch in loader:
            clock.tick(edges=batch.num_edges, rows=len(batch[job.target].x))

"""The workload's batches from DGL's single-machine loader."""

import dgl
from node_job import NodeJob
from step_clock import StepClock


def make_loader(job: NodeJob) -> dgl.dataloading.DataLoader:
    graph = dgl.heterograph({key: tuple(ends) for key, ends in job.edges.items()}, job.counts)
    return dgl.dataloading.DataLoader(
        graph.formats("csc"),
        {job.target: job.train},
        dgl.dataloading.NeighborSampler(job.fanout),
        batch_size=job.config["batch_size"],
        shuffle=True,
    )


if __name__ == "__main__":
    job = NodeJob()
    loader = make_loader(job)
    clock = StepClock()
    while True:
        for _, _, blocks in loader:
            features = job.features.index_select(0, blocks[0].srcnodes[job.target].data[dgl.NID])
            labels = job.labels[blocks[-1].dstnodes[job.target].data[dgl.NID]]
            clock.tick(edges=sum(block.num_edges() for block in blocks), rows=len(features))

"""Trains PyG's LightGCN for so many seconds, and prints [seconds, recall at 20] ten times.

The settings are the paper's, with the larger batch of PyG's own example. The adjacency is sparse
and is normalised once, which is several times faster than the example's list of edges.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq
import torch
from torch_geometric.nn import LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

LENGTH, BATCH, POINTS = 20, 8192, 10


def read_edges(file: Path) -> torch.Tensor:
    table = pq.read_table(file)
    return torch.stack([torch.tensor(table[name].to_numpy()).long() for name in ("user", "item")])


@torch.no_grad()
def recall(rows: torch.Tensor, users: int, train: torch.Tensor, test: torch.Tensor) -> float:
    shares = []
    for first in range(0, users, 2048):
        scores = rows[first : min(users, first + 2048)] @ rows[users:].T
        known, true = (e[:, (e[0] >= first) & (e[0] < first + 2048)] for e in (train, test))
        scores[known[0] - first, known[1]] = -torch.inf
        truths = torch.zeros_like(scores, dtype=torch.bool)
        truths[true[0] - first, true[1]] = True
        shares.append(truths.gather(1, scores.topk(LENGTH).indices).sum(1) / truths.sum(1))
    return float(torch.cat(shares).nanmean())


def batches(edges: torch.Tensor) -> Iterator[torch.Tensor]:
    while True:
        yield from edges[:, torch.randperm(edges.size(1))].split(BATCH, dim=1)


def main() -> None:
    source, budget = Path(sys.argv[1]), float(sys.argv[2])
    torch.manual_seed(0)
    train, test = (read_edges(source / "edges" / f"{name}.parquet") for name in ("train", "test"))
    users, items = (torch.cat([train, test], 1).amax(1) + 1).tolist()
    edges = train + torch.tensor([[0], [users]])
    both = gcn_norm(torch.cat([edges, edges.flip(0)], 1), None, users + items, add_self_loops=False)
    adjacency = to_torch_csr_tensor(*both, size=(users + items, users + items))
    model = LightGCN(users + items, embedding_dim=64, num_layers=3, normalize=False)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.001)
    seconds, stream = 0.0, batches(edges)
    for point in range(1, POINTS + 1):
        start = time.monotonic() - seconds
        while (seconds := time.monotonic() - start) < budget * point / POINTS:
            true = next(stream)
            false = torch.stack([true[0], torch.randint(users, users + items, true[0].shape)])
            pairs = torch.cat([true, false], 1)
            optimiser.zero_grad()
            scores = model(adjacency, pairs).chunk(2)
            model.recommendation_loss(*scores, node_id=pairs.unique()).backward()
            optimiser.step()
        print(json.dumps([seconds, recall(model.get_embedding(adjacency), users, train, test)]))


if __name__ == "__main__":
    main()

"""What the DGL and PyG programs share: the tables, the config, the model's ends and the loop."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
from step_clock import StepClock
from workload_config import read_config

Relation = tuple[str, str, str]
Tensors = dict[str, torch.Tensor]


def read_column(table: dict[str, Any], name: str) -> torch.Tensor:
    column = pq.read_table(table["files"][0], columns=[name])[name].combine_chunks()
    if name == "feat":
        return torch.tensor(column.flatten().to_numpy()).view(len(column), -1)
    return torch.tensor(column.to_numpy())


class NodeJob:
    """Node classification on the generated tables in the working folder."""

    def __init__(self) -> None:
        self.config = read_config()
        self.fanout: list[int] = self.config["fanout"]
        self.width: int = self.config["hidden_size"]

        spec = json.loads(Path("graph.json").read_text())
        self.counts = {nodes["node_type"]: len(read_column(nodes, "id")) for nodes in spec["nodes"]}
        target = spec["nodes"][0]
        self.target: str = target["node_type"]
        self.features = read_column(target, "feat")
        self.labels = read_column(target, self.config["label_field"])
        share = target["labels"][0]["split_pct"][0]
        self.train = torch.randperm(len(self.labels))[: int(share * len(self.labels))]
        self.edges: dict[Relation, torch.Tensor] = {}
        for edges in spec["edges"]:
            source, name, dest = edges["relation"]
            ends = torch.stack([read_column(edges, "src"), read_column(edges, "dst")])
            if len(spec["edges"]) == 1:
                self.edges[source, name, dest] = torch.cat([ends, ends.flip(0)], dim=1)
            else:
                self.edges[source, name, dest] = ends
                self.edges[dest, f"{name}_rev", source] = ends.flip(0)

        self.rows = {
            name: torch.nn.Embedding(count, self.width, sparse=True)
            for name, count in self.counts.items()
            if name != self.target
        }
        self.projections = {name: self.square(bias=False) for name in self.counts}
        self.loops = [self.square(bias=True) for _ in self.fanout]
        self.decoder = torch.nn.Linear(self.width, self.config["num_classes"])

    def square(self, *, bias: bool) -> torch.nn.Linear:
        return torch.nn.Linear(self.width, self.width, bias=bias)

    def inputs(self, ids: Tensors) -> Tensors:
        return {
            name: self.projections[name](
                self.features[some] if name == self.target else self.rows[name](some)
            )
            for name, some in ids.items()
        }

    def run(
        self,
        layers: Iterable[torch.nn.Module],
        loader: Iterable[Any],
        encode: Callable[[Any], tuple[torch.Tensor, torch.Tensor]],
    ) -> None:
        """`encode` takes a batch, and gives its seeds' embeddings and ids."""
        dense = torch.nn.ModuleList(
            [*layers, *self.projections.values(), *self.loops, self.decoder]
        )
        optimisers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(dense.parameters(), lr=self.config["lr"])
        ]
        if self.rows:
            tables = [table.weight for table in self.rows.values()]
            optimisers.append(torch.optim.SparseAdam(tables, self.config["sparse_optimizer_lr"]))
        clock = StepClock()
        while True:
            for batch in loader:
                embeddings, seeds = encode(batch)
                logits = self.decoder(embeddings)
                torch.nn.functional.cross_entropy(logits, self.labels[seeds]).backward()
                for optimiser in optimisers:
                    optimiser.step()
                    optimiser.zero_grad()
                clock.tick()

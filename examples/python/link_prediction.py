"""Predicts one relation's edges in a heterogeneous graph, with PyG's layers.

    squall launch --num-trainers 2 -- python link_prediction.py --part-config graph.json \\
        --relation author,writes,paper

Node types without the feature get learnable rows. Build the graph with --add-reverse-edges.
"""

import argparse
from collections.abc import Mapping
from functools import partial

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import HeteroConv, HeteroDictLinear, SAGEConv

import squall

States = Mapping[str, Tensor]


class Encoder(nn.Module):
    def __init__(self, graph: squall.Graph, widths: dict[str, int], hidden: int, depth: int):
        super().__init__()
        self.project = HeteroDictLinear(widths, hidden)
        self.convs = nn.ModuleList(
            HeteroConv({relation: SAGEConv(hidden, hidden) for relation in graph.relations})
            for _ in range(depth)
        )

    def layer(self, index: int, states: States, block: squall.Block) -> States:
        states = self.project(states) if index == 0 else {k: x.relu() for k, x in states.items()}
        return dict(self.convs[index](block.pair_dict(states), block.edge_index_dict))

    def forward(self, blocks: list[squall.Block], states: States) -> States:
        for index, block in enumerate(blocks):
            states = self.layer(index, states, block)
        return states


def score(states: States, relation: squall.Relation, links: squall.Links) -> Tensor:
    """A row for each edge: its own score, then those of its negatives."""
    sources, dests = links.edge_index
    candidates = torch.cat([dests[:, None], links.negatives], dim=1)
    return torch.einsum("ew,ecw->ec", states[relation[0]][sources], states[relation[2]][candidates])


def main(args: argparse.Namespace) -> None:
    place = squall.init()
    dist.init_process_group(place.backend)
    graph, relation = squall.Graph(args.part_config), tuple(args.relation.split(","))
    make_loader = partial(squall.LinkLoader, graph, relations=[relation], global_batch_size=512)
    loader = make_loader(args.fanouts, features=args.feature, num_negatives=8)

    widths, rows = {}, {}
    for name, info in graph.node_types.items():
        column = info.columns.get(args.feature)
        widths[name] = column.width if column else args.hidden
        if not column:
            rows[name] = squall.LearnableRows(graph, args.hidden, name)

    def inputs(batch: squall.Batch) -> States:
        learned = {name: rows[name](batch.inputs_dict[name]).to(place.device) for name in rows}
        return batch.x_dict | learned

    torch.manual_seed(0)
    encoder = Encoder(graph, widths, args.hidden, len(args.fanouts)).to(place.device)
    model = nn.parallel.DistributedDataParallel(encoder, find_unused_parameters=True)
    dense = torch.optim.Adam(model.parameters(), lr=args.lr)
    sparse = squall.SparseAdam(rows.values(), lr=args.lr)
    for _ in range(args.epochs):
        for batch in loader:
            batch = batch.to(place.device)
            states = model(batch.blocks, inputs(batch))
            scores = score(states, relation, batch.links)
            dense.zero_grad()
            (-F.log_softmax(scores, dim=1)[:, 0].sum() * batch.weight).backward()
            dense.step()
            sparse.step()

    layers = [partial(encoder.layer, index) for index in range(len(args.fanouts))]
    splits = ["train_mask", "val_mask", "test_mask"]
    embeddings = squall.infer_layers_dict(
        graph, layers, inputs=inputs, features=args.feature, link_splits=splits, device=place.device
    )
    sums = torch.zeros(2, device=place.device)
    for batch in make_loader([], split="test_mask", num_negatives=99, shuffle=False):
        states = {name: table[batch.seeds_dict[name]] for name, table in embeddings.items()}
        scores = score(states, relation, batch.links)
        sums[0] += (1 / (scores >= scores[:, :1]).sum(1)).sum()
        sums[1] += len(scores)
    dist.all_reduce(sums)
    if place.rank == 0:
        print(f"Test MRR among 100: {sums[0] / sums[1]:.4f}")
    if args.output:
        squall.save_checkpoint(graph, f"{args.output}/model", encoder.state_dict(), rows)
        for name, table in embeddings.items():
            graph.save_embeddings(f"{args.output}/embeddings", table.nodes, table.values, name)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--part-config", required=True)
    parser.add_argument("--relation", required=True, help="source,name,destination")
    parser.add_argument("--feature", default="feat")
    parser.add_argument("--fanouts", type=int, nargs="+", default=[10, 10])
    parser.add_argument("--hidden", type=int, default=32)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--output", help="a folder for the model and the embeddings")
    main(parser.parse_args())

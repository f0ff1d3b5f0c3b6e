"""A GraphSAGE node classifier, in the shape of DistDGL's train_dist.py.

    squall launch --num-trainers 2 -- python graphsage.py --part-config graph.json

It also runs alone, and under srun, mpirun or torchrun.
"""

import argparse
from functools import partial

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

import squall


class SAGE(nn.Module):
    def __init__(self, widths: list[int], dropout: float) -> None:
        super().__init__()
        self.convs = nn.ModuleList(map(SAGEConv, widths[:-1], widths[1:]))
        self.dropout = nn.Dropout(dropout)

    def layer(self, index: int, x: Tensor, block: squall.Block) -> Tensor:
        x = self.convs[index](block.pair(x), block.edge_index)
        return x if index == len(self.convs) - 1 else self.dropout(x.relu())

    def forward(self, blocks: list[squall.Block], x: Tensor) -> Tensor:
        for index, block in enumerate(blocks):
            x = self.layer(index, x, block)
        return x


def accuracy(graph: squall.Graph, logits: squall.NodeValues, label: str, split: str) -> Tensor:
    nodes = graph.nodes(split=split)
    right = logits[nodes].argmax(1) == graph.read(label, nodes)
    counts = torch.tensor([right.sum(), len(nodes)], device=squall.init().device)
    dist.all_reduce(counts)
    return counts[0] / counts[1]


def main(args: argparse.Namespace) -> None:
    place = squall.init()
    dist.init_process_group(place.backend)
    graph = squall.Graph(args.part_config)
    loader = squall.NodeLoader(
        graph,
        args.fanouts,
        split="train_mask",
        features=args.feature,
        label=args.label,
        global_batch_size=args.batch_size,
    )

    torch.manual_seed(0)
    hidden = [args.hidden] * (len(args.fanouts) - 1)
    classes = graph.column(args.label)
    sage = SAGE([graph.column(args.feature).width, *hidden, classes.num_classes], args.dropout)
    model = nn.parallel.DistributedDataParallel(sage.to(place.device))
    optimiser = torch.optim.Adam(model.parameters(), lr=args.lr)
    for epoch in range(args.epochs):
        total = torch.zeros((), device=place.device)
        for batch in loader:
            batch = batch.to(place.device)
            logits = model(batch.blocks, batch.x)
            loss = F.cross_entropy(logits, batch.y, reduction="sum") * batch.weight
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.detach() / len(loader) / place.world_size
        dist.all_reduce(total)
        if place.rank == 0:
            print(f"Epoch {epoch}: loss {total:.4f}")

    sage.eval()
    layers = [partial(sage.layer, index) for index in range(len(sage.convs))]
    logits = squall.infer_layers(graph, layers, features=args.feature, device=place.device)
    val, test = (accuracy(graph, logits, args.label, split) for split in ("val_mask", "test_mask"))
    if place.rank == 0:
        print(f"Validation accuracy {val:.4f}, test accuracy {test:.4f}")
    if args.output:
        squall.save_checkpoint(graph, f"{args.output}/model", sage.state_dict())
        predicted = logits.values.argmax(1)
        graph.save_predictions(
            f"{args.output}/predictions", logits.nodes, predicted, class_names=classes.class_names
        )
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--part-config", required=True)
    parser.add_argument("--feature", default="feat")
    parser.add_argument("--label", default="labels")
    parser.add_argument("--fanouts", type=int, nargs="+", default=[10, 25])
    parser.add_argument("--batch-size", type=int, default=256, help="of all ranks together")
    parser.add_argument("--hidden", type=int, default=64)
    parser.add_argument("--dropout", type=float, default=0.5)
    parser.add_argument("--lr", type=float, default=0.003)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--output", help="a folder for the model and the predictions")
    main(parser.parse_args())

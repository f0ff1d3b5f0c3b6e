"""What the ranks of test_python_ranks.py do. Usage: FUNCTION FOLDER GRAPH [ARGUMENTS]."""

import os
import pickle
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from stored import read_checkpoint

import squall

BUYS = ("user", "buys", "item")


def node_loader(graph, **options):
    usual = {"node_type": "user", "split": "train_mask", "label": "kind", "features": "feat"}
    return squall.NodeLoader(graph, [4, 3], **usual | {"global_batch_size": 32} | options)


class StoredRgcn:
    """The model of one of Squall's checkpoints, in plain torch."""

    def __init__(self, graph, folder):
        parameters, rows = read_checkpoint(Path(folder))
        self.graph = graph
        self.weights = {name: torch.tensor(values) for name, values in parameters.items()}
        self.rows = torch.tensor(rows["item"])

    def inputs(self, batch):
        items = self.graph.original_ids(batch.inputs_dict["item"], "item")
        return {
            "user": batch.x @ self.weights["input/user/features/feat"],
            "item": self.rows[items] @ self.weights["input/item/rows"],
        }

    def layer(self, index, states, block):
        of_layer = {
            name: self.weights[f"layer/{index}/{name}"] for name in ("self", "bias", "weights")
        }
        out = {
            name: x[: block.num_dst_dict[name]] @ of_layer["self"] + of_layer["bias"]
            for name, x in states.items()
        }
        for relation, weight in zip(self.graph.relations, of_layer["weights"], strict=True):
            sources, dests = block.edge_index_dict[relation]
            degrees = dests.bincount()[dests, None]
            out[relation[2]].index_add_(0, dests, states[relation[0]][sources] @ weight / degrees)
        return {name: x.relu() if index == 0 else x for name, x in out.items()}

    def __call__(self, batch):
        states = self.inputs(batch)
        for index, block in enumerate(batch.blocks):
            states = self.layer(index, states, block)
        return states


def count_edges(batch):
    return sum(edges.shape[1] for block in batch.blocks for edges in block.edge_index_dict.values())


def node_losses(graph, checkpoint):
    model, loader = StoredRgcn(graph, checkpoint), node_loader(graph, seed=7)
    steps = []
    for batch in (batch for _ in range(2) for batch in loader):
        logits = (
            model(batch)["user"] @ model.weights["decoder/weight"] + model.weights["decoder/bias"]
        )
        loss = F.cross_entropy(logits, batch.y, reduction="sum") * batch.weight
        steps.append((loss.item(), count_edges(batch)))
    return steps


def link_losses(graph, checkpoint):
    model = StoredRgcn(graph, checkpoint)
    loader = squall.LinkLoader(
        graph, [4, 3], features="feat", global_batch_size=200, num_negatives=5, seed=7
    )
    steps = []
    for batch in (batch for _ in range(2) for batch in loader):
        states, (users, items) = model(batch), batch.links.edge_index
        candidates = torch.cat([items[:, None], batch.links.negatives], dim=1)
        scores = (states["user"][users, None] * states["item"][candidates]).sum(2)
        truths = torch.eye(6)[0].expand_as(scores)
        loss = F.binary_cross_entropy_with_logits(scores, truths, reduction="sum") / 6
        steps.append((loss.item() * batch.weight, count_edges(batch)))
    return steps


def embed(graph, checkpoint, folder):
    model = StoredRgcn(graph, checkpoint)
    layers = [partial(model.layer, index) for index in range(2)]
    # The users are the targets, so only the first layer was trained for the items.
    for name, depth in (("user", 2), ("item", 1)):
        tables = squall.infer_layers_dict(
            graph, layers[:depth], inputs=model.inputs, features="feat"
        )
        table = tables[name]
        graph.save_embeddings(folder, table.nodes, table.values, name)


def train_rows(graph, steps, load, save):
    """Each rank takes its share of some fixed nodes, with repeats, in two look-ups."""
    place = squall.init()
    rows = squall.LearnableRows(graph, 6, "item", seed=3)
    optimiser = squall.SparseAdam([rows], lr=0.1)
    first = squall.load_checkpoint(graph, load, {"a/b": rows})["step"] if load else 0
    every = graph.global_ids(range(120), "item")
    with torch.no_grad():
        before = rows(every)
    for step in range(first, int(steps)):
        used = torch.randint(120, (50,), generator=torch.Generator().manual_seed(step))
        for half in used[place.rank :: place.world_size].chunk(2):
            (rows(every[half]).square().sum() * place.world_size).backward()
        optimiser.step()
    if save:
        squall.save_checkpoint(graph, save, {"step": int(steps)}, {"a/b": rows})
    return before, rows(every).detach()


def leave_loops(graph):
    """Gives the steps of each loop. All leave the first, and rank 1 alone the second."""
    dist.init_process_group("gloo")
    loader, other, counts = node_loader(graph), node_loader(graph, split="val_mask"), []
    for leavers in (range(9), [1], []):
        counts.append(0)
        for step, _ in enumerate(loader):
            assert sum(1 for _ in other) == len(other)
            dist.barrier()
            counts[-1] += 1
            if step == 2 and dist.get_rank() in leavers:
                break
        dist.barrier()
    next(iter(loader))
    dist.destroy_process_group()
    return counts


def exit_early(graph):
    """Rank 0 is done while the others are still busy with its last step."""
    steps = 0
    for _ in node_loader(graph):
        steps += 1
        if squall.init().rank == 0:
            break
        time.sleep(2)
    return steps


def fail_in_a_loop(graph):
    for _ in node_loader(graph):
        if squall.init().rank == 1:
            raise ArithmeticError("a fault in the model")


def interrupt(graph):
    """Rank 0 waits for rank 1, which comes only after both of its interruptions."""
    dist.init_process_group("gloo")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    loader, seen = node_loader(graph), 0
    for wait in (lambda: graph.read("feat", [0, 299], "user"), lambda: next(iter(loader))):
        if dist.get_rank() == 0:
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                wait()
            except KeyboardInterrupt:
                seen += 1
    dist.barrier()
    if dist.get_rank() == 1:
        graph.read("feat", [0], "user")
        assert list(loader) == []
    dist.destroy_process_group()
    return seen


def mistakes_of_one_rank(graph, folder):
    last = squall.init().rank == squall.init().world_size - 1

    def layer(_, block):
        return {} if last else {"user": torch.ones(block.num_dst_dict["user"], 2)}

    messages = []
    for call in (
        lambda: squall.infer_layers_dict(graph, [layer]),
        lambda: graph.save_predictions(folder, [1], torch.ones(1 + last), "user"),
    ):
        try:
            call()
        except squall.InputError as error:
            messages.append(str(error))
    return messages


def small_batches(graph):
    """The seeds of each step, by row, from lists that overlap."""
    rank = squall.init().rank
    own = graph.global_ids([5, 3, 100 + rank, 3], "user")
    loader = node_loader(graph, split=None, nodes=own, global_batch_size=1, shuffle=False)
    return [graph.original_ids(batch.seeds, "user").tolist() for batch in loader]


if __name__ == "__main__":
    function, folder, part_config, *arguments = sys.argv[1:]
    result = globals()[function](squall.Graph(part_config), *arguments)
    (Path(folder) / str(squall.init().rank)).write_bytes(pickle.dumps(result))

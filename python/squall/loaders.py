"""Batches of sampled blocks, made ahead on a C++ thread."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias, TypedDict

from typing_extensions import Unpack

from . import _core
from .batch import Batch, Block, Device, Links
from .delivery import Delivery, deliver_to
from .graph import Graph, Nodes, Relation, as_column, as_ids, relation_name, to_relation
from .ranks import caller, collectively, init

#: One layer's: for every relation, or for each. -1 takes all neighbours.
Fanout: TypeAlias = int | Mapping[Relation, int]
Columns: TypeAlias = str | Sequence[str]
USUAL_SPLITS = ("train_mask", "val_mask", "test_mask")


class Sampling(TypedDict, total=False):
    #: The columns to join: for each node type that has them all, or by node type.
    features: Columns | Mapping[str, Columns]
    edge_features: Mapping[Relation, Columns]
    seed: int
    #: The training, validation and test splits of link prediction. Held-out edges and their
    #: reverses then carry no messages. By default they are those of the graph's `LinkLoader`.
    link_splits: Sequence[str]
    #: Relations that hold one another's edges reversed, besides those that Squall finds.
    reverses: Mapping[Relation, Relation]
    #: For this loader's cache of other hosts' features. If it shuffles, the default is a quarter
    #: of them, up to a tenth of the memory.
    cache_bytes: int
    #: For features that stay on the loader's GPU, by default half of its free memory. Loaders of
    #: one graph share them if they have the same `features`, device and `resident_bytes`.
    resident_bytes: int


def _names(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _features(graph: Graph, given: Columns | Mapping[str, Columns]) -> dict[str, list[str]]:
    if isinstance(given, Mapping):
        return {name: _names(columns) for name, columns in given.items()}
    names = _names(given)
    having = [key for key, one in graph.node_types.items() if set(names) <= one.columns.keys()]
    # Without any, asking of all has the engine say what is missing.
    return dict.fromkeys(having or graph.node_types, names)


def core_sampling(
    graph: Graph, fanouts: Sequence[Fanout], options: Sampling, delivery: Delivery
) -> _core.Sampling:
    if unknown := options.keys() - Sampling.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if isinstance(fanouts, str | int):
        raise _core.InputError(f"fanouts is {fanouts!r}, and must be a list such as [10, 25]")
    return _core.Sampling(
        [
            {relation_name(key): count for key, count in layer.items()}
            if isinstance(layer, Mapping)
            else {"": layer}
            for layer in fanouts
        ],
        _features(graph, options.get("features", ())),
        {relation_name(key): _names(one) for key, one in options.get("edge_features", {}).items()},
        options.get("seed", 0),
        list(options.get("link_splits", ())),
        {relation_name(a): relation_name(b) for a, b in options.get("reverses", {}).items()},
        options.get("cache_bytes"),
        delivery.made_on,
        options.get("resident_bytes"),
    )


def has_held_out_edges(graph: Graph) -> bool:
    return any(
        count
        for one in graph.relations.values()
        for name, count in one.splits.items()
        if "train" not in name.lower()
    )


def _usual_splits(graph: Graph) -> Sequence[str]:
    names = {name for one in graph.relations.values() for name in one.splits}
    if names.isdisjoint(USUAL_SPLITS[1:]):
        raise _core.InputError(
            f"this graph's edges have the splits {sorted(names)}. Name those for training, "
            "validation and test in link_splits, or give link_splits=[] to hide no edges."
        )
    return USUAL_SPLITS


def with_hidden_edges(graph: Graph, options: Sampling) -> Sampling:
    """Fills in `link_splits` from what the graph is used for, where the caller leaves them out."""
    purpose = graph.purpose
    if "link_splits" in options:
        return options
    if purpose.link_splits is not None:
        return Sampling(link_splits=purpose.link_splits, reverses=purpose.reverses) | options
    if has_held_out_edges(graph) and not any(one.splits for one in graph.node_types.values()):
        return options | Sampling(link_splits=_usual_splits(graph))
    return options


def _order(batch_size: int | None, global_batch_size: int | None, shuffle: bool) -> _core.Order:
    if batch_size is not None and global_batch_size is None:
        return _core.Order(batch_size * init().world_size, shuffle)
    if batch_size is None and global_batch_size is not None:
        return _core.Order(global_batch_size, shuffle)
    raise _core.InputError("give either batch_size, for each rank, or global_batch_size")


class Loader:
    """Every rank makes it and loops over it together, and gets the same number of steps.

    Each loop is the next epoch. If one rank leaves a loop, it ends at that step on all of them.
    With a `device`, batches arrive there, as if by `Batch.to`.
    """

    def __init__(
        self,
        core: _core.Loader,
        delivery: Delivery,
        seed_type: str | None,
        label: _core.Column | None = None,
    ) -> None:
        self._core, self._seed_type, self._label = core, seed_type, label
        self._copied_to = delivery.copied_to
        self._epoch = self._first_step = 0

    def __len__(self) -> int:
        return self._core.steps()

    def set_epoch(self, epoch: int, first_step: int = 0) -> None:
        """Says where the next loop starts, as when resuming."""
        self._epoch, self._first_step = epoch, first_step

    def __iter__(self) -> Iterator[Batch]:
        caller().refuse_forks()
        epoch = self._core.epoch(self._epoch, self._first_step)
        self.set_epoch(self._epoch + 1)
        try:
            while True:
                while not epoch.wait(0.1):
                    pass  # Python handles signals here.
                if (batch := epoch.next()) is None:
                    return
                made = self._convert(batch)
                yield made if self._copied_to is None else made.to(self._copied_to)
        finally:
            epoch.leave()

    def _convert(self, core: _core.Batch) -> Batch:
        inputs = {name: ids[:, 0] for name, ids in core.inputs.items()}
        labels = core.labels
        return Batch(
            blocks=[Block.of(block) for block in core.blocks],
            inputs_dict=inputs,
            x_dict=core.features,
            seeds_dict={
                name: inputs[name][:count]
                for name, count in core.num_seeds.items()
                if self._seed_type in (None, name)
            },
            labels=as_column(labels, self._label) if self._label and labels is not None else None,
            links_dict={
                to_relation(name): Links(links.edges, links.negatives)
                for name, links in core.links.items()
            },
            global_size=core.global_size,
            weight=init().world_size / max(core.global_size, 1),
        )


class NodeLoader(Loader):
    """Over a `split` of a node type, or the `nodes` that the ranks give, or else all of them.

    `fanouts` run from the input side. A node is a seed on the rank that owns it, so the ranks'
    shares of a step differ in size.
    """

    def __init__(
        self,
        graph: Graph,
        fanouts: Sequence[Fanout],
        *,
        node_type: str | None = None,
        split: str | None = None,
        nodes: Nodes | None = None,
        label: str | None = None,
        batch_size: int | None = None,
        global_batch_size: int | None = None,
        shuffle: bool = True,
        device: Device = "cpu",
        **options: Unpack[Sampling],
    ) -> None:
        name = graph.type_name(node_type)
        listed = None if nodes is None else as_ids(nodes).tolist()
        seeds = _core.NodeSeeds(name, split, listed, label)
        order = _order(batch_size, global_batch_size, shuffle)
        delivery = deliver_to(device)
        graph.purpose.has_node_loader = True

        def make(chosen: Sampling) -> _core.Loader:
            sampling = core_sampling(graph, fanouts, chosen, delivery)
            return collectively(lambda: _core.Loader(graph.core, seeds, order, sampling))

        self._make, self._choose = make, partial(with_hidden_edges, graph, options)
        self._chosen = self._choose()
        core = make(self._chosen)
        super().__init__(core, delivery, name, None if label is None else graph.column(label, name))

    def __iter__(self) -> Iterator[Batch]:
        # A LinkLoader that was made after this one holds its edges out of this one too.
        if (chosen := self._choose()) != self._chosen:
            self._core, self._chosen = self._make(chosen), chosen
        return super().__iter__()


class LinkLoader(Loader):
    """Over the edges of a `split`, in some `relations` or in all that have it, with negatives.

    Held-out edges never carry messages, and with `exclude_targets` nor do a step's own.
    """

    def __init__(
        self,
        graph: Graph,
        fanouts: Sequence[Fanout],
        *,
        relations: Sequence[Relation] = (),
        split: str = "train_mask",
        num_negatives: int = 16,
        negative_sampler: str = "uniform",
        exclude_targets: bool = True,
        batch_size: int | None = None,
        global_batch_size: int | None = None,
        shuffle: bool = True,
        device: Device = "cpu",
        **options: Unpack[Sampling],
    ) -> None:
        splits = tuple(options.get("link_splits", USUAL_SPLITS))
        if not splits:
            raise _core.InputError("a LinkLoader needs the three link_splits, and got none")
        if graph.purpose.has_inferred_blindly and split in splits[1:]:
            raise _core.InputError(
                f"infer_layers has passed messages along the edges of {split}, so its result "
                f"cannot score them. Give it link_splits={list(splits)}, or link_splits=[] if its "
                "result is for something else."
            )
        names = [relation_name(relation) for relation in relations]
        seeds = _core.LinkSeeds(names, split, negative_sampler, num_negatives, exclude_targets)
        order = _order(batch_size, global_batch_size, shuffle)
        delivery = deliver_to(device)
        sampling = core_sampling(graph, fanouts, options, delivery)
        core = collectively(lambda: _core.Loader(graph.core, seeds, order, sampling))
        graph.purpose.link_splits = splits
        graph.purpose.reverses = options.get("reverses", {})
        super().__init__(core, delivery, None)

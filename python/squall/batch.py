"""What loaders give. As in PyG, a name without `_dict` needs there to be only one of its kind."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor

from . import _core
from .graph import Relation, only, to_relation

K = TypeVar("K")
Device = torch.device | str


def _moved(tensors: Mapping[K, Tensor], device: Device) -> dict[K, Tensor]:
    return {key: tensor.to(device) for key, tensor in tensors.items()}


def _by_relation(tensors: Mapping[str, Tensor]) -> dict[Relation, Tensor]:
    return {to_relation(name): tensor for name, tensor in tensors.items()}


@dataclass(frozen=True)
class Block:
    """One layer's bipartite graph. Its destinations are the first of its sources."""

    num_src_dict: dict[str, int]
    num_dst_dict: dict[str, int]
    #: Sources above destinations, which rise.
    edge_index_dict: dict[Relation, Tensor]
    edge_attr_dict: dict[Relation, Tensor]

    @staticmethod
    def of(core: _core.Block) -> "Block":
        edges, features = _by_relation(core.edges), _by_relation(core.edge_features)
        return Block(core.num_sources, core.num_dests, edges, features)

    @property
    def num_src(self) -> int:
        return only(self.num_src_dict, "node type", "num_src_dict")

    @property
    def num_dst(self) -> int:
        return only(self.num_dst_dict, "node type", "num_dst_dict")

    @property
    def edge_index(self) -> Tensor:
        return only(self.edge_index_dict, "relation", "edge_index_dict")

    @property
    def edge_attr(self) -> Tensor:
        return only(self.edge_attr_dict, "relation with features", "edge_attr_dict")

    def pair(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The sources' and the destinations' states, as PyG's layers take them."""
        return x, x[: self.num_dst]

    def pair_dict(self, x_dict: Mapping[str, Tensor]) -> dict[Relation, tuple[Tensor, Tensor]]:
        """The same for `HeteroConv`."""
        return {
            (source, name, dest): (x_dict[source], x_dict[dest][: self.num_dst_dict[dest]])
            for source, name, dest in self.edge_index_dict
            if source in x_dict and dest in x_dict
        }

    def to(self, device: Device) -> "Block":
        return replace(
            self,
            edge_index_dict=_moved(self.edge_index_dict, device),
            edge_attr_dict=_moved(self.edge_attr_dict, device),
        )


@dataclass(frozen=True)
class Links:
    """Edges to score, as rows of the last layer's output."""

    #: Sources above destinations.
    edge_index: Tensor
    #: For each edge, a row of false destinations.
    negatives: Tensor


@dataclass(frozen=True)
class Batch:
    """One rank's share of a step. It may be empty."""

    #: From the input side.
    blocks: list[Block]
    #: The nodes that the first block reads, and their features.
    inputs_dict: dict[str, Tensor]
    x_dict: dict[str, Tensor]
    #: The nodes that the last block gives. They are the first of the inputs.
    seeds_dict: dict[str, Tensor]
    labels: Tensor | None
    links_dict: dict[Relation, Links]
    #: The nodes or edges that all ranks have together.
    global_size: int
    #: A rank's summed loss times this has, once DistributedDataParallel has averaged it, the
    #: gradient of the whole step's mean loss.
    weight: float

    @property
    def inputs(self) -> Tensor:
        return only(self.inputs_dict, "node type", "inputs_dict")

    @property
    def x(self) -> Tensor:
        return only(self.x_dict, "node type with features", "x_dict")

    @property
    def seeds(self) -> Tensor:
        return only(self.seeds_dict, "type of seeds", "seeds_dict")

    @property
    def y(self) -> Tensor:
        if self.labels is None:
            raise _core.InputError("the batch has no labels. Give its loader a label.")
        return self.labels

    @property
    def links(self) -> Links:
        return only(self.links_dict, "relation to predict", "links_dict")

    def to(self, device: Device) -> "Batch":
        """Node ids stay on the CPU, where they are looked up."""
        return replace(
            self,
            blocks=[block.to(device) for block in self.blocks],
            x_dict=_moved(self.x_dict, device),
            labels=None if self.labels is None else self.labels.to(device),
            links_dict={
                relation: Links(links.edge_index.to(device), links.negatives.to(device))
                for relation, links in self.links_dict.items()
            },
        )

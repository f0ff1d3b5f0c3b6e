from os import PathLike

from torch import Tensor

__version__: str

class InputError(ValueError): ...
class RunError(RuntimeError): ...
class PeerError(RunError): ...

class Ranks:
    rank: int
    size: int
    variables: list[str]
    def __init__(self, seconds: int) -> None: ...
    def greatest(self, value: int) -> int: ...
    def finish(self, seconds: float) -> None: ...

class Column:
    width: int
    is_feature: bool
    num_classes: int
    class_names: list[str]

class Type:
    name: str
    count: int
    columns: dict[str, Column]
    splits: dict[str, int]

class Graph:
    def __init__(self, ranks: Ranks, part_config: str | PathLike[str], /) -> None: ...
    def node_types(self) -> list[Type]: ...
    def relations(self) -> list[Type]: ...
    def node_type(self, name: str, /) -> Type: ...
    def nodes(self, type: str, split: str | None) -> Tensor: ...
    def read(self, type: str, column: str, nodes: Tensor, /) -> Tensor: ...
    def original_ids(self, type: str, nodes: Tensor, /) -> Tensor: ...
    def global_ids(self, type: str, originals: Tensor, /) -> Tensor: ...
    def raw_ids(self, type: str, nodes: Tensor, /) -> list[int] | list[str]: ...
    def write(
        self,
        folder: str | PathLike[str],
        type: str,
        embeddings: bool,
        nodes: Tensor,
        vectors: Tensor,
        classes: Tensor,
        class_names: list[str],
        /,
    ) -> None: ...

class Block:
    num_sources: dict[str, int]
    num_dests: dict[str, int]
    edges: dict[str, Tensor]
    edge_features: dict[str, Tensor]

class Links:
    edges: Tensor
    negatives: Tensor

class Batch:
    global_size: int
    blocks: list[Block]
    inputs: dict[str, Tensor]
    num_seeds: dict[str, int]
    features: dict[str, Tensor]
    labels: Tensor | None
    links: dict[str, Links]

class Sampling:
    def __init__(
        self,
        fanouts: list[dict[str, int]],
        features: dict[str, list[str]],
        edge_features: dict[str, list[str]],
        seed: int,
        link_splits: list[str],
        reverses: dict[str, str],
        cache_bytes: int | None,
        device: str | None,
        resident_bytes: int | None,
    ) -> None: ...

def why_not_on_device(device: str, /) -> str: ...

class Order:
    def __init__(self, global_batch_size: int, shuffle: bool, /) -> None: ...

class NodeSeeds:
    def __init__(
        self, type: str, split: str | None, nodes: list[int] | None, label: str | None
    ) -> None: ...

class LinkSeeds:
    def __init__(
        self, relations: list[str], split: str, sampler: str, negatives: int, exclude: bool, /
    ) -> None: ...

class Epoch:
    def wait(self, seconds: float, /) -> bool: ...
    def next(self) -> Batch | None: ...
    def leave(self) -> None: ...

class Loader:
    def __init__(
        self, graph: Graph, seeds: NodeSeeds | LinkSeeds, order: Order, sampling: Sampling, /
    ) -> None: ...
    @staticmethod
    def sweep(graph: Graph, type: str, sampling: Sampling, /) -> Loader: ...
    def steps(self) -> int: ...
    def epoch(self, number: int, first_step: int, /) -> Epoch: ...

class Rows:
    @staticmethod
    def learnable(graph: Graph, type: str, width: int, seed: int, /) -> Rows: ...
    @staticmethod
    def scratch(graph: Graph, type: str, width: int, folder: str | PathLike[str], /) -> Rows: ...
    def own(self) -> Tensor: ...
    def read(self, nodes: Tensor, /) -> Tensor: ...
    def update(self, nodes: Tensor, gradients: Tensor, rate: float, /) -> None: ...

def save_checkpoint(
    graph: Graph, folder: str | PathLike[str], rows: dict[str, Rows], state: bytes, /
) -> None: ...
def load_checkpoint(
    graph: Graph, folder: str | PathLike[str], rows: dict[str, Rows], /
) -> bytes: ...

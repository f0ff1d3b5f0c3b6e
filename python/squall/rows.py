"""Learnable rows that are divided among the ranks, and their optimiser."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from . import _core
from .graph import Graph, Nodes, as_floats, as_ids
from .ranks import collectively


class LearnableRows:
    """A trained vector for each node of a type, which its owner holds.

    This is no `torch.nn.Module`: keep it outside `DistributedDataParallel`, and train it with
    `SparseAdam`. Rows start uniform over [-1, 1), the same on any number of ranks.
    """

    def __init__(
        self, graph: Graph, width: int, node_type: str | None = None, *, seed: int = 0
    ) -> None:
        self.width = width
        self.core = _core.Rows.learnable(graph.core, graph.type_name(node_type), width, seed)
        #: Nodes and their gradients, since the last step.
        self.gradients: list[tuple[Tensor, Tensor]] = []

    def __call__(self, nodes: Nodes) -> Tensor:
        """Collective. The rows of any nodes, on the CPU."""
        ids = as_ids(nodes)
        values = collectively(lambda: self.core.read(ids))
        if torch.is_grad_enabled():
            values.requires_grad_().register_post_accumulate_grad_hook(partial(self._take, ids))
        return values

    def _take(self, ids: Tensor, values: Tensor) -> None:
        if values.grad is not None:
            self.gradients.append((ids, as_floats(values.grad)))
        values.grad = None


class SparseAdam:
    """Updates the rows that were used. Their gradients are averaged over the ranks."""

    def __init__(self, rows: Iterable[LearnableRows], lr: float) -> None:
        self.rows, self.lr = list(rows), lr

    def zero_grad(self) -> None:
        for table in self.rows:
            table.gradients.clear()

    def step(self) -> None:
        """Collective. It uses the gradients up."""
        for table in self.rows:
            parts = table.gradients or [(as_ids([]), torch.empty(0, table.width))]
            ids, gradients = (
                some[0] if len(some) == 1 else torch.cat(some) for some in zip(*parts, strict=True)
            )
            collectively(partial(table.core.update, ids, gradients, self.lr))
        self.zero_grad()

"""Checkpoints of a model of your own, which load on any number of ranks."""

import io
import pickle
from collections.abc import Mapping
from typing import Any

import torch

from . import _core
from .graph import Graph, PathName
from .ranks import collectively
from .rows import LearnableRows


def _read(state: bytes) -> Any:
    return torch.load(io.BytesIO(state), map_location="cpu", weights_only=True)


def save_checkpoint(
    graph: Graph, folder: PathName, state: Any, rows: Mapping[str, LearnableRows] | None = None
) -> None:
    """Collective. Stores rank 0's `state`, such as a dict of state dicts, and all of the `rows`.

    The folder appears, or replaces an earlier checkpoint, only once it is whole.
    """
    buffer = io.BytesIO()
    torch.save(state, buffer)
    saved = buffer.getvalue()
    try:
        _read(saved)
    except pickle.UnpicklingError as error:
        raise _core.InputError(
            "state may hold only tensors, numbers, text, lists and dicts, so that loading it runs "
            "no code. Pass a model's state_dict(), not the model."
        ) from error
    tables = {name: table.core for name, table in (rows or {}).items()}
    collectively(lambda: _core.save_checkpoint(graph.core, folder, tables, saved))


def load_checkpoint(
    graph: Graph, folder: PathName, rows: Mapping[str, LearnableRows] | None = None
) -> Any:
    """Collective. Fills the `rows` and their Adam state, and returns the state on the CPU."""
    tables = {name: table.core for name, table in (rows or {}).items()}
    return _read(collectively(lambda: _core.load_checkpoint(graph.core, folder, tables)))

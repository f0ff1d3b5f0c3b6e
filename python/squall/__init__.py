"""Trains graph neural networks on partitioned graphs: Squall's models, or your own."""

from . import installation as _installation  # noqa: F401 (it loads what _core needs)
from ._core import InputError, PeerError, RunError, __version__
from .batch import Batch, Block, Links
from .checkpoints import load_checkpoint, save_checkpoint
from .graph import Graph, Relation
from .inference import NodeValues, infer_layers, infer_layers_dict
from .jobs import Result, embed, infer, read_results, recommend, train, write_config
from .loaders import LinkLoader, NodeLoader
from .pyg import describe
from .ranks import Place, init
from .rows import LearnableRows, SparseAdam
from .served import ServedModel, load
from .tables import construct

__all__ = [
    "Batch",
    "Block",
    "Graph",
    "InputError",
    "LearnableRows",
    "LinkLoader",
    "Links",
    "NodeLoader",
    "NodeValues",
    "PeerError",
    "Place",
    "Relation",
    "Result",
    "RunError",
    "ServedModel",
    "SparseAdam",
    "__version__",
    "construct",
    "describe",
    "embed",
    "infer",
    "infer_layers",
    "infer_layers_dict",
    "init",
    "load",
    "load_checkpoint",
    "read_results",
    "recommend",
    "save_checkpoint",
    "train",
    "write_config",
]

"""GraphStorm's gconstruct, with DGL's one call of METIS made through ctypes.

conda-forge's DGL demands a 64-bit METIS and is linked to a 32-bit one. This calls that library
with the options that DGL sets.
"""

import ctypes
import runpy
import sys
from pathlib import Path
from typing import Any

import dgl.partition
import numpy as np

OPTION_COUNT = 40
# Places in METIS's array of options: NIPARTS, NITER, ONDISK and DROPEDGES.
OPTIONS_SET_TO_ONE = [6, 7, 11, 20]


def partition(graph: Any, parts: int, weights: Any, _mode: str, _by_cut: bool) -> Any:
    metis = ctypes.CDLL(str(Path(sys.prefix) / "lib" / "libmetis.so"))
    offsets, neighbours = (
        array.numpy().astype(np.int32)
        for array in graph.adjacency_matrix_tensors(0, False, "csr")[2:4]
    )
    nodes = len(offsets) - 1
    loads = weights.asnumpy().astype(np.int32)
    options = np.full(OPTION_COUNT, -1, np.int32)
    options[OPTIONS_SET_TO_ONE] = 1
    found = np.empty(nodes, np.int32)

    def number(value: int) -> Any:
        return ctypes.byref(ctypes.c_int32(value))

    status = metis.METIS_PartGraphKway(
        *(number(nodes), number(max(1, len(loads) // nodes)), offsets.ctypes, neighbours.ctypes),
        *(loads.ctypes if len(loads) else None, None, None, number(parts), None, None),
        *(options.ctypes, number(0), found.ctypes),
    )
    if status != 1:
        raise SystemExit(f"METIS failed with status {status}")
    return found.astype(np.int64)


dgl.partition._CAPI_DGLMetisPartition_Hetero = partition
runpy.run_module("graphstorm.gconstruct.construct_graph", run_name="__main__")

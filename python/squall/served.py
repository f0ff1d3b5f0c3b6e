"""A trained model that answers from a notebook or a script.

It is `squall serve` on a private socket. So its answers are the server's, and its allocator and
threads stay out of this process.
"""

import contextlib
import http.client
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from typing_extensions import Self

from . import _core
from .graph import PathName
from .program import failure, relay, start

if TYPE_CHECKING:
    import pandas as pd

Records = Iterable[Mapping[str, object]]
RelationName = str | Sequence[str]
#: So many of the longest lists still fit in one answer.
_MOST_AT_ONCE = 400


def _plain(value: object) -> Any:
    """Turns the types of NumPy, PyTorch and pandas into JSON's. A missing value becomes null."""
    import pandas as pd

    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return _plain(value.itertuples(index=False))
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    return value


def _frame(columns: Mapping[str, object]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)


def _vectors(rows: list[Any]) -> list[Any]:
    return [np.array(row, np.float32) if isinstance(row, list) else row for row in rows]


def _ends(pairs: list[Any]) -> dict[str, object]:
    return {"src_nid": [pair[0] for pair in pairs], "dst_nid": [pair[1] for pair in pairs]}


def _stop(process: "subprocess.Popen[str]", folder: str, owner: int) -> None:
    # A fork has a copy of the finalizer, and does not own the server.
    if os.getpid() == owner:
        process.kill()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)


class ServedModel:
    """What `load` gives. Threads may share it.

    In each call, `nodes` and `edges` join the graph for that call alone. They are lists of dicts,
    as in the server's requests.
    """

    def __init__(self, options: Mapping[str, object]) -> None:
        folder = tempfile.mkdtemp(prefix="squall-")
        self._socket, self._token = str(Path(folder) / "socket"), secrets.token_hex(32)
        # Keeps a reload from coming between the parts of one call.
        self._one_model = threading.Lock()
        token_file = Path(folder) / "token"
        token_file.write_text(self._token)
        own = {"socket": self._socket, "token_file": token_file}
        try:
            process = start("serve", {**options, **own}, folder, in_background=True)
        except BaseException:
            shutil.rmtree(folder)
            raise
        self._finalizer = weakref.finalize(self, _stop, process, folder, os.getpid())
        error = relay(process, until="Serving on ")
        if process.returncode is not None:
            self.close()
            raise failure("serve", process.returncode, error)
        threading.Thread(target=relay, args=(process,), daemon=True).start()
        #: The tasks, the types, and the columns that their new nodes and edges need.
        self.description: dict[str, Any] = self._call("GET", "/model")

    def predict(
        self,
        ids: Iterable[object] | None = None,
        node_type: str | None = None,
        *,
        pairs: Iterable[object] | None = None,
        relation: RelationName | None = None,
        task: str | None = None,
        nodes: Records = (),
        edges: Records = (),
    ) -> "pd.DataFrame":
        """Gives `nid` and `pred`, and `class` if each node has one.

        For labels on edges give `pairs`, which have `src_nid` and `dst_nid` in place of `nid`.
        """
        if (ids is None) == (pairs is None):
            raise _core.InputError("predict takes either ids or pairs")
        key, items = ("ids", ids) if pairs is None else ("pairs", pairs)
        named = {"node_type": node_type, "relation": relation, "task": task}
        answer = self._ask("/predict", key, items, {**named, "nodes": nodes, "edges": edges})
        columns = {"nid": answer["ids"]} if pairs is None else _ends(answer["pairs"])
        columns["pred"] = _vectors(answer["predictions"])
        return _frame(columns | ({"class": answer["classes"]} if "classes" in answer else {}))

    def embed(
        self,
        ids: Iterable[object],
        node_type: str | None = None,
        *,
        nodes: Records = (),
        edges: Records = (),
    ) -> "pd.DataFrame":
        """Gives `nid` and `emb`."""
        fields = {"node_type": node_type, "nodes": nodes, "edges": edges}
        answer = self._ask("/embed", "ids", ids, fields)
        return _frame({"nid": answer["ids"], "emb": _vectors(answer["embeddings"])})

    def score(
        self,
        pairs: Iterable[object],
        relation: RelationName | None = None,
        *,
        nodes: Records = (),
        edges: Records = (),
    ) -> "pd.DataFrame":
        """Takes pairs of ids, or a frame of two columns. Gives `src_nid`, `dst_nid` and `score`."""
        fields = {"relation": relation, "nodes": nodes, "edges": edges}
        answer = self._ask("/score", "pairs", pairs, fields)
        return _frame(_ends(answer["pairs"]) | {"score": np.array(answer["scores"], np.float32)})

    def recommend(
        self,
        ids: Iterable[object],
        relation: RelationName | None = None,
        *,
        top_k: int = 10,
        include_seen: bool = False,
        exclude_self: bool = False,
        stored_candidates: bool = False,
        nodes: Records = (),
        edges: Records = (),
    ) -> "pd.DataFrame":
        """Gives `src_nid`, `dst_nid`, `score` and `rank`, from 1."""
        fields = {"relation": relation, "top_k": top_k, "nodes": nodes, "edges": edges}
        flags = {"include_seen": include_seen, "exclude_self": exclude_self}
        flags["stored_candidates"] = stored_candidates
        answer = self._ask("/recommend", "ids", ids, {**fields, **flags})
        lists = answer["recommendations"]
        pairs = [(id_, dest) for id_, own in zip(answer["ids"], lists, strict=True) for dest in own]
        scores = np.array([score for own in answer["scores"] for score in own], np.float32)
        ranks = np.array([place + 1 for own in lists for place in range(len(own))], np.int64)
        return _frame(_ends(pairs) | {"score": scores, "rank": ranks})

    def reload(self) -> None:
        """Reads the model and the graph again. If that fails, the old ones stay."""
        with self._one_model:
            self.description = self._call("POST", "/reload")

    def close(self) -> None:
        """Frees the model's memory. That also happens once nothing refers to the model."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(
        self, path: str, key: str, items: object, fields: Mapping[str, object]
    ) -> dict[str, list[Any]]:
        """Asks about any number of items, a part at a time."""
        listed = _plain(items)
        if not isinstance(listed, list):
            raise _core.InputError(f"{key} must be a list, not {items!r}")
        given = _plain({name: value for name, value in fields.items() if value is not None})
        size = min(_MOST_AT_ONCE, self.description["max_ids"])
        whole: dict[str, list[Any]] = {}
        with self._one_model if len(listed) > size else contextlib.nullcontext():
            for first in range(0, max(1, len(listed)), size):
                answer = self._call("POST", path, given | {key: listed[first : first + size]})
                for name, entries in answer.items():
                    whole.setdefault(name, []).extend(entries)
        return whole

    def _call(self, method: str, path: str, request: object = None) -> dict[str, Any]:
        if not self._finalizer.alive:
            raise _core.InputError("the model has been closed")
        try:
            body = b"" if request is None else json.dumps(request, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise _core.InputError(f"the request cannot be sent: {error}") from None
        connection = http.client.HTTPConnection("localhost")
        try:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(self._socket)
            connection.request(method, path, body, {"Authorization": f"Bearer {self._token}"})
            response = connection.getresponse()
            answer: dict[str, Any] = json.loads(response.read())
        except (OSError, http.client.HTTPException) as error:
            raise _core.RunError(f"the model's process does not answer: {error}") from None
        finally:
            connection.close()
        if response.status == 200:
            return answer
        raise (_core.InputError if response.status < 500 else _core.RunError)(answer["error"])


def load(model: PathName, graph: PathName, **options: object) -> ServedModel:
    """Loads a checkpoint, or a run's best one, on the graph with this manifest. It needs pandas.

    Keywords are the options of `squall serve`.
    """
    try:
        import pandas  # noqa: F401
    except ImportError:
        raise ImportError("squall.load gives DataFrames, so it needs: pip install pandas") from None
    paths = {"restore_model_path": model, "part_config": graph}
    return ServedModel({"max_body_size": "1G", **options, **paths})

"""`squall train`, `infer` and `embed` as functions. Keywords are the commands' options."""

import json
import os
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from . import _core
from .graph import PathName
from .program import run


@dataclass(frozen=True)
class Result:
    """The scores of the best model, and every event of the metrics file."""

    best_epoch: int | None
    val: dict[str, float]
    test: dict[str, float]
    events: list[dict[str, Any]] = field(repr=False)

    @property
    def losses(self) -> list[float]:
        """By step. One that was taken again after a restart counts once."""
        steps = {event["step"]: event["loss"] for event in self.events if event["event"] == "step"}
        return list(steps.values())


def _job(command: str, part_config: PathName, options: dict[str, object]) -> Result:
    workspace = Path(str(options.get("workspace", "."))).absolute()
    # The first host writes the metrics, and may share no other folder with this one.
    parent = workspace if os.access(workspace, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=".squall-", dir=parent) as folder:
        link = Path(folder) / "metrics.jsonl"
        given = {key: value for key, value in options.items() if key != "cf" or value is not None}
        run(command, given | {"part_config": part_config, "symlink_metrics": link})
        file = link.resolve()
        events = list(map(json.loads, file.read_text().splitlines())) if file.exists() else []
    if not events and not options.get("dry_run"):
        warnings.warn(f"the result is empty: only the first host has {file}", stacklevel=3)
    done = events[-1] if events and events[-1]["event"] == "done" else {}
    return Result(done.get("best_epoch"), done.get("val", {}), done.get("test", {}), events)


def train(part_config: PathName, cf: PathName | None = None, **options: object) -> Result:
    """Without a YAML config `cf`, give `task` and the other keys as keywords."""
    return _job("train", part_config, {"cf": cf, **options})


def infer(part_config: PathName, cf: PathName | None = None, **options: object) -> Result:
    """Evaluates the checkpoint in `restore_model_path`, and writes its predictions.

    The checkpoint describes its model, so this and `embed` need no `cf`.
    """
    return _job("infer", part_config, {"cf": cf, **options})


def embed(part_config: PathName, cf: PathName | None = None, **options: object) -> Result:
    """Writes the embeddings of the checkpoint in `restore_model_path`."""
    return _job("embed", part_config, {"cf": cf, **options})


def read_results(folder: PathName) -> pa.Table:
    """One type's predictions or, if it has none, its embeddings, as in `predictions/paper`."""
    for pattern in ("pred.predict-*.parquet", "embed-*.parquet"):
        if files := sorted(Path(folder).glob(pattern)):
            return pa.concat_tables(pq.read_table(file) for file in files)
    raise _core.InputError(
        f"{folder} holds no Parquet results. Name the folder of one node type or relation."
    )

"""`squall init`, `train`, `infer`, `embed` and `recommend`. Keywords are the commands' options."""

import json
import os
import re
import sys
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from . import _core
from .graph import PathName, require_local
from .program import run

_COLUMNS = ("emb", "pred", "class", "nid", "src_nid", "dst_nid")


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
        run(command, given | {"part_config": part_config, "symlink_metrics": link}, scratch=folder)
        file = link.resolve()
        events = list(map(json.loads, file.read_text().splitlines())) if file.exists() else []
    if not events and not options.get("dry_run"):
        warnings.warn(f"the result is empty: only the first host has {file}", stacklevel=3)
    done = events[-1] if events and events[-1]["event"] == "done" else {}
    return Result(done.get("best_epoch"), done.get("val", {}), done.get("test", {}), events)


def write_config(part_config: PathName, output: PathName, **options: object) -> Path:
    """Runs `squall init`, which writes a first config for the graph, and gives the file's path."""
    run("init", options | {"part_config": part_config, "output": output})
    return Path(output)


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


def recommend(part_config: PathName, output_dir: PathName, **options: object) -> None:
    """Writes each source's best destinations, by the checkpoint in `restore_model_path`."""
    python = {"index_python": sys.executable} if options.get("index") else {}
    _job("recommend", part_config, {**python, "output_dir": output_dir, **options})


def _recorded_facts(folder: Path, stem: str) -> dict[str, Any]:
    """What the record of the result folder says of these tables. A task's are a level deeper."""
    for top in (folder, *folder.parents[:2]):
        try:
            record = json.loads((top / ".squall-results.json").read_text())
        except (OSError, ValueError):
            continue
        if not record["is_whole"]:
            raise _core.InputError(
                f"the results in {top} are not whole: their job was killed while it put them in "
                "place, or is doing that now. Run it again."
            )
        return dict(record["tables"].get(str(folder.relative_to(top) / stem), {}))
    return {}


def _convert(cells: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    if kind == "vector":
        return pc.split_pattern(cells, ";").cast(pa.list_(pa.float32()))
    if kind == "integer":
        return cells.cast(pa.int64())
    if kind == "float":
        return cells.cast(pa.float32())
    # The writer put an apostrophe before text that a spreadsheet would take for a formula.
    return pc.replace_substring_regex(cells, r"^'([' ]*[=+\-@\t\r])", r"\1")


def _read_csv(file: Path, kinds: dict[str, str]) -> pa.Table:
    table = pyarrow.csv.read_csv(
        file,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys([*_COLUMNS, *kinds], pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return pa.table(
        {name: _convert(table[name], kinds.get(name, "text")) for name in table.column_names}
    )


def read_results(folder: PathName) -> pa.Table:
    """One type's predictions or, if it has none, its embeddings, as in `predictions/paper`.

    It also reads a folder of lists, or of the scores of pairs. CSV files give the same table as
    Parquet files do.
    """
    require_local(folder, "the folder of results")
    path = Path(folder).absolute()
    for stem in ("recommend", "scores", "pred.predict", "embed"):
        facts = _recorded_facts(path, stem)
        # Other names, such as embed-umap.csv, are the user's own files.
        pattern = re.compile(re.escape(stem) + r"-\d{5,}_\d{5,}")
        files = [file for file in sorted(path.glob("*")) if pattern.fullmatch(file.stem)]
        if tables := [pq.read_table(file) for file in files if file.suffix == ".parquet"]:
            return pa.concat_tables(tables)
        kinds = {"emb": "vector"} | facts.get("columns", {})
        if tables := [_read_csv(file, kinds) for file in files if file.suffix == ".csv"]:
            return pa.concat_tables(tables)
    raise _core.InputError(
        f"{folder} holds no Parquet or CSV results. Name the folder of one node type or relation."
    )

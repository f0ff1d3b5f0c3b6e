"""Embeds every node from all its neighbours, from launch to the last file.

Squall writes Parquet with the raw ids. GraphStorm stops at .pt files, since these ids need no map.
"""

import time

import pyarrow.parquet as pq
import torch
from construction import clear
from engines import (
    ONE_THREAD,
    PROGRAMS,
    Command,
    graphstorm_launch,
    pinned,
    run_isolated,
    squall_graph,
)
from workloads import SQUALL, Trial


def compare_inference(trial: Trial) -> None:
    model, output = trial.folder / "model", trial.folder / "embeddings"
    ours: Command = ["--part-config", squall_graph(trial, 1), "--cf", trial.config]
    saving: Command = ["--no-validation", "true", "--save-model-path", model]
    embedding: Command = ["--restore-model-path", model, "--save-embed-path", output]
    engines: dict[str, tuple[Command, Command]] = {
        "Squall": (
            [SQUALL, "train", *ours, "--max-steps", "1"],
            [*pinned(1), SQUALL, "embed", *ours],
        ),
        "GraphStorm 0.5.0": (
            [
                *(*graphstorm_launch(trial, 1), "--do-nid-remap", "false"),
                *(PROGRAMS / "save_graphstorm.py", "--cf", trial.config),
            ],
            [*graphstorm_launch(trial, 1, "gs_gen_node_embedding"), "--cf", trial.config],
        ),
    }
    seconds, counts = [], set()
    for name, (save, embed) in engines.items():
        clear(model)
        run_isolated([*save, *saving], trial, ONE_THREAD)
        clear(output)
        start = time.monotonic()
        run_isolated([*embed, *embedding], trial, ONE_THREAD)
        seconds.append(time.monotonic() - start)
        rows = sum(pq.read_metadata(file).num_rows for file in output.glob("*/embed-*.parquet"))
        rows += sum(len(torch.load(file)) for file in output.glob("*/embed_nids-*.pt"))
        counts.add(rows)
        print(f"{name}: {rows} embeddings in {seconds[-1]:.1f} s", flush=True)
    if len(counts) > 1 or 0 in counts:
        raise SystemExit("error: the engines did not embed the same nodes")
    print(f"GraphStorm takes {seconds[1] / seconds[0]:.1f} times as long")

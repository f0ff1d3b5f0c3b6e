"""Test scores on public data sets, each a folder with a graph.json and perhaps a train.yaml."""

import json
import subprocess
import time
from pathlib import Path
from statistics import mean

from engines import Command
from workloads import ROOT, SQUALL

# GraphStorm 0.5.1 in three unseeded runs of each train.yaml, as recorded with the data.
GRAPHSTORM = {
    "cora": (0.748, 0.792, 0.750),
    "acm": (0.877, 0.891, 0.888),
    "imdb": (0.566, 0.576, 0.550),
    "tolokers": (0.804, 0.795, 0.811),
    "chameleon": (1.575, 1.501, 1.606),
    "ml-latest-small": (0.848, 0.847, 0.847),
}
EXAMPLES = ("cora", "acm", "aifb", "tolokers", "ml-latest-small", "fb15k-237")


def run_quietly(command: Command) -> None:
    subprocess.run(
        [SQUALL, *command, "--logging-level", "error"], check=True, stdout=subprocess.DEVNULL
    )


def score(tables: Path, config: Path, folder: Path, seeds: int) -> str:
    """The cells of a row: the metric, each seed's score, their mean, and the seconds of a run."""
    out = folder / "accuracy" / tables.name
    graph: Command = [
        "--conf-file",
        tables / "graph.json",
        "--output-dir",
        out,
        "--graph-name",
        "g",
    ]
    # Cora's table has each edge both ways already.
    run_quietly(["construct", *graph, f"--add-reverse-edges={tables.name != 'cora'}"])
    job: Command = ["--cf", config, "--part-config", out / "g.json", "--metrics-file", out / "run"]
    scores, start = [], time.monotonic()
    for seed in range(seeds):
        run_quietly(["train", *job, "--seed", str(seed)])
        done = json.loads((out / "run").read_text().splitlines()[-1])
        metric, value = next(iter(done["test"].items()))
        scores.append(value)
    seconds = (time.monotonic() - start) / seeds
    return f"{tables.name} | {metric} | {spell(scores)} | {seconds:.0f}"


def spell(scores: list[float]) -> str:
    return f"{', '.join(f'{value:.3f}' for value in scores)} | {mean(scores):.3f}"


def compare_accuracy(sets: Path, folder: Path, only: list[str] | None, seeds: int) -> None:
    print(
        "| Data | Metric | Squall | Mean | Seconds | GraphStorm | Mean |",
        "|---" * 7 + "|",
        sep="\n",
    )
    for name in only or GRAPHSTORM:
        ours = score(sets / name, sets / name / "train.yaml", folder, seeds)
        print(f"| {ours} | {spell(list(GRAPHSTORM[name]))} |", flush=True)


def run_examples(sets: Path, folder: Path, only: list[str] | None, seeds: int) -> None:
    print("| Data | Metric | By seed | Mean | Seconds |", "|---" * 5 + "|", sep="\n")
    for name in only or EXAMPLES:
        print(
            f"| {score(sets / name, ROOT / 'examples' / f'{name}.yaml', folder, seeds)} |",
            flush=True,
        )

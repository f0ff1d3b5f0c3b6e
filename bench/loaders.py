"""Batches with their features and labels, as fast as each library's loader can give them."""

import sys

from cluster import SSH, on_two_hosts
from engines import (
    ONE_THREAD,
    PROGRAMS,
    TUNED,
    Command,
    graphstorm_launch,
    peer_python,
    peer_variables,
    pinned,
    squall_graph,
    time_steps,
)
from watch import Watched, watch
from workloads import SQUALL, Trial


def ours(trial: Trial, parts: int) -> Command:
    return [sys.executable, PROGRAMS / "load_squall.py", trial.config, squall_graph(trial, parts)]


def on_one_core(trial: Trial) -> dict[str, Watched]:
    commands = {
        "Squall": ours(trial, 1),
        "PyG 2.7, tuned": [peer_python("pyg"), PROGRAMS / "load_pyg.py", trial.config],
        "DGL 2.3, tuned": [peer_python("graphstorm"), PROGRAMS / "load_dgl.py", trial.config],
    }
    return {name: time_steps([*pinned(1), *line], trial, TUNED) for name, line in commands.items()}


def on_the_test_bed(trial: Trial) -> dict[str, Watched]:
    variables = {**peer_variables(trial), **ONE_THREAD, **TUNED}
    flags: Command = [
        *("--extra-envs", *(f"{name}={value}" for name, value in variables.items())),
        *(*SSH, "--workspace", trial.tables),
    ]
    commands = {
        "Squall": [SQUALL, "launch", *flags, "--", *ours(trial, 2)],
        "DistDGL 2.3, tuned": [
            *(*graphstorm_launch(trial, 2), *flags),
            *(PROGRAMS / "load_distdgl.py", trial.config),
        ],
    }
    results = {}
    for name, command in commands.items():
        with on_two_hosts(command, trial) as (job, bytes_so_far):
            results[name] = watch(job, trial, bytes_so_far)
    return results


def compare_loaders(trials: list[Trial]) -> None:
    print(
        "| Workload | Hosts | Loader | ms a batch | Times Squall's | Edges | Rows of features |",
        "|---" * 7 + "|",
        sep="\n",
    )
    for trial in trials:
        for hosts, measure in enumerate((on_one_core, on_the_test_bed), 1):
            results = measure(trial)
            for name, run in results.items():
                ratio = run.milliseconds / results["Squall"].milliseconds
                times = f"{run.milliseconds:.1f} | {ratio:.2f}"
                sizes = f"{run.mean_of('edges'):.0f} | {run.mean_of('rows'):.0f}"
                print(f"| `{trial.workload.name}` | {hosts} | {name} | {times} | {sizes} |")

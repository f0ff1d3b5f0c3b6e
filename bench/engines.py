"""Runs one engine on one trial. Each function returns the seconds of the timed steps."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from workloads import ROOT, SQUALL, Trial

PROGRAMS = ROOT / "bench" / "programs"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# Stops glibc from handing each large temporary back to the kernel.
TUNED = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}
PEER_DEADLINE_SECONDS = 3600

Command = Sequence[str | Path]


@cache
def peer_python(name: str) -> Path:
    """Installs a peer's environment on first use."""
    prefix = ROOT / ".peers" / name
    file = ROOT / "bench" / "environments" / f"{name}.yml"
    subprocess.run([ROOT / "tools" / "make-env", file, prefix], check=True)
    python = prefix / "bin" / "python"
    if name == "graphstorm":
        # Release 0.5.1 imports a package that it does not declare.
        install = ["install", "--quiet", "--root-user-action=ignore", "--no-deps"]
        subprocess.run([python, "-m", "pip", *install, "graphstorm==0.5.0"], check=True)
    return python


def run_isolated(command: Command, trial: Trial, result: Path, env: Mapping[str, str]) -> None:
    """Runs a peer until it has written `result`, in namespaces of its own.

    GraphStorm's launcher ends processes by name, and importing `ogb` goes online.
    """
    namespaces = ["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", "--net"]
    setup = 'ip link set lo up && mount -t tmpfs -o size=90% tmpfs /dev/shm && "$@"'
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    env = {**os.environ, "PATH": path, "USE_TF": "0", "DGLBACKEND": "pytorch", **env}
    log = trial.folder / "peer.log"
    result.unlink(missing_ok=True)
    with log.open("w") as output:
        process = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-c", setup, "sh", *command],
            cwd=trial.tables,
            env=env,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PEER_DEADLINE_SECONDS
        while process.poll() is None and not result.exists() and time.monotonic() < deadline:
            time.sleep(0.5)
    finally:
        process.kill()
        process.wait()
    if not result.exists():
        raise SystemExit(f"error: the peer gave no result. Its output is in {log}")


def time_peer(command: Command, trial: Trial, env: Mapping[str, str]) -> list[float]:
    result = trial.folder / "seconds.json"
    clock = {"BENCH_STEPS": str(trial.warm_up + trial.steps), "BENCH_RESULT": str(result)}
    run_isolated(command, trial, result, {**ONE_THREAD, **clock, **env})
    seconds: list[float] = json.loads(result.read_text())
    return seconds[trial.warm_up :]


def squall(trial: Trial) -> list[float]:
    quiet = ["--logging-level", "warning"]
    metrics = trial.folder / f"{trial.workload.name}.jsonl"
    # The last steps would have nothing left to sample ahead, so they are not timed.
    steps = trial.warm_up + trial.steps + 3
    # One core also for the thread that samples ahead.
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    files: Command = ["--cf", trial.config, "--part-config", squall_graph(trial, 1)]
    limits = ["--max-steps", str(steps), "--num-epochs", "1000", "--no-validation", *quiet]
    subprocess.run(
        [*pinned, SQUALL, "train", *files, *limits, "--metrics-file", metrics],
        env={**os.environ, **ONE_THREAD},
        check=True,
    )
    events = [json.loads(line) for line in metrics.read_text().splitlines()]
    timed = [event for event in events if event["event"] == "step"][trial.warm_up :][: trial.steps]
    sizes = ("first_layer_dests", "edges", "inputs", "learnable_inputs")
    means = (f"{size} {sum(event[size] for event in timed) // len(timed)}" for size in sizes)
    print(f"  a step samples: {', '.join(means)}")
    return [event["seconds"] for event in timed]


def graphstorm_graph(trial: Trial, parts: int) -> Path:
    graph = trial.folder / f"graphstorm-{parts}"
    built = graph / "built"
    if not built.exists():
        construct: Command = [
            peer_python("graphstorm"),
            "-m",
            "graphstorm.gconstruct.construct_graph",
        ]
        then_mark: Command = ["sh", "-c", '"$@" && touch "$0"', built]
        run_isolated(
            [*then_mark, *construct, *trial.construct_flags(graph, parts)], trial, built, {}
        )
    return graph / "graph.json"


def squall_graph(trial: Trial, parts: int) -> Path:
    graph = trial.folder / f"squall-{parts}"
    flags = trial.construct_flags(graph, parts)
    subprocess.run([SQUALL, "construct", *flags, "--logging-level", "warning"], check=True)
    return graph / "graph.json"


def graphstorm(trial: Trial, env: Mapping[str, str]) -> list[float]:
    python = peer_python("graphstorm")
    links = trial.workload.predicts_links
    command: Command = [
        *(python, "-m", "graphstorm.run.launch", "--part-config", graphstorm_graph(trial, 1)),
        *("--num-trainers", "1", "--num-omp-threads", "1", "--num-server-threads", "1"),
        *("--graph-format", "csc,coo" if links else "csc", "--do-nid-remap", "false"),
        *(PROGRAMS / "run_graphstorm.py", "--cf", trial.config),
        *("--num-epochs", "1000", "--no-validation", "true"),
    ]
    return time_peer(command, trial, {**env, "BENCH_PROGRAM": "gsgnn_lp" if links else "gsgnn_np"})


def library(environment: str, program: str, trial: Trial) -> list[float]:
    return time_peer([peer_python(environment), PROGRAMS / program, trial.config], trial, TUNED)


@dataclass(frozen=True)
class Peer:
    title: str
    run: Callable[[Trial], list[float]]
    predicts_links: bool = True


PEERS = {
    "graphstorm": Peer("GraphStorm 0.5.0 as shipped", partial(graphstorm, env={})),
    "graphstorm-tuned": Peer("GraphStorm 0.5.0, tuned", partial(graphstorm, env=TUNED)),
    "dgl": Peer("DGL 2.3, tuned", partial(library, "graphstorm", "run_dgl.py"), False),
    "pyg": Peer("PyG 2.7, tuned", partial(library, "pyg", "run_pyg.py"), False),
}

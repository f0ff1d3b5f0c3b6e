"""Builds a trial's graphs, and runs one engine on it."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from watch import DEADLINE_SECONDS, Watched, watch
from workloads import ROOT, SQUALL, Trial

PROGRAMS = ROOT / "bench" / "programs"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# Stops glibc from handing each large temporary back to the kernel.
TUNED = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}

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


def isolated(command: Command) -> Command:
    """In namespaces of its own, whose end is the end of all its processes.

    GraphStorm's launcher ends processes by name, and importing `ogb` goes online.
    """
    namespaces = ["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", "--net"]
    setup = 'ip link set lo up && mount -t tmpfs -o size=90% tmpfs /dev/shm && "$@"'
    return ["unshare", *namespaces, "sh", "-c", setup, "sh", *command]


@contextmanager
def started(
    command: Command, trial: Trial, env: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    trial.events.unlink(missing_ok=True)
    with trial.log.open("w") as output:
        job = subprocess.Popen(
            command,
            cwd=trial.tables,
            env={**os.environ, "PATH": path, **peer_variables(trial), **env},
            stdout=output,
            stderr=output,
        )
    try:
        yield job
    finally:
        job.kill()
        job.wait()


def peer_variables(trial: Trial) -> dict[str, str]:
    return {
        "USE_TF": "0",
        "DGLBACKEND": "pytorch",
        "BENCH_RESULT": str(trial.events),
        "BENCH_PROGRAM": "gsgnn_lp" if trial.workload.predicts_links else "gsgnn_np",
    }


def run_isolated(command: Command, trial: Trial, env: Mapping[str, str]) -> None:
    with started(isolated(command), trial, env) as job:
        if job.wait(DEADLINE_SECONDS) != 0:
            raise SystemExit(f"error: the job failed. Its output is in {trial.log}")


def time_steps(command: Command, trial: Trial, env: Mapping[str, str]) -> Watched:
    with started(isolated(command), trial, {**ONE_THREAD, **env}) as job:
        return watch(job, trial)


def pinned(cores: int) -> Command:
    """The thread that samples ahead gets no core of its own."""
    return ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]


def squall_job(trial: Trial, parts: int) -> Command:
    files: Command = ["--part-config", squall_graph(trial, parts), "--metrics-file", trial.events]
    return [SQUALL, "train", *trial.job_flags, *files]


def squall(trial: Trial, threads: int = 1) -> Watched:
    command = [*pinned(threads), *squall_job(trial, 1)]
    return time_steps(command, trial, {"OMP_NUM_THREADS": str(threads)})


def graphstorm_graph(trial: Trial, parts: int) -> Path:
    graph = trial.folder / f"graphstorm-{parts}"
    if not (graph / "built").exists():
        construct: Command = [peer_python("graphstorm"), PROGRAMS / "run_gconstruct.py"]
        run_isolated([*construct, *trial.construct_flags(graph, parts)], trial, {})
        (graph / "built").touch()
    return graph / "graph.json"


def squall_graph(trial: Trial, parts: int) -> Path:
    graph = trial.folder / f"squall-{parts}"
    if not (graph / "graph.json").exists():
        flags = trial.construct_flags(graph, parts)
        subprocess.run([SQUALL, "construct", *flags, "--logging-level", "warning"], check=True)
    return graph / "graph.json"


def graphstorm_launch(trial: Trial, parts: int, module: str = "launch") -> Command:
    return [
        *(peer_python("graphstorm"), "-m", f"graphstorm.run.{module}"),
        *("--part-config", graphstorm_graph(trial, parts)),
        *("--num-trainers", "1", "--num-omp-threads", "1", "--num-server-threads", "1"),
        *("--graph-format", "csc,coo" if trial.workload.predicts_links else "csc"),
    ]


def graphstorm(trial: Trial, env: Mapping[str, str]) -> Watched:
    program: Command = [PROGRAMS / "run_graphstorm.py", *trial.job_flags]
    return time_steps([*graphstorm_launch(trial, 1), *program], trial, env)


def library(environment: str, program: str, trial: Trial) -> Watched:
    return time_steps([peer_python(environment), PROGRAMS / program, trial.config], trial, TUNED)


@dataclass(frozen=True)
class Peer:
    title: str
    run: Callable[[Trial], Watched]
    # Empty for all.
    workloads: tuple[str, ...] = ("mag_nc", "papers_nc")


PEERS = {
    "graphstorm": Peer("GraphStorm 0.5.0 as shipped", partial(graphstorm, env={}), ()),
    "graphstorm-tuned": Peer("GraphStorm 0.5.0, tuned", partial(graphstorm, env=TUNED)),
    "graphbolt": Peer("GraphBolt 2.3, tuned", partial(library, "graphstorm", "run_graphbolt.py")),
    "dgl": Peer("DGL 2.3, tuned", partial(library, "graphstorm", "run_dgl.py")),
    "pyg": Peer("PyG 2.7, tuned", partial(library, "pyg", "run_pyg.py")),
}

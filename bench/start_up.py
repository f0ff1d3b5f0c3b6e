"""Times launch to the end of the first step, over ssh on two hosts of the test bed."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from engines import (
    PEER_DEADLINE_SECONDS,
    PROGRAMS,
    Command,
    graphstorm_graph,
    peer_python,
    squall_graph,
)
from workloads import ROOT, SQUALL, Trial

RUNS = 3


def time_launch(command: Command, trial: Trial, stepped: Callable[[], bool]) -> float:
    """Each run has a test bed of its own, whose end is the end of all that the job left behind."""
    testbed = ROOT / "tools" / "testbed"
    log = trial.folder / "start-up.log"
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        state = Path(folder) / "bed"
        env = {**os.environ, "TESTBED_DIR": str(state), "USE_TF": "0", "DGLBACKEND": "pytorch"}
        subprocess.run([testbed, "up", "2"], env=env, check=True, stdout=output)
        (trial.tables / "ip_list.txt").write_text((state / "ip_list.txt").read_text())
        start = time.monotonic()
        job = subprocess.Popen(
            [testbed, "exec", "nid002326", *command],
            cwd=trial.tables,
            env=env,
            stdout=output,
            stderr=output,
        )
        try:
            while not stepped():
                if job.poll() is not None or time.monotonic() - start > PEER_DEADLINE_SECONDS:
                    raise SystemExit(f"error: the job took no step. Its output is in {log}")
                time.sleep(0.01)
            return time.monotonic() - start
        finally:
            subprocess.run([testbed, "down"], env=env, check=True)
            job.wait()


def compare_start_up(trial: Trial) -> None:
    result = trial.folder / "first-step"
    cluster = ["--ip-config", "ip_list.txt", "--ssh-port", "2222", "--num-trainers", "1"]
    cluster += ["--num-omp-threads", "1", "--workspace", str(trial.tables)]
    clock = ["BENCH_PROGRAM=gsgnn_np", "BENCH_STEPS=1", f"BENCH_RESULT={result}"]
    commands: dict[str, Command] = {
        "Squall": [
            *(SQUALL, "train", "--part-config", squall_graph(trial, 2)),
            *cluster,
            *("--cf", trial.config, "--metrics-file", result),
        ],
        "GraphStorm 0.5.0": [
            *(peer_python("graphstorm"), "-m", "graphstorm.run.launch"),
            *("--extra-envs", "USE_TF=0", "DGLBACKEND=pytorch", *clock, *cluster),
            *("--part-config", graphstorm_graph(trial, 2)),
            *(PROGRAMS / "run_graphstorm.py", "--cf", trial.config),
        ],
    }
    medians = []
    for name, command in commands.items():
        seconds = []
        for _ in range(RUNS):
            result.unlink(missing_ok=True)
            seconds.append(
                time_launch(command, trial, lambda: result.exists() and result.stat().st_size > 0)
            )
        medians.append(median(seconds))
        print(f"{name}: {', '.join(f'{one:.1f}' for one in seconds)} s to the first step")
    print(f"GraphStorm's median is {medians[1] / medians[0]:.1f} times Squall's")

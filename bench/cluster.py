"""Squall beside GraphStorm over ssh, on two hosts of the test bed with a METIS partition each."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from engines import PROGRAMS, Command, graphstorm_launch, peer_variables, squall_job, started
from watch import Watched, await_steps, watch
from workloads import ROOT, Trial

TESTBED = ROOT / "tools" / "testbed"
HOSTS = ("nid002326", "nid002327")
SSH = ("--ip-config", "ip_list.txt", "--ssh-port", "2222")
START_UP_RUNS = 3


def commands(trial: Trial) -> dict[str, Command]:
    cluster: Command = [*SSH, "--workspace", trial.tables]
    variables = [f"{name}={value}" for name, value in peer_variables(trial).items()]
    return {
        "Squall": [*squall_job(trial, 2), *cluster, "--num-omp-threads", "1"],
        "GraphStorm 0.5.0": [
            *graphstorm_launch(trial, 2),
            *("--extra-envs", *variables, *cluster),
            *(PROGRAMS / "run_graphstorm.py", *trial.job_flags),
        ],
    }


@contextmanager
def on_two_hosts(
    command: Command, trial: Trial, rate: str | None = None
) -> Iterator[tuple["subprocess.Popen[bytes]", Callable[[], int]]]:
    """Gives the job, and a count of the bytes that have passed between the hosts either way.

    Each run has a test bed of its own, whose end is the end of all that the job left behind.
    """
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder) / "bed"
        env = {**os.environ, "TESTBED_DIR": str(state)}
        subprocess.run([TESTBED, "up", "2"], env=env, check=True, stdout=subprocess.DEVNULL)
        try:
            (trial.tables / "ip_list.txt").write_text((state / "ip_list.txt").read_text())
            for host in HOSTS if rate else ():
                shape = f"tc qdisc add dev eth0 root tbf rate {rate} burst 256kb latency 50ms"
                subprocess.run([TESTBED, "exec", host, *shape.split()], env=env, check=True)
            init = (state / "hosts" / HOSTS[0] / "init").read_text().split()[0]

            def bytes_so_far() -> int:
                counts = Path(f"/proc/{init}/net/dev").read_text().split("eth0:")[1].split()
                return int(counts[0]) + int(counts[8])

            with started([TESTBED, "exec", HOSTS[0], *command], trial, env) as job:
                yield job, bytes_so_far
        finally:
            subprocess.run([TESTBED, "down"], env=env, check=True)


def compare_on_two_hosts(trials: list[Trial]) -> None:
    print(
        "| Workload | Link | Engine | ms a step | MB a step | Summed PSS, MB |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for trial in trials:
        for rate in (None, "1gbit"):
            results: dict[str, Watched] = {}
            for name, command in commands(trial).items():
                with on_two_hosts(command, trial, rate) as (job, bytes_so_far):
                    results[name] = watch(job, trial, bytes_so_far)
            figures = {
                name: [one.milliseconds, one.bytes_in_step / 1e6, one.pss_bytes / 1e6]
                for name, one in results.items()
            }
            figures["Ratio"] = [
                theirs / ours for ours, theirs in zip(*figures.values(), strict=True)
            ]
            for name, values in figures.items():
                cells = " | ".join(f"{value:.1f}" for value in values)
                print(
                    f"| `{trial.workload.name}` | {rate or 'unshaped'} | {name} | {cells} |",
                    flush=True,
                )


def compare_start_up(trial: Trial) -> None:
    """From launch to the end of the first step."""
    medians = []
    for name, command in commands(trial).items():
        seconds = []
        for _ in range(START_UP_RUNS):
            with on_two_hosts(command, trial) as (job, _):
                start = time.monotonic()
                await_steps(job, trial, 1)
                seconds.append(time.monotonic() - start)
        medians.append(median(seconds))
        print(f"{name}: {', '.join(f'{one:.1f}' for one in seconds)} s to the first step")
    print(f"GraphStorm's median is {medians[1] / medians[0]:.1f} times Squall's")

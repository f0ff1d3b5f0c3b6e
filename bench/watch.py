"""Watches a running job from outside, in the same way for every engine."""

import json
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import psutil
from workloads import Trial

DEADLINE_SECONDS = 3600
# A fast engine goes on for this long, so that its mean is as steady as a slow one's.
LEAST_SECONDS = 5


@dataclass(frozen=True)
class Watched:
    steps: list[dict[str, Any]]
    pss_bytes: int
    bytes_in_step: float

    def mean_of(self, field: str) -> float:
        return float(mean(step[field] for step in self.steps))

    @property
    def milliseconds(self) -> float:
        return 1000 * self.mean_of("seconds")


def read_events(file: Path, kind: str) -> list[dict[str, Any]]:
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def summed_pss(folder: Path) -> int:
    """Of the processes that work in a folder."""
    total = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(folder):
                total += process.memory_full_info().pss
    return total


def await_steps(job: "subprocess.Popen[bytes]", trial: Trial, count: int) -> int:
    """Returns how many steps there are once there are that many."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while True:
        taken = trial.events.read_bytes().count(b'"seconds"') if trial.events.exists() else 0
        if taken >= count:
            return taken
        if job.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"error: the job took too few steps. Its output is in {trial.log}")
        time.sleep(0.02)


def watch(
    job: "subprocess.Popen[bytes]", trial: Trial, bytes_so_far: Callable[[], int] = int
) -> Watched:
    """The job works in the trial's tables, and logs its steps to the trial's events."""
    first, start = await_steps(job, trial, trial.warm_up), bytes_so_far()
    time.sleep(LEAST_SECONDS)
    so_far = await_steps(job, trial, first + trial.steps - 1)
    last, end = await_steps(job, trial, so_far + 1), bytes_so_far()
    steps = read_events(trial.events, "step")[first:last]
    return Watched(steps, summed_pss(trial.tables), (end - start) / (last - first))

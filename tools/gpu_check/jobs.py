"""Runs the programs of a check within its time, and keeps the verdicts."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# One command gets no more than this, so that one that hangs leaves time for the others.
COMMAND_SECONDS = 120
TEXTS = Path(__file__).resolve().parents[2] / "tests" / "samples" / "text"


class CheckError(Exception):
    pass


@dataclass
class Job:
    """A finished job's log and events."""

    log: str
    events: list[dict[str, Any]]

    def of(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event["event"] == kind]

    def of_steps(self, field: str) -> list[float]:
        return [step[field] for step in self.of("step")]


class Jobs:
    """Several threads may use it at once."""

    def __init__(self, program: Path, folder: Path, deadline: float) -> None:
        """`deadline` is a reading of `time.monotonic`."""
        self.program, self.folder, self.deadline = program, folder, deadline
        self.failures: list[str] = []
        self._locks: dict[Path, threading.Lock] = {}
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)

    def run(
        self, command: list[str | Path], env: dict[str, str] | None = None, cwd: Path | None = None
    ) -> "subprocess.CompletedProcess[str]":
        seconds = min(COMMAND_SECONDS, self.deadline - time.monotonic())
        if seconds < 1:
            message = "there was no time left for it"
            raise CheckError(message)
        result = subprocess.run(
            ["timeout", "--kill-after=5", f"{seconds:.0f}", *command],
            env=os.environ | (env or {}),
            cwd=cwd,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            said = "\n".join((result.stdout + result.stderr).splitlines()[-30:])
            message = f"exit status {result.returncode}\n{said}"
            raise CheckError(message)
        return result

    def tables(self, shape: str, scale: float) -> Path:
        """Generated on first use, with their graph in `graph`."""
        tables = self.folder / f"{shape}-{scale:g}"
        with self._locks.setdefault(tables, threading.Lock()):
            if not (tables / "graph" / "g.json").exists():
                if shape == "texts":
                    shutil.copytree(TEXTS, tables, dirs_exist_ok=True)
                else:
                    self.run([self.program, "generate", shape, tables, "--scale", f"{scale:f}"])
                flags = "--conf-file graph.json --output-dir graph --graph-name g"
                self.run(
                    [self.program, "construct", *flags.split(), "--add-reverse-edges"], cwd=tables
                )
        return tables

    def train(
        self, tables: Path, config: str, flags: str, env: dict[str, str] | None = None
    ) -> Job:
        with tempfile.TemporaryDirectory(dir=self.folder) as own:
            file = Path(own) / "events.jsonl"
            usual = f"--cf {config}.yaml --part-config graph/g.json --num-epochs 1000 {flags}"
            log = self.run(
                [self.program, "train", *usual.split(), "--metrics-file", file], env, tables
            ).stderr
            return Job(log, [json.loads(line) for line in file.read_text().splitlines()])

    def check(self, name: str, attempt: Callable[[], str]) -> None:
        """`attempt` gives what it found, or raises CheckError."""
        start, verdict = time.monotonic(), "ok"
        try:
            found = attempt()
        except CheckError as error:
            verdict, found = "FAILED", str(error)
            self.failures.append(name)
        print(
            f"{verdict:6} {time.monotonic() - start:5.1f} s  {name}: {found}\n", end="", flush=True
        )

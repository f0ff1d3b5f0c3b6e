"""One job, one fault, and the promises that must hold afterwards."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from faults import FAULTS, FILLER, Scene
from processes import Job, wait_until
from small_jobs import Outcome, References, Workload, outcome_of, weights_of

SECONDS_TO_END, SECONDS_TO_CLEAR = 90, 20


class BrokenPromiseError(Exception):
    pass


class TooLateError(Exception):
    """The job ended before its fault, so it has shown nothing."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BrokenPromiseError(otherwise)


@contextmanager
def small_disk(folder: Path) -> Iterator[Path]:
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def files_in(folder: Path) -> set[int]:
    """Their inodes, which stay the same when they are moved into place."""
    found = set()
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            found |= files_in(Path(entry)) if entry.is_dir() else {entry.inode()}
    return found


def await_end(job: Job) -> int:
    try:
        require(wait_until(job.has_ended, SECONDS_TO_END), "the job hangs")
        require(wait_until(lambda: not job.processes(), SECONDS_TO_CLEAR), "a process is left")
    finally:
        job.kill()
    return job.launcher.returncode


class Trial:
    def __init__(self, seed: int, references: References, folder: Path, span: float) -> None:
        """The fault comes within the first `span` of the job's time, or of its files."""
        self.span = span
        self.rng, self.references, self.folder = Random(seed), references, folder
        self.workload = Workload.draw(self.rng)
        self.reference = references.of(self.workload)
        #: What happened, for the report.
        self.story = [str(self.workload)]
        self.log = ""

    def run(self) -> None:
        inputs = shutil.copytree(self.references.inputs, self.folder / "inputs")
        with small_disk(self.folder / "disk") as disk:
            output = disk / "output"
            earlier = self._lay_earlier_output(output)
            line = self.workload.line(self.references.program, inputs, output)
            job = Job(line, self.folder)
            scene = Scene(job, self.rng, disk, output, lambda: self._files(inputs, output))
            try:
                self._disturb(scene, earlier)
            finally:
                job.kill()
                self.log = job.output()
            (disk / FILLER).unlink(missing_ok=True)
            self._run_again(Job(line, self.folder), scene)

    def _lay_earlier_output(self, output: Path) -> Outcome:
        """Half of the jobs that can do so write over another graph or another model's results."""
        if self.workload.command == "train" or self.rng.random() < 0.5:
            return {}
        earlier = self.references.of(self.workload, seed=1)
        shutil.copytree(earlier.folder, output)
        self.story.append("over an earlier output")
        return earlier.outcome

    def _files(self, inputs: Path, output: Path) -> list[Path]:
        if self.workload.command == "construct":
            return [*inputs.glob("*.parquet"), inputs / "graph.json"]
        restored = inputs / self.workload.task / "model/epoch-2"
        folders = [restored] if self.workload.restores else output.glob("model/epoch-*")
        saved = [
            file for one in folders for file in one.glob("*") if (one / "checkpoint.json").exists()
        ]
        return [*inputs.glob("graph/*/*.squall"), *saved[-6:]]

    def _await_moment(self, job: Job, output: Path) -> str:
        """Writing takes little of a job's time, so half of the faults wait for files to appear."""
        share = self.span * self.rng.random()
        if self.rng.random() < 0.5:
            wait_until(job.has_ended, share * self.reference.seconds)
            return f"after {share * self.reference.seconds:.2f} s"
        count, start = 1 + int(share * len(files_in(self.reference.folder))), files_in(output)
        seen: set[int] = set()

        def has_written() -> bool:
            seen.update(files_in(output) - start)
            return len(seen) >= count or job.has_ended()

        wait_until(has_written, SECONDS_TO_END)
        return f"after {count} files"

    def _disturb(self, scene: Scene, earlier: Outcome) -> None:
        job, model = scene.job, scene.output / "model"
        moment = self._await_moment(job, scene.output)
        if job.has_ended():
            require(job.launcher.returncode == 0, "the job fails undisturbed")
            raise TooLateError
        finished = {info.parent.name for info in model.glob("epoch-*/checkpoint.json")}
        self.story.append(f"{self.rng.choice(FAULTS)(scene)} {moment}")
        status = await_end(job)
        self.story.append(f"exit {status}")
        require(status != 1 or "error: " in job.output(), "the job failed without saying why")
        if job.launcher.returncode >= 0:
            require(not any(job.scratch.iterdir()), "a scratch file is left")
        if not scene.has_removed:
            kept = {name.split("/")[0] for name in weights_of(model)}
            require(finished <= kept, f"the checkpoints {finished - kept} are lost")
        outcome = outcome_of(scene.output)
        if status == 0 and not scene.has_removed:
            require(outcome == self.reference.outcome, "exit 0 with a wrong result")
        for part in earlier if not scene.has_removed else ():
            require(part in outcome, f"the earlier {part} and the new are both lost")
        for part, found in outcome.items() if not scene.has_removed else ():
            wholes = (self.reference.outcome.get(part), earlier.get(part))
            require(found in wholes, f"the {part} folder passes for whole, and is not")

    def _run_again(self, job: Job, scene: Scene) -> None:
        try:
            status = await_end(job)
        finally:
            self.log += "\nStarted again:\n" + job.output()
        self.story.append(f"then exit {status}")
        if scene.damaged and status == 2:
            require(scene.damaged.name in job.output(), "the damaged file is not named")
            return
        # No other checkpoint may stand in for a best one that the fault has removed.
        gone = re.search(r"its best checkpoint, (\S+), which is gone", job.output())
        if scene.has_removed and status == 2 and gone and not Path(gone[1]).exists():
            return
        require(status == 0, "the job cannot be run again")
        require(outcome_of(scene.output) == self.reference.outcome, "the second result is wrong")
        last = {name for name in self.reference.weights if name.startswith("epoch-2/")}
        weights = weights_of(scene.output / "model")
        for name in last if not scene.damaged else ():
            require(weights.get(name) == self.reference.weights[name], f"{name} has other weights")

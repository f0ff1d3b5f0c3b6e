"""The benchmark's workloads, and their tables."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SQUALL = ROOT / "build" / "bin" / "squall"


@dataclass(frozen=True)
class Workload:
    name: str
    shape: str
    scale: float
    config: str
    encoder: str = "rgcn"

    @property
    def predicts_links(self) -> bool:
        return self.config == "mag_lp"


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("mag_nc", "mag", 1, "mag_nc"),
        Workload("mag_lp", "mag", 1, "mag_lp"),
        Workload("papers_nc", "papers", 0.01, "papers_nc"),
        Workload("mag_rgat", "mag", 1, "mag_nc", "rgat"),
        # On mag_nc GraphStorm's HGT fails, because institutions are sources and never destinations.
        Workload("papers_hgt", "papers", 0.01, "papers_nc", "hgt"),
        Workload("papers_sage", "papers", 0.01, "papers_nc", "sage"),
        Workload("papers_gat", "papers", 0.01, "papers_nc", "gat"),
    )
}


@dataclass(frozen=True)
class Trial:
    """One workload's files, and how long to run it."""

    workload: Workload
    folder: Path
    warm_up: int
    steps: int

    @property
    def tables(self) -> Path:
        return self.folder / "tables"

    @property
    def config(self) -> Path:
        return self.tables / f"{self.workload.config}.yaml"

    @property
    def events(self) -> Path:
        return self.folder / "events.jsonl"

    @property
    def log(self) -> Path:
        return self.folder / "job.log"

    @property
    def job_flags(self) -> list[str | Path]:
        """The flags that both Squall and GraphStorm train with, until they are stopped."""
        return [
            *("--cf", self.config, "--model-encoder-type", self.workload.encoder),
            *("--num-epochs", "1000", "--no-validation", "true"),
        ]

    def construct_flags(self, output: Path, parts: int) -> list[str | Path]:
        """The flags that both Squall and GraphStorm build the graph with."""
        return [
            *("--conf-file", self.tables / "graph.json", "--output-dir", output),
            *("--graph-name", "graph", "--num-parts", str(parts), "--add-reverse-edges"),
            *("--part-method", "metis" if parts > 1 else "random"),
        ]


def prepare(workload: Workload, folder: Path, shrink: float, warm_up: int, steps: int) -> Trial:
    scale = workload.scale / shrink
    trial = Trial(workload, folder / f"{workload.shape}-{scale:g}", warm_up, steps)
    if not (trial.tables / "graph.json").exists():
        command = ["generate", workload.shape, str(trial.tables), "--scale", str(scale)]
        subprocess.run([SQUALL, *command], check=True)
    return trial

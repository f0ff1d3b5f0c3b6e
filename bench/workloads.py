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
    predicts_links: bool = False


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("mag_nc", "mag", 1),
        Workload("mag_lp", "mag", 1, predicts_links=True),
        Workload("papers_nc", "papers", 0.01),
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
        return self.tables / f"{self.workload.name}.yaml"

    def construct_flags(self, output: Path, parts: int, method: str = "random") -> list[str | Path]:
        """The flags that both Squall and GraphStorm build the graph with."""
        return [
            *("--conf-file", self.tables / "graph.json", "--output-dir", output),
            *("--graph-name", "graph", "--num-parts", str(parts), "--add-reverse-edges"),
            *("--part-method", method),
        ]


def prepare(workload: Workload, folder: Path, shrink: float, warm_up: int, steps: int) -> Trial:
    scale = workload.scale / shrink
    trial = Trial(workload, folder / f"{workload.shape}-{scale:g}", warm_up, steps)
    if not (trial.tables / "graph.json").exists():
        command = ["generate", workload.shape, str(trial.tables), "--scale", str(scale)]
        subprocess.run([SQUALL, *command], check=True)
    return trial

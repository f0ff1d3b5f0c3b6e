"""The kernels and short training runs on the GPU, against the CPU."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

# By name: a generated graph, its config, and further flags.
MODELS = {
    "RGCN": ("mag", "mag_nc", "--dropout 0.2 --max-grad-norm 1 --gnn-norm layer"),
    "RGCN on links": ("mag", "mag_lp", "--num-negative-edges-eval 20"),
    "RGAT": ("mag", "mag_nc", "--model-encoder-type rgat"),
    "HGT": ("mag", "mag_nc", "--model-encoder-type hgt"),
    "GraphSAGE": ("papers", "papers_nc", "--model-encoder-type sage"),
    "GAT": ("papers", "papers_nc", "--model-encoder-type gat"),
    "GATv2": ("papers", "papers_nc", "--model-encoder-type gatv2"),
}
SCALES = {"mag": 0.002, "papers": 0.00002}
SHORT = "--max-steps 6 --global-batch-size 64 --hidden-size 32 --lr 0.001 --eval-fanout {}"


def run_briefly(
    command: list[str | Path], env: dict[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    """A command that hangs is ended, and has the status 124."""
    line = ["timeout", "--kill-after=10", "150", *command]
    return subprocess.run(
        line, env=os.environ | (env or {}), capture_output=True, text=True, check=False
    )


class JobError(Exception):
    pass


class Checks:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.failures: list[str] = []
        self.said = ""
        shutil.rmtree(folder, ignore_errors=True)

    def squall(self, *words: str | Path, env: dict[str, str] | None = None) -> None:
        result = run_briefly([self.program, *words], env)
        self.said = result.stderr
        if result.returncode != 0:
            raise JobError(f"exit status {result.returncode}\n{result.stderr}")

    def tables(self, shape: str, scale: float) -> Path:
        """Generated on first use, with their graph in `graph`."""
        tables = self.folder / f"{shape}-{scale:g}"
        if not tables.exists():
            self.squall("generate", shape, tables, "--scale", f"{scale:f}")
            files: list[str | Path] = [
                "--conf-file",
                tables / "graph.json",
                "--output-dir",
                tables / "graph",
            ]
            self.squall("construct", *files, "--graph-name", "g", "--add-reverse-edges")
        return tables

    def train(
        self, tables: Path, config: str, flags: str, env: dict[str, str] | None = None
    ) -> list[dict[str, Any]]:
        """Gives the steps' events."""
        events = self.folder / "events.jsonl"
        files: list[str | Path] = [
            "--cf",
            tables / f"{config}.yaml",
            "--part-config",
            tables / "graph" / "g.json",
        ]
        self.squall(
            "train",
            *files,
            "--num-epochs",
            "1000",
            "--metrics-file",
            events,
            *flags.split(),
            env=env,
        )
        return [
            one
            for one in map(json.loads, events.read_text().splitlines())
            if one["event"] == "step"
        ]

    def losses(self, model: str, more: str, env: dict[str, str] | None = None) -> list[float]:
        shape, config, flags = MODELS[model]
        short = SHORT.format("3,3" if shape == "mag" else "3,3,3")
        steps = self.train(
            self.tables(shape, SCALES[shape]), config, f"{short} {flags} {more}", env
        )
        return [step["loss"] for step in steps]

    def report(self, name: str, *, passed: bool, detail: str) -> None:
        print(f"{'ok    ' if passed else 'FAILED'} {name}: {detail}", flush=True)
        if not passed:
            self.failures.append(name)

    def compare(
        self,
        name: str,
        expected: list[float],
        flags: str = "",
        bound: float = 1e-3,
        env: dict[str, str] | None = None,
    ) -> list[float]:
        """A name starts with its model."""
        try:
            actual = self.losses(name.split(",")[0], f"--device cuda {flags}", env)
        except JobError as error:
            self.report(name, passed=False, detail=str(error))
            return []
        error_of_loss = max(
            abs(ours / theirs - 1) for ours, theirs in zip(actual, expected, strict=True)
        )
        sums = "".join(re.findall("; gradients go through .+", self.said))
        self.report(
            name,
            passed=error_of_loss <= bound,
            detail=f"losses differ by {error_of_loss:.0e}{sums}",
        )
        return actual

    def kernels(self) -> None:
        tests = self.program.with_name("squall_device_tests")
        if not tests.exists():
            print(f"       kernels: not checked one by one, since there is no {tests}")
            return
        result = run_briefly([tests])
        passed = result.returncode == 0 and "SKIPPED" not in result.stdout
        detail = result.stdout.splitlines()[-1] if passed else result.stdout + result.stderr
        self.report("kernels", passed=passed, detail=detail)

    def run(self) -> None:
        on_cpu = {"RGCN": self.losses("RGCN", "--device cpu")}
        print(f"ok     RGCN, on the CPU: the last loss is {on_cpu['RGCN'][-1]:.4f}", flush=True)
        try:
            self.losses("RGCN", "--device cuda --max-steps 1")
        except JobError as error:
            if "device is cuda, but" in self.said:
                raise SystemExit(self.said.splitlines()[-1]) from error
        print(*re.findall("Device: .+", self.said))
        self.kernels()
        on_gpu = {}
        for model in MODELS:
            on_cpu[model] = on_cpu.get(model) or self.losses(model, "--device cpu")
            on_gpu[model] = self.compare(model, on_cpu[model])
        for model in ("RGCN", "GAT"):
            self.compare(f"{model}, bit for bit again", on_gpu[model] or on_cpu[model], bound=0)
        first = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
        expected = on_cpu["RGCN"]
        self.compare("RGCN, nothing resident", expected, "--resident-size 0")
        self.compare("RGCN, two ranks on one GPU", expected, "--num-trainers 2", env=first)
        self.compare("RGCN, two ranks on any GPUs", expected, "--num-trainers 2")
        self.compare("RGCN, NCCL on one rank", expected, "--backend nccl")
        self.compare("RGCN, fp16 features", expected, "--feature-precision fp16", 0.02)
        self.compare("RGCN, bf16 products", expected, "--compute-precision bf16", 0.02)

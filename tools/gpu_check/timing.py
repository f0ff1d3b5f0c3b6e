"""A step of mag_nc on the GPU, in Squall and in PyG."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean

from checks import Checks, JobError
from kit import ROOT

STEPS, WARM_UP = 40, 8
FLAGS = {
    "fp32": "",
    "fp32, nothing resident": "--resident-size 0",
    "fp16 features and bf16 products": "--feature-precision fp16 --compute-precision bf16",
}


def time_pyg(tables: Path, device: str, kit: Path | None) -> float:
    """In milliseconds. The machine's own packages come before the kit's."""
    events = tables / "pyg.jsonl"
    paths = [*sys.path[1:], *([str(kit / "python")] if kit else [])]
    env = os.environ | {"BENCH_RESULT": str(events), "PYTHONPATH": ":".join(paths)}
    program = ROOT / "bench" / "programs" / "run_pyg_on_device.py"
    subprocess.run(
        [sys.executable, program, "mag_nc.yaml", device, str(STEPS)],
        cwd=tables,
        env=env,
        check=True,
        timeout=300,
    )
    return 1000 * mean(
        float(json.loads(line)["seconds"]) for line in events.read_text().splitlines()[WARM_UP:]
    )


def compare_with_pyg(checks: Checks, scale: float, kit: Path | None) -> None:
    tables = checks.tables("mag", scale)
    times = {}
    for name, flags in FLAGS.items():
        try:
            steps = checks.train(
                tables, "mag_nc", f"--device cuda --no-validation --max-steps {STEPS} {flags}"
            )
        except JobError as error:
            checks.report(f"timing {name}", passed=False, detail=str(error))
            continue
        times[name] = 1000 * mean(step["seconds"] for step in steps[WARM_UP:])
        breakdown = [line for line in checks.said.splitlines() if "A step of" in line][-1]
        print(f"Squall, {name}: {times[name]:.1f} ms a step. {breakdown}", flush=True)
    try:
        theirs = time_pyg(tables, "cuda", kit)
    except subprocess.SubprocessError as error:
        checks.report("timing PyG", passed=False, detail=str(error))
        return
    ratios = "; ".join(
        f"{theirs / ours:.2f} times Squall's in {name}" for name, ours in times.items()
    )
    print(f"PyG, on batches sampled beforehand: {theirs:.1f} ms a step, which is {ratios}")

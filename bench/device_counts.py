"""Counts what a step of mag_nc asks of a GPU, on the simulated device, and prints it as JSON.

Each figure is the difference between a longer and a shorter run, for one step of the busiest rank.
Further arguments go to `squall train`.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

SIMULATED = Path(__file__).resolve().parents[1] / "build" / "bin" / "squall_simulated"
# The first steps fill the device's queue.
FIRST_STEPS = 2


def run(tables: Path, gpus: int, steps: int, flags: list[str]) -> list[dict[str, float]]:
    """Gives each rank's counts."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        env = {
            "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(gpus))),
            "SIMULATED_DEVICE_BYTES": str(80 * 10**9),
            "SIMULATED_DEVICE_COUNTS": name,
        }
        job = "--cf mag_nc.yaml --part-config graph/g.json --device cuda --no-validation"
        job += f" --num-trainers {gpus} --max-steps {steps} --logging-level error"
        command: list[str | Path] = [SIMULATED, "train", *job.split(), *flags]
        command += ["--metrics-file", folder / "events.jsonl"]
        subprocess.run(command, cwd=tables, env=os.environ | env, check=True)
        events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
        (epoch,) = (event for event in events if event["event"] == "epoch")
        ranks = [json.loads(file.read_text()) for file in folder.glob("*.json")]
        ranks.sort(key=lambda counts: counts["device"])
        return [
            counts | {"tcp_bytes": totals["bytes_sent"], "tcp_rounds": totals["rounds"]}
            for counts, totals in zip(ranks, epoch["ranks"], strict=True)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "tables", type=Path, help="from generate mag, with its graph as graph/g.json"
    )
    parser.add_argument("--gpus", type=int, default=1)
    parser.add_argument(
        "--steps", type=int, default=3, help="how many more the longer run takes (3)"
    )
    arguments, flags = parser.parse_known_args()
    short, long = (
        run(arguments.tables, arguments.gpus, FIRST_STEPS + more, flags)
        for more in (0, arguments.steps)
    )
    counts = {
        name: max(after[name] - before[name] for before, after in zip(short, long, strict=True))
        / arguments.steps
        for name in short[0]
        if name != "device"
    }
    print(json.dumps(counts))


if __name__ == "__main__":
    main()

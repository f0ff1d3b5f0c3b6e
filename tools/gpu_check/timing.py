"""A step on the GPU, on each of Squall's paths and in the peers."""

import json
import sys
from functools import partial
from pathlib import Path
from statistics import mean

from jobs import CheckError, Jobs
from kit import ROOT

TARGET_MILLISECONDS, TARGET_RATIO = 3, 4
# By name: the config, the number of steps, and further flags. The first is the one with a target.
PATHS = {
    "mag_nc": ("mag_nc", 300, ""),
    "mag_nc with RGAT": ("mag_nc", 100, "--model-encoder-type rgat"),
    "mag_nc with HGT": ("mag_nc", 100, "--model-encoder-type hgt"),
    "mag_lp": ("mag_lp", 100, ""),
    "mag_nc, sampled on the CPU, with hot rows": ("mag_nc", 100, "--resident-size {partly}"),
    "mag_nc, nothing resident": ("mag_nc", 20, "--resident-size 0"),
}
# The learnable rows of the whole graph take 1.85 GB with Adam's state, and its features 0.38.
BYTES_FOR_HALF_THE_FEATURES = 2.04e9
# By name: the program, and the package that it needs.
PEERS = {
    "plain PyTorch": ("run_torch_on_device.py", "torch"),
    "PyG's layers": ("run_pyg_on_device.py", "torch_geometric"),
    "DGL": ("run_dgl_on_device.py", "dgl"),
}
PEER_STEPS = 60


def milliseconds(seconds: list[float]) -> float:
    """The mean of the steps, without the first fifth."""
    return 1000 * mean(seconds[len(seconds) // 5 :])


class Timing:
    def __init__(self, jobs: Jobs, scale: float, kit: Path | None, device: str) -> None:
        """`device` is where the peers run."""
        self.jobs, self.scale, self.device = jobs, scale, device
        # The machine's own packages come before the kit's.
        paths = [*sys.path[1:], *([str(kit / "python")] if kit else [])]
        self.env = {"PYTHONPATH": ":".join(paths)}
        self.ours: dict[str, float] = {}
        self.theirs: dict[str, float] = {}

    def steps(self, usual: int) -> int:
        return max(5, round(usual * min(1, self.scale)))

    def time_squall(self, name: str) -> str:
        config, steps, flags = PATHS[name]
        flags = flags.format(partly=round(self.scale * BYTES_FOR_HALF_THE_FEATURES))
        flags += f" --device cuda --no-validation --max-steps {self.steps(steps)}"
        job = self.jobs.train(self.jobs.tables("mag", self.scale), config, flags)
        self.ours[name] = milliseconds(job.of_steps("seconds"))
        phases = [line for line in job.log.splitlines() if "A step of" in line][-1].split(": ", 1)[
            1
        ]
        return f"{self.ours[name]:.2f} ms a step. The host: {phases}"

    def time_peer(self, name: str) -> str:
        program, package = PEERS[name]
        events = self.jobs.folder / f"{package}.jsonl"
        try:
            self.jobs.run(
                [
                    sys.executable,
                    ROOT / "bench" / "programs" / program,
                    "mag_nc.yaml",
                    self.device,
                    str(self.steps(PEER_STEPS)),
                ],
                self.env | {"BENCH_RESULT": str(events)},
                self.jobs.tables("mag", self.scale),
            )
        except CheckError as error:
            if package != "torch" and f"No module named '{package}'" in str(error):
                return "it is not installed"
            raise
        steps = map(json.loads, events.read_text().splitlines())
        self.theirs[name] = milliseconds([step["seconds"] for step in steps])
        return f"{self.theirs[name]:.2f} ms a step"

    def run(self) -> None:
        """One job at a time, with the most wanted first."""
        first, *others = PATHS
        self.jobs.check(f"timing {first}", partial(self.time_squall, first))
        for name in PEERS:
            self.jobs.check(f"timing {name}", partial(self.time_peer, name))
        for name in others:
            self.jobs.check(f"timing {name}", partial(self.time_squall, name))
        if first not in self.ours or not self.theirs:
            return
        ours, peer = self.ours[first], min(self.theirs, key=self.theirs.__getitem__)
        ratio = self.theirs[peer] / ours
        print(
            f"{first} takes {ours:.2f} ms. The fastest peer, {peer}, takes {ratio:.1f} times that."
        )
        if self.scale == 1:
            met = "meets" if ours <= TARGET_MILLISECONDS and ratio >= TARGET_RATIO else "misses"
            print(
                f"That {met} an H100's target: {TARGET_MILLISECONDS} ms and {TARGET_RATIO} times."
            )

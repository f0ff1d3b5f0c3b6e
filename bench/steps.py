"""A training step on one host: beside the peers, beside the machine's limit, and as a job grows."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

from engines import PEERS, Command, squall, squall_job, time_steps
from watch import Watched, read_events
from workloads import SQUALL, WORKLOADS, Trial, prepare

WIDTH = 128
ROW_BYTES = 4 * WIDTH


def limits(run: Watched, rates: dict[str, float]) -> dict[str, float]:
    """Milliseconds for an RGCN's arithmetic, and for the rows that it must touch.

    Each mean has a product forward and one for its weight's gradient. Each distinct input is read
    once, and a learnable one is updated with its two moments. The products for the rows' gradients,
    the sampling and the decoder are left out.
    """
    flops = 2 * 2 * WIDTH * WIDTH * run.mean_of("segments")
    read = ROW_BYTES * run.mean_of("inputs")
    updated = 3 * ROW_BYTES * run.mean_of("learnable_inputs")
    return {
        "arithmetic": flops / rates["gflops"] / 1e6,
        "memory": (read / rates["read_gb"] + updated / rates["update_gb"]) / 1e6,
    }


def compare_steps(trials: Iterable[Trial], peers: list[str]) -> None:
    measure = [SQUALL.with_name("squall_rates")]
    rates = json.loads(subprocess.run(measure, check=True, capture_output=True).stdout)
    print(f"One core: {rates}")
    print(
        "| Workload | Engine | ms a step | Times Squall's | Summed PSS, MB |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for trial in trials:
        name, ours = trial.workload.name, squall(trial)
        show_row(name, "Squall", ours, ours)
        if trial.workload.encoder == "rgcn":
            for kind, limit in limits(ours, rates).items():
                share = limit / ours.milliseconds
                print(f"| `{name}` | The limit of {kind} | {limit:.1f} | {share:.2f} | |")
            show_row(name, "Squall, two threads", squall(trial, 2), ours)
        for peer in (PEERS[key] for key in peers):
            if name in peer.workloads or not peer.workloads:
                try:
                    show_row(name, peer.title, peer.run(trial), ours)
                except SystemExit:
                    log = trial.log.rename(trial.log.with_name(f"{name}-failed.log"))
                    print(f"| `{name}` | {peer.title} | failed: see {log} | | |", flush=True)


def show_row(workload: str, engine: str, run: Watched, ours: Watched) -> None:
    figures = f"{run.milliseconds:.1f} | {run.milliseconds / ours.milliseconds:.2f}"
    print(f"| `{workload}` | {engine} | {figures} | {run.pss_bytes / 1e6:.0f} |", flush=True)


def show_growth(folder: Path, shrink: float, warm_up: int, steps: int) -> None:
    """Squall alone, on papers: ten times the graph, four ranks on a host, and more hosts."""
    small, large = (
        prepare(WORKLOADS["papers_nc"], folder, shrink / times, warm_up, steps) for times in (1, 10)
    )
    for trial in (small, large):
        run = squall(trial)
        edges = run.mean_of("edges")
        print(f"{trial.folder.name}: {run.milliseconds:.1f} ms a step of {edges:.0f} edges")
    for ranks in ("1", "4"):
        run = time_steps([*squall_job(large, 1), "--num-trainers", ranks], large, {})
        print(f"{large.folder.name} on {ranks} ranks: {run.pss_bytes / 1e6:.0f} MB of summed PSS")

    print(
        "| Hosts | Rounds a step | MB that a rank sends in a step | Cache hits |",
        "|---" * 4 + "|",
        sep="\n",
    )
    for hosts in (2, 4, 8):
        flags: Command = ["--simulate-hosts", str(hosts), "--max-steps", "10"]
        subprocess.run(
            [*squall_job(small, hosts), *flags, "--logging-level", "warning"], check=True
        )
        ranks_of_epoch = read_events(small.events, "epoch")[0]["ranks"]
        of_step = {
            name: mean(rank[name] / rank["steps"] for rank in ranks_of_epoch)
            for name in ranks_of_epoch[0]
        }
        hits = of_step["cache_hits"] / of_step["remote_inputs"]
        megabytes = of_step["bytes_sent"] / 1e6
        print(f"| {hosts} | {of_step['rounds']:.0f} | {megabytes:.1f} | {hits:.0%} |")

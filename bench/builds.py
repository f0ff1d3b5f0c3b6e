"""A training step of this build beside that of other builds of Squall, to find regressions."""

from collections.abc import Iterable
from pathlib import Path
from statistics import median

from engines import pinned, squall_job, time_steps
from watch import read_events
from workloads import SQUALL, Trial

ROUNDS = 5


def same_losses(ours: list[float], theirs: list[float]) -> str:
    pairs = list(zip(ours, theirs, strict=False))
    worst = max(abs(one - other) / abs(one) for one, other in pairs)
    return f"{'equal' if worst == 0 else f'within {worst:.0e}'} over {len(pairs)} steps"


def compare_builds(trials: Iterable[Trial], others: list[Path]) -> None:
    """The builds take turns, so that a slow spell of the machine falls on all of them."""
    print(
        "| Workload | Build | Median ms a step | Range | Times this build's | Losses |",
        "|---" * 6 + "|",
        sep="\n",
    )
    programs = [SQUALL, *(other.resolve() for other in others)]
    for trial in trials:
        times: dict[Path, list[float]] = {program: [] for program in programs}
        losses: dict[Path, list[float]] = {}
        for _ in range(ROUNDS):
            for program in programs:
                command = [*pinned(1), program, *squall_job(trial, 1)[1:]]
                times[program].append(time_steps(command, trial, {}).milliseconds)
                losses[program] = [step["loss"] for step in read_events(trial.events, "step")]
        for program, own in times.items():
            figures = f"{median(own):.1f} | {min(own):.1f} to {max(own):.1f}"
            ratio = median(own) / median(times[SQUALL])
            agreement = same_losses(losses[SQUALL], losses[program])
            row = f"`{trial.workload.name}` | {program} | {figures} | {ratio:.2f} | {agreement}"
            print(f"| {row} |", flush=True)

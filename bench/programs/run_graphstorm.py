"""GraphStorm's own training program, unchanged but for a clock on its optimiser."""

import os
import runpy
from pathlib import Path

import graphstorm
from graphstorm.model.gnn import GSOptimizer
from step_clock import StepClock

clock = StepClock()
plain_step = GSOptimizer.step


def timed_step(optimiser: GSOptimizer) -> None:
    plain_step(optimiser)
    clock.tick()


GSOptimizer.step = timed_step
program = os.environ["BENCH_PROGRAM"]
folder = Path(graphstorm.__file__).parent / "run" / program
runpy.run_path(str(folder / f"{program}.py"), run_name="__main__")

"""Runs small jobs, each with one random fault at a random moment, and checks what is left.

A trial fails if its job hangs, leaves a process or a scratch file, loses a finished checkpoint,
exits 0 with a wrong result, or resumes to other weights than an undisturbed run's. A seed decides
a trial's job, its fault and the moment. How far the job has come by then depends on the machine.
A job that ends before its fault is started again, with an earlier moment.
"""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from small_jobs import References
from trial import BrokenPromiseError, TooLateError, Trial

ROOT = Path(__file__).resolve().parents[2]


def holds(seed: int, references: References, folder: Path, span: float = 1) -> bool:
    folder.mkdir()
    trial = Trial(seed, references, folder, span)
    try:
        trial.run()
    except BrokenPromiseError as broken:
        print(f"seed {seed} FAILED, {broken}: {', '.join(trial.story)}")
        print(trial.log[-3000:], flush=True)
        return False
    except TooLateError:
        pass
    else:
        print(f"seed {seed}: {', '.join(trial.story)}", flush=True)
        return True
    finally:
        shutil.rmtree(folder)
    return holds(seed, references, folder, 0.8 * span)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("trials", type=int, metavar="N", help="how many jobs to run")
    parser.add_argument("--seed", type=int, default=0, help="the first trial's; the rest follow it")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/squall")
    args = parser.parse_args()
    # Jobs would inherit the signals that nohup, or a shell's background, ignores.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="squall-chaos-") as name:
        references = References(args.program.resolve(), Path(name))
        seeds = range(args.seed, args.seed + args.trials)
        failed = [seed for seed in seeds if not holds(seed, references, Path(name) / "trial")]
    print(f"{args.trials - len(failed)} of {args.trials} trials held.")
    for seed in failed:
        print(f"Repeat a failure with: ./dev chaos 1 --seed {seed}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

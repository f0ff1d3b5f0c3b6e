"""Builds Squall against Python's torch and pyarrow, checks it on a GPU, and times it.

It needs no network and no conda, only nvcc, its g++, CMake, ninja and a kit of the other libraries.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from checks import Checks
from jobs import Jobs
from kit import KIT, pack, unpack
from timing import Timing
from wheel_build import build

ROOT = Path(__file__).resolve().parents[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev gpu-check", description=__doc__)
    parser.add_argument(
        "--pack",
        metavar="PYTHON",
        help="instead, on a machine with a network, make the kit for a Python such as 3.12",
    )
    parser.add_argument("--program", type=Path, help="check this squall rather than building one")
    parser.add_argument("--scale", type=float, default=1, help="of the timed graph (1); 0 for none")
    parser.add_argument("--peer-device", default="cuda", help="where the peers run (cuda)")
    parser.add_argument("--seconds", type=float, default=570, help="to build and check in (570)")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build" / "gpu-check", help="for all that it makes"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if arguments.pack:
        pack(arguments.pack)
        return
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    kit = unpack(folder) if KIT.exists() or not arguments.program else None
    deadline = time.monotonic() + arguments.seconds
    program = arguments.program.resolve() if arguments.program else build(folder, folder / "kit")
    jobs = Jobs(program, folder / "jobs", deadline)
    Checks(jobs).run(with_kernels=program.with_name("squall_device_tests").exists())
    if arguments.scale > 0:
        Timing(jobs, arguments.scale, kit, arguments.peer_device).run()
    if jobs.failures:
        sys.exit(f"error: these checks failed: {'; '.join(jobs.failures)}")
    print("All checks passed.")


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, FileNotFoundError) as error:
        sys.exit(f"error: {error}")

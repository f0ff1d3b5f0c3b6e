"""The releases of PyTorch that the wheel is built for. Each needs a build of its own."""

import os
import re
import sys

#: The libtorch of environment.yml. The others come from PyTorch's wheels.
OLDEST = 10
NEWEST = 16


def chosen_releases() -> list[int]:
    """The minor numbers that SQUALL_TORCH_RELEASES names, as in `2.10,2.13`, in order."""
    text = os.environ.get("SQUALL_TORCH_RELEASES") or f"2.{OLDEST},2.{NEWEST}"
    matches = [re.fullmatch(r"2\.(\d+)", word.strip()) for word in text.split(",")]
    if not all(match and int(match[1]) >= OLDEST for match in matches):
        sys.exit(
            f"error: SQUALL_TORCH_RELEASES is {text!r}, but must list releases of PyTorch from "
            f"2.{OLDEST} on, such as 2.{OLDEST},2.{NEWEST}"
        )
    return sorted({int(match[1]) for match in matches if match})


def requirement(releases: list[int]) -> str:
    """Allows these and nothing between them, so pip keeps a PyTorch that fits, or gets one."""
    first, last = releases[0], releases[-1]
    gaps = [f"!=2.{minor}.*" for minor in range(first, last) if minor not in releases]
    return "torch" + ",".join([f">=2.{first}", *gaps, f"<2.{last + 1}"])

"""Finds the program that came with this package, and loads the libraries that `_core` needs."""

import ctypes
import os
import subprocess
from pathlib import Path

import torch  # noqa: F401 (it loads libtorch)

PROGRAM = Path(__file__).parent / "bin" / "squall"
#: What the program needs in its environment.
VARIABLES: dict[str, str] = {}


def _ask(word: str) -> str:
    answer = subprocess.run(
        [PROGRAM, word], env=os.environ | VARIABLES, capture_output=True, check=False
    )
    if answer.returncode != 0:
        raise ImportError(os.fsdecode(answer.stderr).removeprefix("error: ").strip()) from None
    return os.fsdecode(answer.stdout).removesuffix("\n")


if (Path(__file__).parent / "lib").is_dir():
    # Only the wheel has that folder, and this module.
    from _squall_command import torch_variables

    VARIABLES.update(torch_variables())
    try:
        ctypes.CDLL(_ask("__library"))
    except OSError:
        # The program meets the same fault, and says what to install.
        _ask("--version")
        raise

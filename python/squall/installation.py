"""Finds the program that came with this package, and loads the libraries that `_core` needs."""

import ctypes
import os
import subprocess
from pathlib import Path

import torch

PROGRAM = Path(__file__).parent / "bin" / "squall"
_IS_WHEEL = (Path(__file__).parent / "lib").is_dir()
#: The wheel's program runs on the PyTorch that this process has imported.
VARIABLES = {"SQUALL_TORCH": str(Path(torch.__file__).absolute().parent)} if _IS_WHEEL else {}


def _ask(word: str) -> str:
    answer = subprocess.run(
        [PROGRAM, word], env=os.environ | VARIABLES, capture_output=True, check=False
    )
    if answer.returncode != 0:
        raise ImportError(os.fsdecode(answer.stderr).removeprefix("error: ").strip()) from None
    return os.fsdecode(answer.stdout).removesuffix("\n")


if _IS_WHEEL:
    try:
        ctypes.CDLL(_ask("__library"))
    except OSError:
        # The program meets the same fault, and says what to install.
        _ask("--version")
        raise

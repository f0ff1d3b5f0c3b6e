"""Runs the `squall` program that came with this package."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from . import _core
from .installation import PROGRAM, VARIABLES
from .ranks import added_variables


def _word(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        return ",".join(map(_word, value))
    return "none" if value is None else str(value)


def _flags(options: Mapping[str, object]) -> list[str]:
    """A list gives several words, or one with commas if it holds numbers. A tuple has commas."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
            words += [flag, *map(_word, value)]
        elif value != []:
            words.append(f"{flag}={_word(tuple(value) if isinstance(value, list) else value)}")
    return words


def _input(words: list[str], folder: str) -> IO[bytes]:
    """A file without a name. Unlike an argument, a word in it may be long, and is not public."""
    if any("\0" in word for word in words):
        raise _core.InputError("an option holds a zero byte")
    file = tempfile.TemporaryFile(dir=folder or None)  # noqa: SIM115
    file.write(b"".join(os.fsencode(word) + b"\0" for word in words))
    file.seek(0)
    return file


def start(
    command: str, options: Mapping[str, object], scratch: str = "", *, in_background: bool = False
) -> "subprocess.Popen[str]":
    """If this process dies, the program removes the temporary folder `scratch`, and ends.

    One that runs `in_background` does not get the terminal's Ctrl-C.
    """
    inherited = {name: value for name, value in os.environ.items() if name not in added_variables}
    folder = str(Path(scratch).absolute()) if scratch else ""
    with _input([str(os.getpid()), folder, *_flags(options)], scratch) as words:
        return subprocess.Popen(
            [PROGRAM, command, "__piped"],
            stdin=words,
            env={**inherited, **VARIABLES},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=in_background,
        )


def relay(process: "subprocess.Popen[str]", until: str | None = None) -> str:
    """Copies its output to `sys.stderr`, which a notebook shows, and gives its error if it has one.

    That goes on until the output ends, or has a line that starts with `until`.
    """
    error = ""
    try:
        for line in process.stdout or ():
            if until is not None and line.startswith(until):
                break
            if line.startswith("error: "):
                error = line.removeprefix("error: ").strip()
            else:
                print(line, end="", file=sys.stderr, flush=True)
        else:
            process.wait()
    except BaseException:
        # A notebook interrupts only its own process.
        process.send_signal(signal.SIGINT)
        try:
            process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
        raise
    return error


def failure(command: str, status: int, error: str) -> Exception:
    kind = _core.InputError if status == 2 else _core.RunError
    return kind(error or f"squall {command} ended with status {status}")


def run(command: str, options: Mapping[str, object], hidden: str = "", scratch: str = "") -> None:
    """Runs the command to its end. The folder `hidden` is left out of errors."""
    with start(command, options, scratch) as process:
        error = relay(process)
    if process.returncode != 0:
        message = error.replace(hidden + os.sep, "") if hidden else error
        raise failure(command, process.returncode, message)

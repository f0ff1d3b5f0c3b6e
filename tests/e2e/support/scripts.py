"""Runs a function of own_model.py on every rank of a layout, and gives what each returned."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from program import command

SCRIPT = Path(__file__).with_name("own_model.py")
LAYOUTS = {
    "alone": None,
    "two ranks": {"num_trainers": 2},
    "three hosts": {"simulate_hosts": 3},
}


def launched(layout, *words):
    line = [sys.executable, *map(str, words)]
    return line if layout is None else [*command("launch", **layout), "--", *line]


def attempt_script(layout, *words):
    return subprocess.run(
        launched(layout, *words), capture_output=True, text=True, timeout=300, check=False
    )


def on_ranks(layout, function, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        result = attempt_script(layout, SCRIPT, function, folder, *arguments)
        assert result.returncode == 0, result.stderr
        return [pickle.loads(file.read_bytes()) for file in sorted(Path(folder).iterdir())]

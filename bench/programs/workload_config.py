"""The workload's YAML config, which is a program's first argument."""

import sys
from pathlib import Path
from typing import Any

import yaml


def read_config() -> dict[str, Any]:
    # torch's launcher puts a flag before it.
    file = next(word for word in sys.argv[1:] if not word.startswith("-"))
    sections = yaml.safe_load(Path(file).read_text())["gsf"].values()
    config = {key: value for section in sections for key, value in section.items()}
    return config | {"fanout": [int(count) for count in config["fanout"].split(",")]}

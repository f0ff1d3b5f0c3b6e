"""The workload's YAML config, which is a program's first argument."""

import sys
from pathlib import Path
from typing import Any

import yaml


def read_config() -> dict[str, Any]:
    sections = yaml.safe_load(Path(sys.argv[1]).read_text())["gsf"].values()
    config = {key: value for section in sections for key, value in section.items()}
    return config | {"fanout": [int(count) for count in config["fanout"].split(",")]}

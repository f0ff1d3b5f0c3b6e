"""Installs a conda environment file with py-rattler, for machines that have no conda tool."""

import asyncio
import os
import sys
from pathlib import Path

import rattler
import yaml


def strict_spec(spec: str) -> str:
    """rattler takes `name ==version build` for conda's `name=version=build`."""
    parts = spec.split("=")
    return "{} =={} {}".format(*parts) if len(parts) == 3 else spec


async def install(file: Path, prefix: Path) -> None:
    environment = yaml.safe_load(file.read_text())
    records = await rattler.solve(
        [channel for channel in environment["channels"] if channel != "nodefaults"],
        [strict_spec(spec) for spec in environment["dependencies"]],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
    # rattler's native threads can still be calling into Python while the interpreter shuts down.
    os._exit(0)

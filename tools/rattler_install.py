"""Installs a conda environment file with py-rattler, for machines that have no conda tool.

The file may also list packages under `alone`, whose own dependencies are left out.
"""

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
    channels = [channel for channel in environment["channels"] if channel != "nodefaults"]
    gateway = rattler.Gateway()
    records = await rattler.solve(
        channels,
        [strict_spec(spec) for spec in environment.get("dependencies", [])],
        gateway=gateway,
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    for spec in environment.get("alone", []):
        platforms = ["linux-64", "noarch"]
        found = await gateway.query(channels, platforms, [strict_spec(spec)], recursive=False)
        records.append(next(record for platform in found for record in platform))
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
    # rattler's native threads can still be calling into Python while the interpreter shuts down.
    os._exit(0)

"""What Hatchling calls to make the wheel. It packs the Python files, and these add the rest."""

import platform
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

sys.path.insert(0, str(Path(__file__).parent))

from binaries import build
from bundling import PLATFORM, bundle
from releases import chosen_releases, requirement
from toolchain import prepare


class Requirements(MetadataHookInterface):  # type: ignore[misc]
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = [*self.config["dependencies"], requirement(chosen_releases())]


class Binaries(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (sys.platform, platform.machine(), platform.libc_ver()[0]) != (
            "linux",
            "x86_64",
            "glibc",
        ):
            sys.exit("error: Squall runs only on x86-64 Linux with glibc")
        if version == "editable":
            sys.exit("error: Squall has no editable installation. Use ./dev build and ./dev run.")
        self.scratch = tempfile.TemporaryDirectory(prefix="squall-")
        scratch = Path(self.scratch.name).resolve()
        self.built_in = prepare(Path(self.root).resolve(), scratch)
        build(self.built_in, chosen_releases(), scratch / "package")
        build_data["force_include"][str(scratch / "package")] = "squall"
        build_data.update(pure_python=False, tag=f"cp310-abi3-{PLATFORM}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        with self.scratch:
            bundle(Path(artifact_path), self.built_in)

"""Builds Squall for CUDA on the libraries inside PyTorch's and pyarrow's wheels."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from kit import ROOT


def package_folder(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        sys.exit(f"error: {sys.executable} has no {name}")
    return Path(spec.origin).parent


def build(folder: Path, kit: Path) -> Path:
    torch = package_folder("torch")
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-O2 -DNDEBUG",
        "CMAKE_PREFIX_PATH": f"{kit};{torch};{torch.parent / 'nvidia' / 'nccl'}",
        # The kit's libraries need a newer C++ library than the compiler may have.
        "CMAKE_CXX_STANDARD_LIBRARIES": kit / "lib" / "libstdc++.so.6",
        "SQUALL_PYARROW": package_folder("pyarrow"),
        "SQUALL_CUDA": "ON",
    }
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder, "-GNinja", "--log-level=ERROR", *flags], check=True
    )
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    subprocess.run(
        ["ninja", "-C", folder, jobs, "squall", "squall_device_tests", "squall_sample_tests"],
        check=True,
    )
    return folder / "bin" / "squall"

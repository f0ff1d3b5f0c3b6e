"""Compiles and links the wheel's binaries, once for each release of PyTorch."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nanobind
from releases import OLDEST
from toolchain import pyarrow_folder, torch_folder

#: The members of the static libstdc++ that may be linked in. None has state that the process's own
#: libstdc++ has too, as the streams, the locales and the record of exceptions in flight do.
STATELESS = (
    "eh_ptr floating_from_chars fs_dir fs_ops fs_path functexcept lt5-sstream-inst memory_resource "
    "snprintf_lite sstream-inst string-inst wstring-inst"
)


def _variables(root: Path) -> dict[str, str]:
    """The user's flags and search paths would point at other libraries, so they are left out."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "CCACHE_DIR")
    }
    cache = {"CCACHE_BASEDIR": str(root), "CCACHE_COMPILERCHECK": "content"}
    cache["CCACHE_SLOPPINESS"] = "locale"
    return kept | cache | {"PATH": f"{root}/.env/bin:/usr/bin:/bin"}


def _check_runtime(folder: Path) -> None:
    for file in folder.glob("*.map"):
        members = set(re.findall(r"libstdc\+\+\.a\((\S+)\.o\)", file.read_text()))
        if others := members - set(STATELESS.split()):
            sys.exit(
                f"error: {file.stem} takes {', '.join(sorted(others))} from the static libstdc++. "
                f"Add those without state to the list in {__file__}, and avoid the others."
            )


def _set_search_paths(package: Path) -> None:
    """conda-forge's compiler gives every binary the path of its own environment."""
    for file in (package / "bin" / "squall", *package.rglob("*.so")):
        subprocess.run(["patchelf", "--remove-rpath", file], check=True)
    # The first is for the CUDA backend. The second is for users' C++ programs, since Squall's own
    # load PyTorch first, wherever it is.
    path = "$ORIGIN/..:$ORIGIN/../../../torch/lib"
    for file in package.glob("lib/torch-*/*.so"):
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", path, file], check=True)


def build(root: Path, releases: list[int], package: Path) -> None:
    """All releases use one build folder, so what does not depend on libtorch is compiled once."""

    def cmake(*words: object) -> None:
        line = [f"{root}/.env/bin/cmake", *map(str, words)]
        subprocess.run(line, cwd=root, env=_variables(root), check=True)

    folder = root / ".wheel"
    for minor in releases:
        settings = {
            "SQUALL_TORCH_RELEASE": f"2.{minor}",
            "SQUALL_TORCH": "" if minor == OLDEST else torch_folder(minor, root),
            "SQUALL_PYARROW": pyarrow_folder(root),
            "nanobind_DIR": nanobind.cmake_dir(),
        }
        defined = [f"-D{name}={value}" for name, value in settings.items()]
        cmake("--preset=wheel", "--log-level=WARNING", *defined)
        cmake("--build", folder, "--parallel", len(os.sched_getaffinity(0)))
        _check_runtime(folder)
        cmake("--install", folder, "--prefix", package, "--strip")
    _set_search_paths(package)

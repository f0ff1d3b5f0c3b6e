"""Puts into a wheel the libraries that its binaries need, with their licences."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from toolchain import NOT_NEEDED, PYARROW, pyarrow_folder

PLATFORM = "manylinux_2_28_x86_64"
#: These come with the user's PyTorch, and a second copy of any would break it.
THEIRS = ("libtorch_cpu.so", "libc10.so", "libgomp.so.1", "libnccl.so.2")
#: The conda packages that are in the wheel in another form than as a shared library.
BUILT_IN = (
    "ca-certificates cli11 cpp-httplib cuda-cudart-static_linux-64 indicators libgcc nlohmann_json "
    "spdlog xxhash yaml-cpp"
)


def _tool(*words: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, words)], check=True)


def _copy_highway(libraries: Path, folder: Path) -> None:
    """Highway prints half-precision numbers through a newer libgcc than PLATFORM has, so it gets a
    copy whose file and symbol version are renamed. It throws nothing, and so needs no unwinder."""
    folder.mkdir()
    names = {name: name for name in ("libhwy.so.1", "libhwy_contrib.so.1")}
    for name, copy in (names | {"libgcc_s.so.1": "libgcc_hwy.so.1"}).items():
        content = (libraries / name).read_bytes()
        (folder / copy).write_bytes(content.replace(b"GCC_12.0.0", b"HWY_12.0.0"))
    renaming = ["--replace-needed", "libgcc_s.so.1", "libgcc_hwy.so.1"]
    subprocess.run(["patchelf", *renaming, folder / "libhwy.so.1"], check=True)


def _forget_prefix(binary: Path, prefix: Path) -> None:
    """OpenSSL, Kerberos and HDF5 would load settings and plug-ins from the build's folder, which
    anyone may be able to make again. They are pointed at /opt, which only root can write to."""
    old = bytes(prefix)
    binary.write_bytes(binary.read_bytes().replace(old, b"/opt".ljust(len(old), b"/")))


def _add_licences(root: Path, libraries: list[Path], folder: Path) -> None:
    """packages.txt names each package's licence, and a folder has the texts that came with it."""
    shutil.copytree(next(pyarrow_folder(root).parent.glob("*/licenses")), folder / "pyarrow")
    shutil.copytree(root / ".env" / "share" / "licenses" / "gcc-libs", folder / "libgcc")
    lines = [f"{PYARROW}: Apache-2.0\n"]
    names = {"lib/" + re.sub(r"-[0-9a-f]{8}\.", ".", library.name) for library in libraries}
    for file in [*root.glob(".env/conda-meta/*.json"), *root.glob(".env-wheel/conda-meta/*.json")]:
        record = json.loads(file.read_text())
        name, texts = record["name"], Path(record["extracted_package_dir"]) / "info" / "licenses"
        if name in BUILT_IN.split() or (names & set(record["files"]) and name not in NOT_NEEDED):
            lines.append(f"{name}=={record['version']}: {record['license']}\n")
            if texts.exists():
                shutil.copytree(texts, folder / name, dirs_exist_ok=True)
    (folder / "packages.txt").write_text("".join(sorted(lines)))


def bundle(wheel: Path, root: Path) -> None:
    """Replaces the wheel. It fails if a binary needs more of the system than PLATFORM allows."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # _core finds libsquall.so already loaded.
        excluded = [f"--exclude={library}" for library in (*THEIRS, "libsquall.so")]
        _copy_highway(root / ".env" / "lib", scratch / "highway")
        folders = f"{scratch}/highway:{pyarrow_folder(root)}:{root}/.env/lib"
        flags = [f"--ldpaths={folders}", "--only-plat", "-z", 0]
        _tool("auditwheel", "repair", "--plat", PLATFORM, *flags, *excluded, "-w", scratch, wheel)
        _tool("wheel", "unpack", "--dest", scratch / "files", scratch / wheel.name)
        (files,) = (scratch / "files").iterdir()
        for binary in (files / "squall" / "bin" / "squall", *files.rglob("*.so*")):
            _forget_prefix(binary, root / ".env")
        libraries = list((files / "squall.libs").iterdir())
        _add_licences(root, libraries, next(files.glob("*.dist-info")) / "licenses" / "bundled")
        _tool("wheel", "pack", "--dest-dir", wheel.parent, files)

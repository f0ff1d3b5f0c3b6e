"""nvcc compiles the CUDA backend for each architecture, and no kernel spills its registers."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from program import ROOT

ARCHITECTURES = ["75", "80", "86", "89", "90", "100"]
TOOLCHAIN = ROOT / ".env-cuda"


def nvcc_command():
    if (TOOLCHAIN / "bin" / "nvcc").exists():
        compiler = next((TOOLCHAIN / "bin").glob("*-conda-linux-gnu-g++"))
        return [TOOLCHAIN / "bin" / "nvcc", "-ccbin", compiler, "-isystem", TOOLCHAIN / "include"]
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    return ["nvcc"]


def compile_source(name, architectures, folder: Path):
    """Returns what the compiler says of each kernel's resources."""
    targets = [f"--generate-code=arch=compute_{one},code=sm_{one}" for one in architectures]
    flags = ["-std=c++20", "--expt-relaxed-constexpr", "--Werror=all-warnings", "--resource-usage"]
    path = ROOT / "src" / "engine" / "backends" / name
    files = ["-I", ROOT / "src", "-I", ROOT / "include", "-c", path, "-o", folder / "out.o"]
    result = subprocess.run(
        [*nvcc_command(), *targets, *flags, *files], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_the_build_names_these_architectures_and_keeps_ptx_for_the_last():
    named = re.search(
        r"set\(CMAKE_CUDA_ARCHITECTURES (.*)\)", (ROOT / "cmake" / "Backend.cmake").read_text()
    )
    assert named[1].split() == [f"{one}-real" for one in ARCHITECTURES[:-1]] + ARCHITECTURES[-1:]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_kernel_spills(architecture, tmp_path):
    said = compile_source("cuda.cu", [architecture], tmp_path)
    kernels = re.findall(rf"Compiling entry function '(\w+)' for 'sm_{architecture}'", said)
    spills = dict(re.findall(r"properties for (\w+)\s+.* (\d+) bytes spill stores", said))
    for job in ("7Product", "3Sum", "9DrawEdges", "9ScanTiles"):
        assert any(job in kernel for kernel in kernels)
    assert set(kernels) <= set(spills)
    assert {name: size for name, size in spills.items() if size != "0"} == {}


@pytest.mark.parametrize(("name", "kernels"), [("nccl.cu", 0), ("open.cu", 1)])
def test_the_other_sources_compile(name, kernels, tmp_path):
    """open.cu has an empty kernel, with which it finds whether the build suits a GPU."""
    assert compile_source(name, ARCHITECTURES[-1:], tmp_path).count("entry function") == kernels

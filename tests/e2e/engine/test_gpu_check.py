"""./dev gpu-check: its checks on the simulated device, and its build on a wheel of pyarrow."""

import os
import re
import shutil
import sys

from installed import attempt_line, run_line
from program import ROOT, SIMULATED

STORES_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(Stores CXX)
set(CMAKE_CXX_STANDARD 20)
include(${ROOT}/cmake/Arrow.cmake)
add_executable(stores stores.cpp)
target_link_libraries(stores Arrow::arrow_shared)
"""
STORES_PROGRAM = """
#include <arrow/filesystem/gcsfs.h>
#include <arrow/filesystem/s3fs.h>
#include <iostream>
int main() {
  std::cout << arrow::fs::IsS3Initialized();
  std::cout << arrow::fs::GcsOptions::Anonymous().scheme;
}
"""


def check(folder, env, *flags, program=SIMULATED, **how):
    line = [ROOT / "dev", "gpu-check", "--program", program, "--folder", folder, *flags]
    result = attempt_line(*line, env=os.environ | env, **how)
    return result.returncode, result.stdout + result.stderr


def test_it_checks_and_times_every_path(tmp_path):
    env = {"CUDA_VISIBLE_DEVICES": "0,1"}
    status, said = check(tmp_path, env, "--scale", "0.0005", "--peer-device", "cpu")
    assert status == 0, said
    assert re.search(r"ok +[\d.]+ s  GraphSAGE, one table across two GPUs", said)
    assert re.search(r"timing plain PyTorch: [\d.]+ ms a step", said)
    assert re.search(r"The fastest peer, .+, takes [\d.]+ times that", said)


def test_it_goes_on_after_a_failure_and_reports_each(tmp_path):
    status, said = check(tmp_path, {"SIMULATED_DEVICE_FAULT": "1"}, "--scale", "0")
    assert status == 1
    assert re.search(r"ok +[\d.]+ s  RGAT, reference kernels", said)
    failures = dict(re.findall(r"(?ms)^FAILED +[\d.]+ s  (.+?): (.*?)(?=^ok|^FAILED|^Not)", said))
    for name in ("RGCN", "GATv2", "GAT, bit for bit again"):
        assert "does not agree with the CPU's reference" in failures[name]
    assert set(re.search("these checks failed: (.+)", said)[1].split("; ")) == set(failures)


def test_it_ends_on_time_when_the_program_hangs(tmp_path):
    hanging = tmp_path / "hanging"
    hanging.write_text('#!/bin/sh\ntouch "$0.ran"\nexec sleep 100\n')
    hanging.chmod(0o755)
    status, said = check(tmp_path, {}, "--seconds", "5", program=hanging, timeout=60)
    assert status == 1
    assert hanging.with_suffix(".ran").exists()
    assert re.search(r"FAILED +[\d.]+ s  GAT, bit for bit again: there was no time left", said)
    assert "timing mag_nc: there was no time left" in said


def test_it_says_that_there_is_no_gpu(tmp_path):
    status, said = check(tmp_path, {"CUDA_VISIBLE_DEVICES": ""})
    assert status == 1
    assert "no GPU is visible" in said


def test_its_build_links_the_object_stores_that_pyarrow_27_keeps_apart(tmp_path):
    wheels = tmp_path / "wheels"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"]
    run_line(*install, "--target", wheels, "pyarrow==27.0.0")
    (tmp_path / "CMakeLists.txt").write_text(STORES_PROJECT)
    (tmp_path / "stores.cpp").write_text(STORES_PROGRAM)
    settings = [f"-DROOT={ROOT}", f"-DSQUALL_PYARROW={wheels / 'pyarrow'}"]
    settings += ["-DCMAKE_CXX_COMPILER=x86_64-conda-linux-gnu-g++"]
    run_line("cmake", "-GNinja", *settings, ".", cwd=tmp_path)
    run_line("ninja", cwd=tmp_path)
    needed = run_line("ldd", tmp_path / "stores")
    shutil.rmtree(wheels)
    assert f"{wheels}/pyarrow/libarrow_s3" in needed
    assert f"{wheels}/pyarrow/libarrow_gcs" in needed

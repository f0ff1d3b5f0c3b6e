"""./dev gpu-check, on the simulated device."""

import os
import re
import subprocess

from program import ROOT, SIMULATED


def check(folder, env, *flags):
    line = [ROOT / "dev", "gpu-check", "--program", SIMULATED, "--folder", folder, *flags]
    result = subprocess.run(line, env=os.environ | env, capture_output=True, text=True, check=False)
    return result.returncode, result.stdout + result.stderr


def test_it_checks_and_times_every_path(tmp_path):
    env = {"CUDA_VISIBLE_DEVICES": "0,1"}
    status, said = check(tmp_path, env, "--scale", "0.0005", "--peer-device", "cpu")
    assert status == 0, said
    assert re.search(r"ok +[\d.]+ s  GraphSAGE, one table across two GPUs", said)
    assert re.search(r"timing plain PyTorch: [\d.]+ ms a step", said)
    assert re.search(r"The fastest peer, .+, takes [\d.]+ times that", said)


def test_it_reports_every_failure_and_ends_on_time(tmp_path):
    env = {"SIMULATED_DEVICE_FAULT": "1"}
    status, said = check(tmp_path, env, "--scale", "0", "--seconds", "12")
    assert status == 1
    assert "does not agree with the CPU's reference" in said
    assert "FAILED" in next(line for line in said.splitlines() if "GAT, bit for bit" in line)
    assert "there was no time left" in said


def test_it_says_that_there_is_no_gpu(tmp_path):
    status, said = check(tmp_path, {"CUDA_VISIBLE_DEVICES": ""})
    assert status == 1
    assert "no GPU is visible" in said

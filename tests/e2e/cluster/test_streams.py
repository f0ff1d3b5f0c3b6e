"""Output that is closed, full or a descriptor costs no work, and is never lost in silence."""

import json
import signal
import subprocess

import pytest
from cluster import started
from program import assert_rejected, attempt, command

ENDLESS = {"num_epochs": 10**6, "no_validation": True, "global_batch_size": 1}


def redirected(line, how, folder):
    words = ["sh", "-c", f'exec "$@" {how}', "sh", *line]
    return subprocess.run(
        words, cwd=folder, capture_output=True, text=True, timeout=120, check=False
    )


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("output", [{"verbose": True}, {"metrics_file": "/dev/stdout"}])
def test_a_closed_pipe_ends_a_job_once_it_has_saved(ranks, output, node_job, tmp_path):
    """A signal to a whole pipeline may well reach its reader first."""
    job = node_job | ENDLESS | output | {"save_model_path": tmp_path, "num_trainers": ranks}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with started(command("train", **job), **pipes) as process:
        assert any("Step 3:" in line or '"step":3' in line for line in process.stdout)
        process.stdout.close()
        assert process.wait(60) == 128 + signal.SIGPIPE
    steps = [json.loads(file.read_text())["step"] for file in tmp_path.glob("*/checkpoint.json")]
    assert max(steps) >= 3


def test_a_closed_pipe_ends_a_launched_program():
    with started([*command("launch"), "--", "yes"], stdout=subprocess.PIPE) as launcher:
        launcher.stdout.readline()
        launcher.stdout.close()
        assert launcher.wait(20) == 128 + signal.SIGPIPE


def test_output_that_is_lost_is_a_failure(node_job, tmp_path):
    training = command("train", max_steps=1, save_prediction_path="out", **node_job)
    for line in (training, [*command("launch"), "--", "echo", "result"], command("--version")):
        result = redirected(line, ">/dev/full", tmp_path)
        assert result.returncode == 1
        assert "cannot write to standard output" in result.stderr
    assert (tmp_path / "out" / "result_info.json").exists()


@pytest.mark.parametrize("closed", [">&-", "2>&-"])
def test_a_job_runs_with_a_standard_stream_closed(closed, node_job, tmp_path):
    line = command("train", max_steps=1, simulate_hosts=2, **node_job)
    assert redirected(line, closed, tmp_path).returncode == 0


def test_metrics_reach_the_launchers_descriptor(node_job, tmp_path):
    job = node_job | {"max_steps": 1, "num_trainers": 2, "metrics_file": "/dev/fd/3"}
    result = redirected(command("train", **job), "3>m.jsonl", tmp_path)
    assert result.returncode == 0, result.stderr
    assert json.loads((tmp_path / "m.jsonl").read_text().splitlines()[-1])["event"] == "done"
    assert_rejected(attempt("train", exec_prefix="env", **job), "is a descriptor")

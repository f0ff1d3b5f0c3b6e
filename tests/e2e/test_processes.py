"""A job ends or runs, and each host keeps to its own files and to loopback."""

import re
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from program import attempt, command

PATIENCE_SECONDS = 60


@pytest.fixture
def running(node_job, tmp_path):
    """A long job on two hosts of two ranks, and its ranks, once it has taken a step."""
    metrics = tmp_path / "metrics.jsonl"
    options = {
        "simulate_hosts": 2,
        "num_trainers": 2,
        "num_epochs": 10**6,
        "logging_level": "error",
    }
    line = command("train", metrics_file=metrics, **options, **node_job)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as launcher:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (metrics.exists() and metrics.stat().st_size):
                assert launcher.poll() is None, launcher.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            ranks = psutil.Process(launcher.pid).children()
            yield launcher, sorted(ranks, key=lambda rank: int(rank.cmdline()[2]))
        finally:
            launcher.kill()


def finish(launcher):
    """Standard error reaches its end only when no rank is left to hold it open."""
    errors = launcher.communicate(timeout=PATIENCE_SECONDS)[1]
    return launcher.returncode, errors


@pytest.mark.parametrize("rank", [0, 3])
def test_a_rank_that_dies_ends_the_job_and_is_named_once(rank, running):
    launcher, ranks = running
    ranks[rank].kill()
    status, errors = finish(launcher)
    assert status == 1
    (line,) = errors.splitlines()
    assert line.startswith(f"error: rank {rank} was ended by signal 9")


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_no_rank_outlives_its_launcher(sent, status, running):
    launcher, _ = running
    launcher.send_signal(sent)
    assert finish(launcher) == (status, "")


def test_a_host_opens_only_its_own_partitions_and_only_loopback(running):
    _, ranks = running
    for rank, expected in zip(ranks, ["012", "012", "34", "34"], strict=True):
        maps = Path(f"/proc/{rank.pid}/maps").read_text()
        assert set(re.findall(r"part-0000(\d)\.squall", maps)) == set(expected)
        assert {socket.laddr.ip for socket in rank.net_connections()} <= {
            "127.0.0.1",
            "::ffff:127.0.0.1",
        }
        assert rank.net_connections()


@pytest.mark.parametrize("hosts", [1, 3])
def test_a_loss_that_is_not_a_number_stops_the_job_at_its_step(hosts, node_job, tmp_path):
    result = attempt("train", lr=1e30, simulate_hosts=hosts, save_model_path=tmp_path, **node_job)
    assert result.returncode == 1
    assert result.stderr.count("error:") == 1
    assert "the loss is NaN at step 2 " in result.stderr.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []


def test_an_error_on_one_rank_is_reported_rather_than_its_echoes(node_job):
    result = attempt("train", simulate_hosts=3, metrics_file="/dev/full", **node_job)
    assert result.returncode == 1
    assert result.stderr.count("error:") == 1
    assert "rank 0: cannot write /dev/full" in result.stderr


@pytest.mark.parametrize("sampled", ["true", "false"])
def test_results_that_are_not_numbers_are_not_written(sampled, node_job, tmp_path):
    options = {"lr": 1e30, "max_steps": 1, "no_validation": True, "use_mini_batch_infer": sampled}
    result = attempt("train", save_prediction_path=tmp_path, **options, **node_job)
    assert result.returncode == 1
    assert "NaN or infinity for the" in result.stderr
    assert not (tmp_path / "user").exists()

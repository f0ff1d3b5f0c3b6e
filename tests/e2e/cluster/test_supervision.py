"""A job on a cluster ends or runs, and leaves nothing behind. The time limits are promises."""

import fcntl
import os
import shlex
import signal
import subprocess
import time

import psutil
import pytest
from cluster import NODES, SSH, assert_all_end, background, read_events, started, wait_until
from program import command


@pytest.fixture
def job(node_job):
    return node_job | SSH | {"logging_level": "warning"}


@pytest.mark.parametrize("rank", [0, 2])
def test_a_killed_rank_ends_the_job_and_its_host_is_named(rank, bed, job, tmp_path):
    with background(tmp_path, bed, **job) as running:
        running.ranks[rank].kill()
        status, last = running.finish(10)
    assert status == 1
    assert last.startswith(f"error: rank {rank} on {NODES[rank]} was ended by signal 9")


def test_a_killed_agent_ends_the_job(bed, job, tmp_path):
    with background(tmp_path, bed, **job) as running:
        running.ranks[1].parent().kill()
        assert running.finish(10) == (1, f"error: lost the connection to {NODES[1]}")


def test_a_stopped_rank_is_noticed(bed, job, tmp_path):
    with background(tmp_path, bed, **job) as running:
        running.ranks[1].suspend()
        status, last = running.finish(30)
    assert status == 1
    assert f"rank 1 on {NODES[1]} has been stopped" in last


def test_a_host_that_is_cut_off_is_named_in_a_job_and_at_the_start(bed, job, tmp_path):
    try:
        with background(tmp_path, bed, **job) as running:
            bed.control("cut", NODES[2])
            status, last = running.finish(30)
        assert status == 1
        assert last.startswith(f"error: {NODES[2]} has not been heard from")
        result = bed.attempt(command("train", start_timeout=6, **job))
        assert result.returncode == 1
        assert NODES[2] in result.stderr.splitlines()[-1]
        assert NODES[1] not in result.stderr
    finally:
        bed.control("heal", NODES[2])


def test_a_host_that_never_reports_is_named_at_the_deadline(bed):
    stall = f"sh -c '[ $(hostname) = {NODES[1]} ] && sleep 12; exec \"$@\"' sh"
    result = bed.attempt(
        [*command("launch", exec_prefix=stall, start_timeout=6, **SSH), "--", "true"]
    )
    assert result.stderr.startswith(f"error: {NODES[1]} did not report to the launcher within 6 s")


def test_a_slow_but_live_peer_is_waited_for(bed, job, tmp_path):
    """Rank 0 blocks on opening a pipe that nobody reads, for longer than every time-out."""
    bed.run(["mkfifo", tmp_path / "pipe"])
    script = '"$@" & sleep 22; timeout 100 cat pipe; wait $!'
    result = bed.run(
        ["sh", "-c", script, "sh", *command("train", metrics_file="pipe", start_timeout=12, **job)],
        cwd=tmp_path,
    )
    assert '"event":"done"' in result.stdout


@pytest.mark.parametrize("container", [{}, {"container": "podman:box"}], ids=["bare", "podman"])
def test_nothing_outlives_the_launcher_and_a_job_beside_it_goes_on(container, bed, job, tmp_path):
    with background(tmp_path, bed, **job, **container) as beside:
        for sent in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            with background(tmp_path, bed, **job, **container) as running:
                running.launcher.send_signal(sent)
                assert running.finish(10)[0] in (128 + sent, -signal.SIGKILL)
        steps = beside.steps()
        wait_until(lambda: beside.steps() > steps)


def test_a_suspended_launcher_loses_nobody(job, tmp_path):
    with background(tmp_path, **job | {"hosts": "localhost,localhost"}) as running:
        running.launcher.suspend()
        time.sleep(17)
        running.launcher.resume()
        time.sleep(1)
        assert running.process.poll() is None


def test_a_link_that_fails_between_two_nodes_ends_the_job(bed, job, tmp_path):
    """Both still reach the launcher, so their heartbeats go on."""
    neighbour = ["10.77.0.13", "dev", "eth0"]
    try:
        with background(tmp_path, bed, **job) as running:
            bed.run(
                ["ip", "neighbour", "replace", *neighbour, "lladdr", "02:00:00:00:00:01"],
                host=NODES[1],
            )
            status, last = running.finish(30)
        at_start = bed.attempt(command("train", start_timeout=10, **job))
    finally:
        bed.attempt(["ip", "neighbour", "delete", *neighbour], host=NODES[1])
    assert status == 1
    assert "lost contact with" in last
    assert "10.77.0.1" in last
    assert at_start.returncode == 1
    assert "lost contact with" in at_start.stderr.splitlines()[-1]


@pytest.mark.parametrize("flags", [["--batch", "--signal=USR1"], ["--signal=USR1"], []], ids=str)
def test_slurms_signals_save_a_checkpoint_first(flags, bed, node_job, tmp_path):
    rarely = {"num_epochs": 10**6, "no_validation": True, "global_batch_size": 1}
    line = command("train", save_model_path=".", metrics_file="log", **rarely, **node_job)
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\nexec {shlex.join(line)}\n")
    submit = ["sbatch", "--parsable", "--output=out", "-N2", "job.sh"]
    number = bed.run(submit, cwd=tmp_path).stdout.strip()
    wait_until(lambda: read_events(tmp_path / "log", "step"))
    bed.run(["scancel", *flags, number])
    wait_until(lambda: not bed.run(["squeue", "--noheader"]).stdout, 30)
    step = len(read_events(tmp_path / "log", "step"))
    assert f"after step {step}, which is saved" in (tmp_path / "out").read_text()


@pytest.mark.parametrize("hosts", [2, 4, 8])
def test_a_job_exits_soon_after_its_last_write(hosts, node_job, tmp_path):
    # A small pipe holds the job back, so that it cannot end before its processes are known.
    os.mkfifo(pipe := tmp_path / "pipe")
    line = command("train", simulate_hosts=hosts, num_epochs=15, metrics_file=pipe, **node_job)
    with (
        started(line, stderr=subprocess.PIPE, text=True) as launcher,
        pipe.open("rb", buffering=0) as events,
    ):
        fcntl.fcntl(events, fcntl.F_SETPIPE_SZ, 4096)
        assert any(b'"event":"step"' in event for event in events)
        processes = psutil.Process(launcher.pid).children(recursive=True)
        assert len(processes) > hosts
        assert any(b'"event":"done"' in event for event in events)
        assert_all_end([*processes, psutil.Process(launcher.pid)], 5)
        errors = launcher.communicate(timeout=5)[1]
    assert errors.count("error:") <= 1, errors
    assert launcher.returncode == 0

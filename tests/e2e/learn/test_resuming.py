"""Whatever breaks a run, going on gives what the unbroken run gives."""

import fcntl
import random
import shlex
import signal
import subprocess
import time

import numpy as np
import pytest
from cluster import background, read_events, wait_until
from program import (
    Run,
    assert_rejected,
    assert_same_results,
    attempt,
    command,
    read_results,
    squall,
)
from stored import read_checkpoint

EPOCHS = 30
LAST = f"epoch-{EPOCHS - 1}"


@pytest.fixture(scope="module")
def job(node_job):
    return node_job | {"num_epochs": EPOCHS, "simulate_hosts": 2, "logging_level": "warning"}


@pytest.fixture(scope="module")
def unbroken(job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return folder, Run("train", save_model_path=folder, save_prediction_path=folder, **job)


def assert_same_weights(folder, expected, last=LAST):
    for actual, wanted in zip(
        read_checkpoint(folder / last), read_checkpoint(expected / last), strict=True
    ):
        np.testing.assert_equal(actual, wanted)


def test_kills_at_random_moments_lose_nothing(job, tmp_path):
    """With a checkpoint after every step, many of the kills land inside one."""
    rng = random.Random(0)
    killed, whole = folders = tmp_path / "killed", tmp_path / "whole"
    saving = {"save_model_path": killed, "save_model_frequency": 1, "resume": True}
    for _ in range(8):
        with background(tmp_path, **job | saving | {"num_epochs": 10**6}) as running:
            time.sleep(rng.random() * 0.1)
            rng.choice([*running.ranks, running.launcher]).kill()
            running.finish(10)
    # How far the killed runs came depends on the machine, so the job ends a little after that.
    last = 2 + max(int(saved.name.split("-")[1]) for saved in killed.glob("epoch-*"))
    job = job | {"num_epochs": last + 1}
    run = Run("train", save_prediction_path=killed, **job | saving)
    assert run.steps[0]["step"] > 1
    assert run.done == Run("train", save_model_path=whole, save_prediction_path=whole, **job).done
    assert_same_weights(killed, whole, f"epoch-{last}")
    assert_same_results(*(read_results(folder / "user", "pred") for folder in folders), tolerance=0)


@pytest.mark.parametrize(
    ("sent", "hosts"), [(signal.SIGTERM, 2), (signal.SIGUSR1, 2), (signal.SIGTERM, 1)]
)
def test_a_warning_signal_saves_the_step_and_any_layout_goes_on(sent, hosts, job, tmp_path):
    saving = job | {"save_model_path": tmp_path / "model", "resume": True, "no_validation": True}
    line = command(
        "train",
        metrics_file=tmp_path / "log",
        **saving | {"simulate_hosts": hosts, "num_epochs": 10**6},
    )
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as launcher:
        wait_until(lambda: read_events(tmp_path / "log", "step"))
        launcher.send_signal(sent)
        errors = launcher.communicate(timeout=10)[1]
    step = len(read_events(tmp_path / "log", "step"))
    assert launcher.returncode == 128 + sent
    assert f"after step {step}, which is saved" in errors

    more = {"max_steps": step + 5, "num_epochs": 10**6}
    resumed = Run("train", **saving | more | {"simulate_hosts": 3, "batch_size": 5})
    assert resumed.steps[0]["step"] == step + 1
    expected = Run("train", **job | more | {"simulate_hosts": hosts, "no_validation": True})
    np.testing.assert_allclose(resumed.losses, expected.losses[step:], rtol=1e-4)


def test_a_restart_goes_on_from_its_own_checkpoints(job, unbroken, tmp_path):
    squall("train", save_model_path=tmp_path, **job | {"seed": 9, "num_epochs": EPOCHS + 2})
    with background(tmp_path, save_model_path=tmp_path, max_restarts=1, **job) as running:
        wait_until(lambda: running.steps() > 7)
        running.ranks[1].kill()
        assert running.finish(120)[0] == 0
    steps = [step["step"] for step in read_events(running.metrics, "step")]
    assert (steps.count(1), steps[-1]) == (1, 6 * EPOCHS)
    assert len(read_events(running.metrics, "start")) == 2
    assert_same_weights(tmp_path, unbroken[0])


def test_restarts_are_counted():
    result = attempt(
        *command("launch", max_restarts=2)[1:],
        "--",
        "sh",
        "-c",
        "echo $SQUALL_RESTART_COUNT; exit 3",
    )
    assert (result.returncode, result.stdout) == (1, "[rank 0] 0\n[rank 0] 1\n[rank 0] 2\n")
    assert result.stderr.splitlines()[-1].endswith("exited with 3")


def test_resuming_a_finished_run_changes_nothing_and_another_seed_is_refused(job, unbroken):
    run = Run("train", save_model_path=unbroken[0], resume=True, **job)
    assert (run.steps, run.done) == ([], unbroken[1].done)
    assert_rejected(
        attempt("train", save_model_path=unbroken[0], resume=True, seed=1, **job), "seed 0"
    )


def test_a_full_disk_leaves_the_last_whole_checkpoint(bed, job, unbroken, tmp_path):
    line = command("train", save_model_path=tmp_path, resume=True, **job)
    bed.run(["mount", "-t", "tmpfs", "-o", "size=500k", "tmpfs", tmp_path])
    result = bed.attempt(line)
    assert result.returncode == 1
    assert "No space left" in result.stderr.splitlines()[-1]
    bed.run(["mount", "-o", "remount,size=50m", tmp_path])
    assert "Resuming" in bed.run([*line, "--logging-level", "info"]).stderr
    copy = tmp_path.with_name("from-full-disk")
    bed.run(["cp", "-r", tmp_path, copy])
    assert_same_weights(copy, unbroken[0])


def test_a_requeued_script_needs_no_change(bed, job, unbroken, tmp_path):
    options = {name: value for name, value in job.items() if name != "simulate_hosts"}
    line = shlex.join(
        command("train", save_model_path=".", resume=True, metrics_file="log", **options)
    )
    # The first attempt fills a pipe that is read only so far, so the requeue cannot come too late.
    endless = '$([ -z "$SLURM_RESTART_COUNT" ] && echo --metrics-file pipe)'
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\nexec {line} {endless}\n")
    bed.run(["mkfifo", tmp_path / "pipe"])
    number = bed.run(
        ["sbatch", "--parsable", "--requeue", "-N2", "job.sh"], cwd=tmp_path
    ).stdout.strip()
    with (tmp_path / "pipe").open("rb", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        assert any(b'"step":13,' in line for line in pipe)
        bed.run(["scontrol", "requeue", number])
        wait_until(lambda: read_events(tmp_path / "log", "done"), 240)
    assert read_events(tmp_path / "log", "step")[0]["step"] > 12
    assert_same_weights(tmp_path, unbroken[0])


def test_resuming_follows_the_run_that_wrote_last(node_job, tmp_path):
    squall("train", save_model_path=tmp_path, num_epochs=5, **node_job)
    squall("train", save_model_path=tmp_path, num_epochs=2, lr=0.1, **node_job)
    run = Run("train", save_model_path=tmp_path, num_epochs=3, lr=0.1, resume=True, **node_job)
    assert [step["step"] for step in run.steps] == list(range(13, 19))


def test_a_failure_after_sigusr1_keeps_its_own_cause():
    script = "trap 'exit 7' USR1; echo ready; while :; do sleep 0.1; done"
    line = [*command("launch"), "--", "sh", "-c", script]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(signal.SIGUSR1)
        errors = launcher.communicate(timeout=60)[1]
    assert (launcher.returncode, errors.split()[-3:]) == (1, ["exited", "with", "7"])

"""Whatever ends a job, no process and no scratch file remains."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from cluster import assert_all_end, started, wait_until
from program import command, squall

PIPED = {"stdout": subprocess.PIPE, "text": True}
SPAWN = ["--", "sh", "-c", "sleep 300 & setsid sleep 300 & echo $$; wait"]


def family(launcher):
    """The rank that `SPAWN` is, and all that is below the launcher."""
    rank = psutil.Process(int(launcher.stdout.readline().split()[-1]))
    return rank, psutil.Process(launcher.pid).children(recursive=True)


@pytest.mark.parametrize("victim", [0, 1, 2, 3], ids=["rank", "agent", "keeper", "launcher"])
def test_what_a_rank_started_ends_whoever_is_killed(victim):
    with started([*command("launch"), *SPAWN], **PIPED) as launcher:
        rank, processes = family(launcher)
        chain = [rank, *(parent for parent in rank.parents() if parent in processes), launcher]
        chain[min(victim, len(chain) - 1)].kill()
        assert_all_end(processes)
        assert launcher.wait(20) != 0


def test_stopped_processes_end_with_a_killed_launcher():
    with started([*command("launch"), *SPAWN], **PIPED) as launcher:
        _, processes = family(launcher)
        for process in processes:
            process.suspend()
        launcher.kill()
        assert_all_end(processes)


def test_a_keeper_that_is_stopped_after_its_agents_end_goes_with_a_killed_launcher():
    with started([*command("launch"), *SPAWN], **PIPED) as launcher:
        rank, processes = family(launcher)
        agent, keeper = rank.parents()[:2]
        keeper.suspend()
        agent.kill()
        launcher.kill()
        assert_all_end(processes, 5)


def test_an_agent_that_is_stopped_as_it_starts_goes_with_a_killed_launcher(tmp_path):
    (tmp_path / "wrapper").write_text('kill -STOP $$; exec "$@"')
    with started([*command("launch", exec_prefix="sh wrapper"), *SPAWN], cwd=tmp_path) as launcher:
        children = psutil.Process(launcher.pid).children
        wait_until(lambda: [one.status() for one in children()] == [psutil.STATUS_STOPPED])
        processes = children()
        launcher.kill()
        assert_all_end(processes, 5)


def wait_for_full_pipe(process):
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: any("pipe_write" in file.read_text() for file in tasks.glob("*/wchan")))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_job_whose_output_nobody_reads(sent):
    line = [*command("launch"), "--", "yes", "y" * 200]
    with started(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as launcher:
        wait_for_full_pipe(launcher)
        processes = psutil.Process(launcher.pid).children(recursive=True)
        launcher.send_signal(sent)
        assert launcher.wait(20) == 128 + sent
        assert_all_end(processes)


@pytest.mark.parametrize("ranks", [1, 2])
def test_sigterm_saves_a_checkpoint_though_nobody_reads(ranks, node_job, tmp_path):
    rarely = {"num_epochs": 10**6, "no_validation": True, "global_batch_size": 1}
    line = command("train", verbose=True, num_trainers=ranks, **rarely, **node_job)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with started([*line, "--save-model-path", tmp_path], **pipes) as job:
        fcntl.fcntl(job.stdout, fcntl.F_SETPIPE_SZ, 4096)
        wait_for_full_pipe(job)
        earlier = set(tmp_path.glob("epoch-*"))
        job.terminate()
        assert job.wait(30) == 143
    assert set(tmp_path.glob("epoch-*")) - earlier


def test_a_failure_ends_the_ranks_while_nobody_reads(tmp_path):
    script = f"[ $RANK = 0 ] && exec yes {'y' * 200}; until [ -e fail ]; do sleep .1; done; exit 3"
    line = [*command("launch", num_trainers=2), "--", "sh", "-c", script]
    with started(line, cwd=tmp_path, stdout=subprocess.PIPE) as launcher:
        wait_for_full_pipe(launcher)
        processes = psutil.Process(launcher.pid).children(recursive=True)
        (tmp_path / "fail").touch()
        assert_all_end(processes)


def test_ranks_wait_for_a_slow_reader_and_no_line_is_lost(tmp_path):
    script = "seq -f %01000.0f 30000; touch done"
    with started([*command("launch"), "--", "sh", "-c", script], cwd=tmp_path, **PIPED) as launcher:
        wait_for_full_pipe(launcher)
        time.sleep(1)
        assert not (tmp_path / "done").exists()
        assert [int(line.split()[-1]) for line in launcher.stdout] == list(range(1, 30001))
        assert launcher.wait(20) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="hiding a folder needs root")
def test_a_hosts_copy_of_a_checkpoint_goes_with_a_killed_job(node_job, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "hide").write_text(
        '[ "${@: -1}" = 1 ] || exec "$@"\n'
        """exec unshare -m sh -c 'mount -t tmpfs tmpfs model && exec "$@"' sh "$@"\n"""
    )
    job = node_job | {"hidden_size": 1024, "no_validation": True, "resume": True}
    job |= {"save_model_path": "model", "scratch_path": "scratch"}
    squall("train", cwd=tmp_path, max_steps=1, **job)
    line = command("train", max_steps=2, simulate_hosts=2, exec_prefix="bash hide", **job)
    with started(line, cwd=tmp_path) as launcher:
        while not any((tmp_path / "scratch").iterdir()):
            assert launcher.poll() is None
            time.sleep(0.001)
        processes = psutil.Process(launcher.pid).children(recursive=True)
        for rank in processes:
            if rank.cmdline()[1] == "__rank":
                rank.kill()
        assert_all_end(processes)
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_job_ends_with_the_python_process_that_started_it(node_job, tmp_path):
    script = (
        "import squall, sys; squall.train(*sys.argv[1:], num_epochs=10**6, num_trainers=2, "
        "metrics_file='log', logging_level='error', extra_envs=['KEY=' + 'hunter' * 2])"
    )
    line = [sys.executable, "-c", script, node_job["part_config"], node_job["cf"]]
    with started(line, cwd=tmp_path) as python:
        wait_until((tmp_path / "log").exists)
        processes = psutil.Process(python.pid).children(recursive=True)
        words = [word for process in processes for word in process.cmdline()]
        python.kill()
        assert_all_end(processes)
    assert not [word for word in words if "hunter" in word]
    assert [file.name for file in tmp_path.iterdir()] == ["log"]


def test_a_job_ends_with_a_killed_torchrun():
    starter = ["env", "TORCHELASTIC_RUN_ID=none", "sh", "-c", '"$@"; true', "sh"]
    with started([*starter, *command("launch"), *SPAWN], **PIPED) as torchrun:
        _, processes = family(torchrun)
        torchrun.kill()
        assert_all_end(processes)


def test_a_script_that_fails_inside_a_loop_does_not_wait_for_the_others(five_parts):
    script = """if True:
        import os, sys, time, squall
        graph = squall.Graph(sys.argv[1])
        for _ in squall.NodeLoader(graph, [3], node_type="user", batch_size=5):
            if squall.init().rank == 1:
                print(os.getpid(), flush=True)
                sys.exit(3)
            time.sleep(300)
    """
    line = [*command("launch", num_trainers=2), "--", sys.executable, "-c", script, five_parts]
    with started(line, **PIPED) as launcher:
        assert_all_end(family(launcher)[1], 30)
        assert launcher.wait(20) == 1

"""The ways of schedulers and of ssh that a job must put up with."""

import os
import pty
import shlex
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from cluster import NODES, SSH, read_events, run_as_tasks, wait_until
from program import Run, command, squall

PLACE = ["--", "sh", "-c", "echo $RANK of $WORLD_SIZE on $(hostname)"]


def test_a_node_that_torchrun_has_replaced_meets_the_others(tmp_path):
    counts = [{"HOME": tmp_path, "TORCHELASTIC_RESTART_COUNT": count} for count in (1, 0)]
    first, _ = run_as_tasks([*command("launch", start_timeout=20), *PLACE], counts)
    assert first.stdout.count("of 2") == 2


def test_the_flag_for_threads_beats_the_variable(node_job):
    run = Run("train", env={"OMP_NUM_THREADS": "1"}, num_omp_threads=3, max_steps=1, **node_job)
    assert run.of("start")[0]["threads"] == 3


def test_simulated_hosts_replace_those_of_the_config(node_job, tmp_path):
    config = yaml.safe_load(node_job["cf"].read_text())
    config["gsf"]["cluster"] = {"hosts": "localhost,localhost,localhost"}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(config))
    run = Run("train", simulate_hosts=2, max_steps=1, **node_job | {"cf": tmp_path / "job.yaml"})
    assert run.of("start")[0]["hosts"] == 2


def test_a_job_may_need_more_descriptors_than_the_soft_limit():
    line = [*command("launch", num_trainers=16), "--", "sleep", "0.2"]
    subprocess.run(["sh", "-c", 'ulimit -Sn 24; exec "$@"', "sh", *line], check=True, timeout=60)


def test_as_the_tasks_of_mpichs_mpiexec():
    """The replies are those of Hydra, MPICH's starter."""
    barrier, values = threading.Barrier(2), []

    def run(rank):
        ours, theirs = socket.socketpair()
        env = {"PMI_RANK": rank, "PMI_SIZE": 2, "MPI_LOCALNRANKS": 2, "PMI_FD": theirs.fileno()}
        line = ["env", *(f"{name}={value}" for name, value in env.items()), *command("launch")]
        task = subprocess.Popen([*line, *PLACE], pass_fds=[theirs.fileno()], stdout=subprocess.PIPE)
        theirs.close()
        for request in ours.makefile():
            fields = dict(word.split("=") for word in request.split())
            if fields["cmd"] == "put":
                values.append(fields["value"])
            if fields["cmd"] == "barrier_in":
                barrier.wait(60)
            replies = {
                "init": "response_to_init rc=0 pmi_version=1 pmi_subversion=2",
                "get_my_kvsname": "my_kvsname rc=0 kvsname=kvs_1_0",
                "put": "put_result rc=0",
                "barrier_in": "barrier_out",
                "get": f"get_result rc=0 value={''.join(values)}",
                "finalize": "finalize_ack rc=0",
            }
            ours.sendall(f"cmd={replies[fields['cmd']]}\n".encode())
        return task.communicate(timeout=60)[0]

    with ThreadPoolExecutor(2) as pool:
        assert b"".join(pool.map(run, range(2))).count(b"of 2") == 2


def test_few_logins_are_under_way_at_once_and_one_that_is_turned_away_is_tried_again(tmp_path):
    (tmp_path / "ssh").write_text(
        """#!/bin/bash
        [ "${@: -2:1}" = -G ] && exec echo hostname 127.0.0.1
        host=${@: -2:1}
        touch login.$host; sleep 0.3; echo login.* | wc -w >>counts; rm login.$host
        [ -e seen.$host ] && exec sh -c "${@: -1}"
        touch seen.$host
        echo "kex_exchange_identification: read: Connection reset by peer" >&2; exit 255
        """
    )
    (tmp_path / "ssh").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = squall("launch", "--hosts", "127.0.0.[2-11]", *PLACE, cwd=tmp_path, env=path)
    assert (result.stdout.count("of 10"), result.stderr) == (10, "")
    assert max(map(int, (tmp_path / "counts").read_text().split())) <= 8


def test_a_heterogeneous_job_uses_all_its_components(bed, tmp_path):
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\n{shlex.join([*command('launch'), *PLACE])}\n")
    bed.run(["sbatch", "--wait", "--output=log", "-N1", ":", "-N2", "job.sh"], cwd=tmp_path)
    lines = [line for line in (tmp_path / "log").read_text().splitlines() if " of 3 " in line]
    assert sorted(line.split()[-1] for line in lines) == NODES


@pytest.mark.parametrize("typed", [True, False], ids=["typed", "as-the-tasks"])
def test_in_the_terminal_of_srun(typed, bed, tmp_path):
    line = shlex.join([*command("launch", start_timeout=20), *PLACE]) + " >>log"
    shell = ["bash", "--norc"] if typed else ["bash", "-c", f"{line}; true"]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{line}; exit\n".encode() if typed else b"")
    srun = bed.line(["srun", "-N2", "--ntasks-per-node=2", "--pty", *shell])
    subprocess.run(srun, cwd=tmp_path, stdin=terminal, stdout=terminal, timeout=60, check=True)
    assert (tmp_path / "log").read_text().count("of 4") == 4


def test_a_checkpoint_is_saved_though_sigterm_reaches_srun_too(bed, node_job, tmp_path):
    rarely = {"num_epochs": 10**6, "no_validation": True, "global_batch_size": 1}
    line = command("train", save_model_path="model", metrics_file="log", **rarely, **node_job)
    script = f"""#!/bin/sh
        {shlex.join(line)} &
        until [ -e now ]; do sleep 0.1; done
        kill -TERM $! $(cat /proc/$!/task/$!/children); wait $!"""
    (tmp_path / "job.sh").write_text(script)
    bed.run(["sbatch", "--output=out", "-N2", "job.sh"], cwd=tmp_path)
    wait_until(lambda: read_events(tmp_path / "log", "step"))
    (tmp_path / "now").touch()
    wait_until(lambda: not bed.run(["squeue", "--noheader"]).stdout, 30)
    assert "which is saved" in (tmp_path / "out").read_text()


def test_a_scripts_own_sockets_get_no_deadline(bed):
    script = """if True:
        import socket, squall
        own = socket.create_server(("", 0))
        squall.init()
        print("deadline", own.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT))
    """
    two = SSH | {"hosts": ",".join(NODES[:2])}
    result = bed.run([*command("launch", **two), "--", sys.executable, "-c", script])
    assert result.stdout.count("deadline 0\n") == 2

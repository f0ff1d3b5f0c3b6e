"""The test bed of tools/testbed, and jobs that run in the background."""

import json
import os
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
from program import ROOT, command

NODES = ["nid002326", "nid002327", "nid002328"]
ALL_NODES = "nid00[2326-2328]"
MPIRUN = ["mpirun", "--allow-run-as-root", "--mca", "plm_rsh_args", "-p 2222", "--bind-to", "none"]
SSH = {"hosts": ALL_NODES, "ssh_port": 2222}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)


def read_events(file, kind):
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def losses_in(file):
    return [step["loss"] for step in read_events(file, "step")]


class Bed:
    def __init__(self, folder):
        self.folder = folder
        self.script = ["env", f"TESTBED_DIR={folder}", str(ROOT / "tools" / "testbed")]

    def control(self, *words):
        subprocess.run([*self.script, *words], check=True, capture_output=True, timeout=120)

    def line(self, words, host="head"):
        return [*self.script, "exec", host, *map(str, words)]

    def attempt(self, words, host="head", cwd=ROOT):
        return subprocess.run(
            self.line(words, host),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def run(self, words, **where):
        result = self.attempt(words, **where)
        assert result.returncode == 0, result.stderr
        return result

    def start_containers(self, folders):
        """BusyBox, with this machine's C library and the `folders`. `docker` is Podman."""
        mounts = [str(folder) for folder in ("/usr", "/lib", "/lib64", *folders)]
        for mount in mounts:
            (self.folder / "image" / mount.lstrip("/")).mkdir(parents=True, exist_ok=True)
        self.apptainer_binds = "APPTAINER_BIND=" + ",".join(mounts)
        volumes = [f"--volume={mount}:{mount}" for mount in mounts]
        for node in NODES:
            self.run(["podman", "import", self.folder / "image.tar", "box"], host=node)
            start = ["podman", "run", "--detach", "--init=false", "--name=box", *volumes, "box"]
            self.run([*start, "sleep", "100000"], host=node)
        (self.folder / "bin").mkdir()
        (self.folder / "bin" / "docker").symlink_to("/usr/bin/podman")


class Background:
    """A job's processes are known by a mark in the environment of its ranks."""

    def __init__(self, process, mark, metrics):
        self.process, self.mark, self.metrics = process, mark, metrics
        wait_until(lambda: self.steps() or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        everybody = list(psutil.process_iter(["cmdline", "environ"]))
        ranks = [
            other
            for other in everybody
            if (other.info["environ"] or {}).get("MARK") == mark
            and other.info["cmdline"][1:2] == ["__rank"]
        ]
        self.ranks = sorted(ranks, key=lambda rank: int(rank.info["cmdline"][2].split("=")[1]))
        assert self.ranks
        self.agents = list({rank.parent() for rank in ranks})
        self.keepers = [agent.parent() for agent in self.agents]
        self.launcher = next(
            other
            for other in everybody
            if f"MARK={mark}" in (line := other.info["cmdline"] or []) and line[1] == "train"
        )

    def steps(self):
        return len(read_events(self.metrics, "step"))

    def finish(self, seconds):
        """The exit status and the last line, once every process of the job is gone."""
        deadline = time.monotonic() + seconds
        errors = self.process.communicate(timeout=seconds)[1]
        processes = self.ranks + self.agents + self.keepers
        wait_until(lambda: not any(map(is_alive, processes)), deadline - time.monotonic())
        assert errors.count("error:") <= 1, errors
        return self.process.returncode, ["", *errors.splitlines()][-1]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes, seconds=20):
    """Those that do not are killed, so that a failing test leaves nothing behind."""
    try:
        wait_until(lambda: not any(map(is_alive, processes)), seconds)
    finally:
        for process in filter(is_alive, processes):
            process.kill()


@contextmanager
def started(line, **how):
    """A process that takes every signal, and does not outlive the block."""
    with subprocess.Popen(["env", "--default-signal", *map(str, line)], **how) as process:
        try:
            yield process
        finally:
            process.kill()


def run_as_tasks(line, environments):
    """Runs the line once with each of the added `environments`, as torchrun would on one host."""
    job = {"WORLD_SIZE": len(environments), "LOCAL_WORLD_SIZE": len(environments)}
    job |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500}

    def run(rank):
        added = job | {"RANK": rank} | environments[rank]
        env = os.environ | {name: str(value) for name, value in added.items()}
        return subprocess.run(
            line, env=env, capture_output=True, text=True, timeout=120, check=False
        )

    with ThreadPoolExecutor(len(environments)) as pool:
        return list(pool.map(run, range(len(environments))))


@contextmanager
def background(folder, bed=None, **options):
    """A training job that has taken its first step. By default it would run for hours."""
    mark = uuid.uuid4().hex
    metrics = folder / f"{mark}.jsonl"
    line = command(
        "train", metrics_file=metrics, extra_envs=f"MARK={mark}", **{"num_epochs": 10**6} | options
    )
    # A shell that runs the tests in the background has them ignore SIGINT, and Squall honours that.
    line = ["env", "--default-signal", *line]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        bed.line(line) if bed else line, text=True, cwd=folder, **pipes
    ) as process:
        try:
            yield Background(process, mark, metrics)
        finally:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children() if bed else []:
                    child.kill()
                process.kill()


def why_no_bed():
    if os.geteuid() != 0:
        return "the test bed needs root"
    if not os.access("/usr/sbin/slurmd", os.X_OK):
        return "needs `tools/testbed install`"
    return None

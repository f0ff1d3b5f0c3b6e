"""The test bed of tools/testbed, and jobs that run in the background."""

import json
import os
import subprocess
import time
import uuid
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
        marked = [
            other
            for other in psutil.process_iter(["cmdline"])
            if any(word.endswith(f"MARK={mark}") for word in other.info["cmdline"] or [])
        ]
        ranks = [other for other in marked if other.info["cmdline"][1] == "__rank"]
        self.ranks = sorted(ranks, key=lambda rank: int(rank.info["cmdline"][2].split("=")[1]))
        assert self.ranks
        self.agents = list({rank.parent() for rank in ranks})
        self.launcher = next(other for other in marked if other.info["cmdline"][1] == "train")

    def steps(self):
        return len(read_events(self.metrics, "step"))

    def finish(self, seconds):
        """The exit status and the last line, once every process of the job is gone."""
        deadline = time.monotonic() + seconds
        errors = self.process.communicate(timeout=seconds)[1]
        wait_until(
            lambda: not any(map(is_alive, self.ranks + self.agents)), deadline - time.monotonic()
        )
        assert errors.count("error:") <= 1, errors
        return self.process.returncode, ["", *errors.splitlines()][-1]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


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

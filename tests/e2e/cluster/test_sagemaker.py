"""The image's `train` command, among files of the form that SageMaker documents."""

import json
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from boxes import Box, require_boxes
from cluster import losses_in, read_events, wait_until
from program import ROOT, Run, read_results, squall

SECRET = {"SQUALL_SECRET": "0123456789abcdef" * 4}
CHANNEL = {"TrainingInputMode": "File", "S3DistributionType": "FullyReplicated"}
HYPERPARAMETERS = {
    "cf": "config/job.yaml",
    "part-config": '"graph/g.json"',
    "global_batch_size": "8",
    "num_epochs": "12",
    "cache_size": "0",
    "eval_metric": "['accuracy', 'f1_score']",
    "metrics_file": "/opt/ml/output/data/metrics.jsonl",
    "save_embed_path": "/opt/ml/output/data/emb",
    "sagemaker_container_log_level": "20",
    "_tuning_objective_metric": "accuracy",
}


class TrainingJob:
    """Each host has a folder for its /opt, and nothing else of the others'."""

    def __init__(self, folder, node_job):
        self.folder, self.node_job, self.boxes = folder, node_job, []
        self.first = folder / "algo-1" / "ml"
        self.metrics = self.first / "output" / "data" / "metrics.jsonl"

    def prepare(self, count, changes=None, channel=CHANNEL):
        self.hosts = [f"algo-{number + 1}" for number in range(count)]
        (step,) = re.findall(r"^RUN (.*)", (ROOT / "Containerfile").read_text(), re.MULTILINE)
        for host in self.hosts:
            opt = self.folder / host
            shutil.copytree(self.node_job["part_config"].parent, opt / "ml/input/data/graph")
            for name in ("input/config", "input/data/config", "model", "output/data"):
                (opt / "ml" / name).mkdir(parents=True)
            shutil.copy(self.node_job["cf"], opt / "ml/input/data/config/job.yaml")
            resources = {"current_host": host, "hosts": self.hosts, "network_interface_name": "lo"}
            for name, content in {
                "resourceconfig": resources,
                "hyperparameters": HYPERPARAMETERS | (changes or {}),
                "inputdataconfig": {"graph": channel, "config": CHANNEL},
            }.items():
                (opt / f"ml/input/config/{name}.json").write_text(json.dumps(content))
            (opt / "squall" / "bin").mkdir(parents=True)
            subprocess.run(step.replace("/opt/", "./"), shell=True, cwd=opt, check=True)

    def start(self, env=SECRET, line=("train",)):
        """All hosts have one host name, which SageMaker says not to rely on."""
        env = env | {"TRAINING_JOB_ARN": f"arn:aws:sagemaker:::training-job/{self.folder.name}"}
        for host in self.hosts:
            own = self.folder / f"box-{len(self.boxes)}"
            self.boxes.append(Box(own, "host", line, env, {"/opt": self.folder / host}))
        self.running = self.boxes[-len(self.hosts) :]

    def finish(self):
        self.publish_names()
        wait_until(lambda: all(box.status() is not None for box in self.running))
        return [box.status() for box in self.running]

    def publish_names(self):
        for box in self.running:
            box.know({"algo-1": "127.0.0.1"})

    def failure(self, host="algo-1"):
        return (self.folder / host / "ml" / "output" / "failure").read_text()


@pytest.fixture
def job(tmp_path, node_job):
    require_boxes()
    job = TrainingJob(tmp_path, node_job)
    yield job
    for box in job.boxes:
        box.end()


def assert_model_gives(job, embeddings, folder):
    graph = job.node_job["part_config"]
    squall(
        "embed", restore_model_path=job.first / "model", part_config=graph, save_embed_path=folder
    )
    again = read_results(folder / "user", "emb")
    np.testing.assert_allclose(
        [again[key] for key in embeddings], [*embeddings.values()], atol=1e-4
    )


def test_two_hosts_are_stopped_and_go_on_from_their_checkpoints(job, node_job, tmp_path):
    same = {"global_batch_size": 8, "num_epochs": 12, "cache_size": 0}
    plain = Run("train", simulate_hosts=2, save_embed_path=tmp_path / "plain", **node_job, **same)
    job.prepare(2)
    for host in job.hosts:
        (tmp_path / host / "ml" / "checkpoints").mkdir()
    job.start()
    job.publish_names()
    wait_until(lambda: len(read_events(job.metrics, "step")) > 30)
    for box in job.running:
        box.send(signal.SIGTERM)
    assert job.finish() == [143, 143]
    # SageMaker gives every host what the job has saved.
    shutil.copytree(
        job.first / "checkpoints", tmp_path / "algo-2/ml/checkpoints", dirs_exist_ok=True
    )
    job.start()
    assert job.finish() == [0, 0], job.running[0].log()
    first, second = read_events(job.metrics, "start")
    assert (second["hosts"], second["ranks_per_host"]) == (2, 1)
    assert first["step"] == 0 < second["step"] < len(plain.steps)
    assert losses_in(job.metrics) == plain.losses
    assert "f1_score" in job.running[0].log()
    embeddings = read_results(tmp_path / "plain" / "user", "emb")
    np.testing.assert_equal(read_results(job.first / "output/data/emb/user", "emb"), embeddings)
    assert_model_gives(job, embeddings, tmp_path / "again")
    assert not list((tmp_path / "algo-2/ml/model").iterdir())


def test_one_host_needs_no_secret_and_saves_in_the_model_folder(job, tmp_path):
    job.prepare(1, {"num_epochs": "1"})
    job.start(env={})
    assert job.finish() == [0], job.running[0].log()
    embeddings = read_results(job.first / "output/data/emb/user", "emb")
    assert_model_gives(job, embeddings, tmp_path / "again")


def test_a_command_of_ones_own_finds_the_hosts(job, tmp_path):
    job.prepare(2)
    script = "echo $RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $GLOO_SOCKET_IFNAME >/opt/place"
    job.start(line=["squall", "launch", "--", "sh", "-c", script])
    assert job.finish() == [0, 0], job.running[0].log()
    places = [(tmp_path / host / "place").read_text() for host in job.hosts]
    assert places == ["0 2 1 lo\n", "1 2 1 lo\n"]


def test_the_first_hosts_error_is_the_reason_of_failure(job):
    job.prepare(2, {"label_field": "knid"})
    job.start()
    assert job.finish() == [2, 2]
    assert "'knid'" in job.failure()
    assert "The log of algo-1" in job.failure("algo-2")


@pytest.mark.parametrize(
    ("changes", "channel", "env", "message"),
    [
        ({"hiden_size": "8"}, {}, SECRET, "Did you mean 'hidden_size'"),
        ({"save_embed_path": "emb"}, {}, SECRET, "'/opt/ml/input/data/emb' would be lost"),
        ({}, {"TrainingInputMode": "Pipe"}, SECRET, "'graph' is in Pipe mode"),
        ({}, {"S3DistributionType": "ShardedByS3Key"}, SECRET, "Use FullyReplicated"),
        ({}, {}, {}, "SQUALL_SECRET is not set"),
    ],
)
def test_a_job_that_cannot_work_says_why_on_every_host(job, changes, channel, env, message):
    job.prepare(2, changes, CHANNEL | channel)
    job.start(env)
    assert job.finish() == [2, 2]
    assert all(message in job.failure(host) for host in job.hosts)

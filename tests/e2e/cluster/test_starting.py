"""One command, wherever it is typed."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from cluster import ALL_NODES, MPIRUN, NODES, SSH, losses_in
from ogb_sets import OgbSet, serve
from program import ROOT, Run, command, read_results, squall
from stored import StoredGraph

STEPS = 8
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--no-python"]


@pytest.fixture(scope="module")
def expected(node_job):
    return Run("train", max_steps=STEPS, **node_job).losses


@pytest.fixture
def check(bed, node_job, expected, tmp_path):
    """Trains with a starter before the command, and compares with one process."""

    def check(starter, layout, batch=None, **options):
        metrics = tmp_path / 'it\'s "$HOME" `x`; é' / "metrics.jsonl"
        line = [
            *starter,
            *command("train", max_steps=STEPS, metrics_file=metrics, **node_job | options),
        ]
        if batch:
            (tmp_path / "job.sh").write_text(f"#!/bin/sh\n{shlex.join(map(str, line))}\n")
            result = bed.attempt(
                ["sbatch", "--wait", "--output=log", *batch, "job.sh"], cwd=tmp_path
            )
            log = (tmp_path / "log").read_text()
        else:
            result = bed.attempt(line, cwd=tmp_path)
            log = result.stderr
        assert result.returncode == 0, log
        assert "Hosts: {}, ranks on each: {},".format(*layout) in log
        np.testing.assert_allclose(losses_in(metrics), expected, rtol=1e-4)
        return log

    return check


def test_ssh_by_address(check, bed):
    check([], (3, 2), ip_config=bed.folder / "ip_list.txt", ssh_port=2222, num_trainers=2)


def test_ssh_by_names_that_only_the_users_ssh_config_knows(check, bed):
    config = bed.folder / "home" / ".ssh" / "config"
    config.write_text(
        "".join(f"Host gpu{i}\n HostName {node}\n Port 2222\n" for i, node in enumerate(NODES))
    )
    check([], (3, 1), hosts="gpu[0-2]", ssh_username="root")


@pytest.mark.parametrize(
    ("flags", "layout"),
    [
        (["-N3", "--ntasks-per-node=2", "--distribution=cyclic"], (3, 2)),
        (["-N3", "-n4"], (4, 1)),
        (["-N1", "-n2"], (1, 2)),
    ],
    ids=["cyclic", "uneven", "one-node"],
)
def test_as_the_tasks_of_srun(flags, layout, check):
    check(["srun", *flags], layout)


def test_fanning_out_from_sbatch(check):
    check([], (3, 2), batch=["-N3", "--ntasks-per-node=2"])


def test_fanning_out_from_salloc(check):
    check(["salloc", "-N2"], (2, 1))


def test_as_the_tasks_of_mpirun(check):
    check([*MPIRUN, "-H", f"{NODES[2]}:2,{NODES[0]}:2"], (2, 2))


def test_as_the_tasks_of_mpirun_in_sbatch(check):
    check(MPIRUN, (2, 1), batch=["-N2", "-n2"])


def test_as_the_tasks_of_torchrun(check):
    nodes = [
        "srun",
        "-N2",
        "-w",
        ",".join(NODES[:2]),
        "sh",
        "-c",
        'PET_NODE_RANK=$SLURM_NODEID exec "$@"',
        "sh",
    ]
    check(
        [*nodes, *TORCHRUN, "--nnodes=2", "--nproc-per-node=2", f"--master-addr={NODES[0]}"], (2, 2)
    )


def test_podman_over_ssh_with_its_small_shared_memory(check):
    check([], (3, 2), container="podman:box", num_trainers=2, **SSH)


def test_dockers_command_line_under_srun(check, bed):
    check(
        ["env", f"PATH={bed.folder}/bin:{os.environ['PATH']}", "srun", "-N3"],
        (3, 1),
        container="docker:box",
    )


def test_apptainer_in_sbatch(check, bed):
    check(
        ["env", bed.apptainer_binds],
        (2, 1),
        batch=["-N2"],
        container=f"apptainer:{bed.folder}/image",
    )


def test_variables_arrive_inside_a_wrapper_that_drops_them(bed):
    show = [
        "--",
        "sh",
        "-c",
        'echo "$RANK $WORLD_SIZE $LOCAL_RANK $MASTER_ADDR $GLOO_SOCKET_IFNAME $A"',
    ]
    line = command("launch", exec_prefix="podman exec box", num_trainers=2, extra_envs="A=$b 'c'")
    lines = bed.run(["salloc", "-N3", *line, *show]).stdout.splitlines()
    assert sorted(lines) == [f"[rank {i}] {i} 6 {i % 2} 10.77.0.11 eth0 $b 'c'" for i in range(6)]


def test_a_plain_torch_script_runs_through_launch(bed):
    result = bed.run(
        [*command("launch", **SSH), "--", sys.executable, Path(__file__).parent / "all_reduce.py"]
    )
    assert result.stdout.count("] total 6\n") == 3


@pytest.mark.parametrize(
    ("gpus", "devices", "backend"),
    [
        ("--gres=gpu:2", [0, 1, 0, 1], "nccl"),
        ("--gpus-per-task=1", [0] * 4, "nccl"),
        ("--gres=gpu:1", [0] * 4, "gloo"),
    ],
)
def test_ranks_get_their_own_gpus_or_all_use_gloo(gpus, devices, backend, bed):
    show = ["--", "sh", "-c", "echo $SQUALL_DEVICE $SQUALL_BACKEND"]
    result = bed.run(
        [
            "srun",
            "-N2",
            "--ntasks-per-node=2",
            gpus,
            *command("launch", container="podman:box"),
            *show,
        ]
    )
    assert sorted(result.stdout.splitlines()) == [
        f"[rank {i}] cuda:{d} {backend}" for i, d in enumerate(devices)
    ]
    assert result.stderr.count("share GPU") == (backend == "gloo")


def test_a_mistake_under_srun_is_reported_once(bed, node_job):
    result = bed.attempt(["srun", "-N3", *command("train", label_field="knid", **node_job)])
    assert (result.returncode, result.stderr.count("'knid'")) == (2, 1)


def test_hosts_without_a_shared_disk(bed, node_job, tmp_path):
    """Each node has its own /var/tmp, with the manifest and only its own partitions."""
    graph, disks = (
        StoredGraph(node_job["part_config"]),
        [bed.folder / "hosts" / node / "disk" for node in NODES],
    )
    for disk, parts in zip(disks, ([0, 1], [2, 3], []), strict=True):
        (disk / graph.files[0].parent.name).mkdir()
        shutil.copy(node_job["part_config"], disk)
        for part in parts:
            shutil.copy(graph.files[part], disk / graph.files[0].parent.name)
    job = (
        node_job
        | SSH
        | {
            "part_config": "g.json",
            "workspace": "/var/tmp",
            "save_model_path": "model",
            "resume": True,
        }
    )

    result = bed.attempt(command("train", **job), host=NODES[0])
    assert result.returncode == 2
    assert f"{NODES[2]}: this host lacks part-00004.squall" in result.stderr.splitlines()[-1]
    doctor = bed.attempt(
        command("doctor", part_config="g.json", workspace="/var/tmp", **SSH), host=NODES[0]
    )
    assert (doctor.returncode, doctor.stdout.count("FAULT"), doctor.stdout.count("part-00004")) == (
        1,
        1,
        1,
    )

    shutil.copy(graph.files[4], disks[2] / graph.files[0].parent.name)
    bed.run(command("train", num_epochs=2, **job), host=NODES[0])
    assert (
        "Resuming"
        in bed.run(command("train", save_prediction_path="out", **job), host=NODES[0]).stderr
    )
    squall("train", save_prediction_path=tmp_path, **node_job)
    actual, alone = (
        read_results(folder / "user", "pred") for folder in (disks[0] / "out", tmp_path)
    )
    np.testing.assert_allclose([actual[key] for key in alone], [*alone.values()], atol=1e-3)
    assert not list(disks[1].rglob("rows-*"))

    (disks[1] / "g.json").write_text(
        (disks[1] / "g.json").read_text().replace(graph.manifest["identity"], "0")
    )
    assert "is another graph here" in bed.attempt(command("train", **job), host=NODES[0]).stderr


MAG_LINKS = {
    "gnn": {"model_encoder_type": "rgcn", "num_layers": 2, "hidden_size": 256, "fanout": "20,15"},
    "hyperparam": {"batch_size": 4000, "lr": 0.001, "num_epochs": 1},
    "link_prediction": {
        "lp_decoder_type": "dot_product",
        "num_negative_edges": 4,
        "num_negative_edges_eval": 100,
        "train_negative_sampler": "joint",
        "train_etype": ["author,writes,paper"],
        "eval_etype": ["author,writes,paper"],
        "reverse_edge_types_map": ["author,writes,rev-writes,paper"],
    },
}


def prepare_as_the_tutorial_does(folder):
    data, out = folder / "data", folder / "out"
    common = {
        "filepath": data,
        "num_parts": 3,
        "balance_train": True,
        "balance_edges": True,
        "output": out,
    }
    with serve(OgbSet("ogbn-mag").save(folder / "mag")) as server:
        squall("dataset", "--edge_pct", "0.2", savepath=data, url=server.url)
        links = {
            "num_trainers_per_machine": 4,
            "target_etypes": "author,writes,paper",
            "save_mappings": True,
        }
        squall("partition", dataset="ogbn-mag", url=server.url, **links, **common)
    with serve(OgbSet("ogbn-papers100M").save(folder / "papers")) as server:
        squall("partition", dataset="ogbn-papers100M", train_pct=0.1, url=server.url, **common)
    return {"mag": out / "ogbn-mag.json", "papers": out / "ogbn-papers100M.json"}


def test_the_cluster_tutorial(bed, shared, tmp_path):
    launcher = {
        "workspace": tmp_path,
        "num_trainers": 4,
        "num_servers": 1,
        "num_samplers": 0,
        "ip_config": "ip_list.txt",
        "ssh_port": 2222,
    }
    shutil.copy(bed.folder / "ip_list.txt", tmp_path)
    graphs = prepare_as_the_tutorial_does(tmp_path)
    (tmp_path / "mag_lp.yaml").write_text(yaml.safe_dump({"gsf": MAG_LINKS}))

    links = {"cf": "mag_lp.yaml", "node_feat_name": "paper:feat", "save_model_path": "models"}
    assert (
        "test mrr"
        in bed.run(
            command("gs_link_prediction", part_config=graphs["mag"], **launcher, **links)
        ).stdout
    )
    assert len(list((tmp_path / "models" / "epoch-0").glob("rows-*"))) == 12
    nodes = {
        "cf": shared / "cases" / "papers100m_tutorial.yaml",
        "node_feat_name": "feat",
        "graph_format": "csc,coo",
    }
    result = bed.run(
        command("gs_node_classification", part_config=graphs["papers"], **launcher, **nodes)
    )
    assert "'sparse_optimizer-lr' is an old spelling" in result.stderr
    assert "Epoch 3" in result.stderr


def test_the_example_sbatch_script(bed, node_job, tmp_path):
    script = [
        "sbatch",
        "--wait",
        "--output=log",
        ROOT / "examples" / "train.sbatch",
        node_job["cf"],
        node_job["part_config"],
    ]
    bed.run(["env", f"PATH={ROOT}/build/bin:{os.environ['PATH']}", *script], cwd=tmp_path)
    assert (tmp_path / "model" / "epoch-3").is_dir()


def test_the_doctor_finds_a_sound_cluster_sound_and_measures_its_links(bed, node_job):
    shape = [
        "tc",
        "qdisc",
        "add",
        "dev",
        "eth0",
        "root",
        "tbf",
        "rate",
        "100mbit",
        "burst",
        "64kb",
        "latency",
        "50ms",
    ]
    bed.run(shape, host=NODES[1])
    try:
        rows = bed.run(
            command("doctor", part_config=node_job["part_config"], **SSH)
        ).stdout.splitlines()
    finally:
        bed.run(["tc", "qdisc", "del", "dev", "eth0", "root"], host=NODES[1])
    assert rows[-1] == "No faults."
    assert "eth0 10.77.0.12" in rows[2]
    assert 0 < float(rows[2].split()[-2]) < 110


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        ({"hosts": "nid0[2326-2326]"}, ["nid02326, login", "resolve"]),
        ({"ssh_port": 22}, ["login", "refused", "--ssh-port"]),
        ({"container": "podman:absent"}, ["version", "absent"]),
        ({"interface": "ib0"}, ["interface", "'ib0'", "'eth0'"]),
    ],
    ids=str,
)
def test_the_doctor_and_the_launcher_name_a_fault(options, fragments, bed, node_job):
    result = bed.attempt(command("doctor", **SSH | options))
    assert result.returncode == 1
    assert all(fragment in result.stdout for fragment in fragments), result.stdout
    result = bed.attempt(command("train", **node_job, **SSH | options))
    assert result.returncode != 0
    assert "nid0" in result.stderr.splitlines()[-1]
    assert fragments[1] in result.stderr.splitlines()[-1]


def test_two_jobs_on_the_same_nodes_never_meet(bed, node_job, tmp_path):
    lines = [
        shlex.join(
            [
                "srun",
                "-w",
                ALL_NODES,
                "-N3",
                *command("train", seed=seed, max_steps=STEPS, metrics_file=seed, **node_job),
            ]
        )
        for seed in (1, 2)
    ]
    bed.run(["sh", "-c", f"{lines[0]} & {lines[1]} && wait $!"], cwd=tmp_path)
    for seed in (1, 2):
        losses = losses_in(tmp_path / str(seed))
        assert losses == pytest.approx(
            Run("train", seed=seed, max_steps=STEPS, **node_job).losses, rel=1e-4
        )

"""Every rank gets a GPU of its own, or the job says why not."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import NODES, SSH, losses_in, wait_until
from program import SIMULATED, Run, assert_rejected, attempt, command

# Each rank prints its host, the entry of CUDA_VISIBLE_DEVICES that is its own, and its backend.
SHOW = [
    "--",
    "sh",
    "-c",
    'IFS=,; set -- $CUDA_VISIBLE_DEVICES; [ $SQUALL_DEVICE = cpu ] || shift "${SQUALL_DEVICE#*:}"; '
    'echo "$(hostname) ${1:-none} $SQUALL_BACKEND"',
]
BROKEN_DRIVER = "echo Failed to initialize NVML: Driver/library version mismatch; exit 18"


def shown(output):
    return sorted(line.split()[2:] for line in output.splitlines() if line.startswith("[rank"))


def with_fake_driver(bed, *variables):
    return ["env", f"PATH={bed.folder}/gpus:{os.environ['PATH']}", *variables]


def confined(bed):
    """Tasks see only their own GPUs, numbered from 0, as with Slurm's device cgroups."""
    return with_fake_driver(bed, f"SLURM_TASK_PROLOG={bed.folder}/gpus/confine")


def write_nvidia_smi(folder, script):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def in_sbatch(bed, folder, flags, line):
    # sbatch --wait would notice the end only after 10 s.
    script = f"{shlex.join(line)}; echo $? >draft; mv draft status"
    submit = ["sbatch", "--output=log", *flags.split(), "--wrap", script]
    bed.run([*with_fake_driver(bed), *submit], cwd=folder)
    wait_until((folder / "status").exists)
    log = (folder / "log").read_text()
    assert (folder / "status").read_text() == "0\n", log
    return log


@pytest.fixture
def bed(bed):
    """Which nodes and GPUs a job gets depends on whether the one before it has quite ended."""
    wait_until(lambda: not bed.run(["squeue", "--noheader"]).stdout)
    return bed


@pytest.fixture(scope="module")
def job(node_job):
    return node_job | {"max_steps": 3}


@pytest.mark.parametrize(
    ("flags", "ranks_on_a_host", "note"),
    [
        ("--ntasks-per-node=4 --gpus-per-task=fake:1", 4, None),
        ("--gres=gpu:2 --ntasks-per-gpu=1", 2, None),
        ("--gpus-per-node=4", 4, "one rank for each GPU"),
        ("--gpus=7", 3, "from 3 to 4 GPUs on a host"),
        ("--gpus-per-node=3 --ntasks-per-node=2", 2, "uses 4 of the 6 GPUs"),
    ],
)
def test_each_rank_of_a_batch_job_gets_its_own_gpu(flags, ranks_on_a_host, note, bed, tmp_path):
    log = in_sbatch(bed, tmp_path, f"-N2 {flags}", [*command("launch"), *SHOW])
    assert shown(log) == [
        [node, str(gpu), "nccl"] for node in NODES[:2] for gpu in range(ranks_on_a_host)
    ]
    assert note in log if note else "note:" not in log


def test_tasks_follow_the_gpus_where_another_job_leaves_few(bed):
    bed.run(["salloc", "--no-shell", "--job-name=other", "-w", NODES[1], "--gres=gpu:3"])
    try:
        salloc = ["salloc", "-N2", "-w", ",".join(NODES[:2]), "--gpus=4", "--ntasks-per-gpu=1"]
        ranks = shown(bed.run([*salloc, *command("launch"), *SHOW]).stdout)
    finally:
        bed.run(["scancel", "--name=other"])
    assert ranks == [[NODES[0], "0", "nccl"], [NODES[1], "3", "nccl"]]


def test_each_rank_of_a_heterogeneous_job_gets_its_own_gpu(bed):
    component = ["-N1", "-n2", "--gpus-per-task=1"]
    ranks = shown(
        bed.run(["salloc", *component, ":", *component, *command("launch"), *SHOW]).stdout
    )
    assert len({(host, gpu) for host, gpu, _ in ranks}) == len(ranks) == 4
    assert {backend for _, _, backend in ranks} == {"nccl"}


def test_a_job_trains_on_all_its_gpus_unless_told_to_use_the_cpu(bed, job, tmp_path):
    def train(device, **options):
        metrics = tmp_path / f"{device}.jsonl"
        line = command("train", program=SIMULATED, device=device, metrics_file=metrics, **options)
        log = bed.run(["salloc", "-N2", "--gpus-per-node=2", *line]).stderr
        return log, losses_in(metrics)

    (on_gpus, losses), (on_cpus, expected) = (train(one, **job) for one in ("cuda", "cpu"))
    assert "GPUs in the job: 4; gradients go through NCCL" in on_gpus
    assert "Hosts: 2, ranks on each: 1," in on_cpus
    assert "GPU" not in on_cpus
    assert losses == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("starter", "gpus"),
    [
        ("srun -N2 --ntasks-per-node=2 --gpus-per-task=1", ["GPU-{}-0", "GPU-{}-1"]),
        ("salloc -N2 --gpus-per-node=2", ["GPU-{}-0", "GPU-{}-1"]),
        ("salloc -N2", ["none"]),
    ],
)
def test_a_container_gets_the_jobs_own_gpus_by_uuid(starter, gpus, bed):
    show = [*SHOW[:-1], SHOW[-1].replace("$(hostname)", "${CUDA_VISIBLE_DEVICES+set}")]
    line = [*confined(bed), *starter.split(), *command("launch", container="podman:box"), *show]
    backend = "nccl" if len(gpus) > 1 else "gloo"
    assert shown(bed.run(line).stdout) == [
        ["set", gpu.format(node), backend] for node in NODES[:2] for gpu in gpus
    ]


def test_a_wrapper_gets_no_gpu_by_a_number_that_cannot_be_checked(tmp_path):
    env = write_nvidia_smi(tmp_path, BROKEN_DRIVER) | {"CUDA_VISIBLE_DEVICES": "0"}
    result = attempt(*command("launch", exec_prefix="env")[1:], *SHOW, env=env)
    assert [gpu for _, gpu, _ in shown(result.stdout)] == ["none"]
    assert "no GPU is passed on, because nvidia-smi failed: Failed to" in result.stderr


def test_a_slow_nvidia_smi_is_waited_for_and_one_that_hangs_is_named(tmp_path):
    def launch(name, seconds, start_timeout):
        (tmp_path / name).mkdir()
        env = write_nvidia_smi(tmp_path / name, f"sleep {seconds}; echo 'GPU 0: A (UUID: GPU-a)'")
        line = command("launch", start_timeout=start_timeout)[1:]
        return attempt(*line, "--", "sh", "-c", "echo $SQUALL_DEVICE", env=env)

    # A host that is silent for 15 s counts as lost.
    with ThreadPoolExecutor() as pool:
        slow, hanging = pool.map(launch, ["slow", "hanging"], [16, 600], [60, 20])
    assert (slow.returncode, slow.stdout, slow.stderr) == (0, "[rank 0] cuda:0\n", "")
    assert (hanging.returncode, hanging.stdout) == (0, "[rank 0] cpu\n")
    assert "nvidia-smi gave no answer in 10 s" in hanging.stderr


def test_the_doctor_names_a_broken_driver(tmp_path):
    result = attempt("doctor", env=write_nvidia_smi(tmp_path, BROKEN_DRIVER))
    assert result.returncode == 1
    assert "GPUs: nvidia-smi exited with 18: Failed to initialize NVML" in result.stdout


def test_ranks_on_slices_of_one_card_each_get_one_and_use_gloo(bed, job):
    line = command("train", program=SIMULATED, num_trainers=2, **job)
    log = bed.run([*with_fake_driver(bed, "TESTBED_MIG=2"), *line]).stderr
    assert "ranks 0 and 1 have MIG slices of one GPU" in log
    assert "GPUs in the job: 2; gradients go through Gloo" in log


def test_slices_that_the_user_names_are_handed_out_too():
    line = command("launch", num_trainers=2, extra_envs="CUDA_VISIBLE_DEVICES=MIG-a,MIG-b")[1:]
    result = attempt(*line, "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES $SQUALL_DEVICE")
    assert shown(result.stdout) == [["MIG-a", "cuda:0"], ["MIG-b", "cuda:0"]]


@pytest.mark.parametrize(
    ("here", "there", "expected"),
    [
        ([], "", "=eth0"),
        (["NCCL_SOCKET_IFNAME=^docker,lo"], "", "^docker,lo"),
        (["NCCL_SOCKET_IFNAME=eth"], "NCCL_SOCKET_IFNAME=ib0", "ib0"),
    ],
)
def test_the_users_interface_for_nccl_is_kept(here, there, expected, bed):
    line = command("launch", exec_prefix=f"env {there}", **SSH | {"hosts": NODES[0]})
    result = bed.run(["env", *here, *line, "--", "printenv", "NCCL_SOCKET_IFNAME"])
    assert shown(result.stdout) == [[expected]]


def test_a_gpu_that_cannot_be_used_is_refused_or_named_at_once(job):
    job = job | {"program": SIMULATED, "env": {"SIMULATED_DEVICE_BROKEN": "the driver is too old"}}
    assert_rejected(attempt("train", device="cuda", **job), "the driver is too old")
    lines = Run("train", **job).result.stderr.splitlines()
    assert "warning: the job runs on the CPU, because the driver is too old" in lines[:3]

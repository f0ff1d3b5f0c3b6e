"""Every task and model gives on a device what it gives on the CPU.

The simulated device runs the same code as a GPU does, but for engine/backends. Where there is a GPU
and a build for it, the same tests run there too.
"""

import re
import shutil

import pytest
from market_jobs import JOBS, result_paths
from program import ROOT, SIMULATED, Run, assert_rejected, assert_same_files, attempt

FOR_CUDA = ROOT / "build" / "cuda" / "bin" / "squall"
MORE_JOBS = {
    "plain-rgcn": ("nodes", {"use_node_embeddings": True, "wd_l2norm": 0.01}),
    "bases": ("links", {"num_bases": 2, "lp_decoder_type": "distmult"}),
    "plain-rgat": ("nodes", {"model_encoder_type": "rgat"}),
    "plain-hgt": ("nodes", {"model_encoder_type": "hgt", "use_mini_batch_infer": "false"}),
}
TWO_GPUS = {"env": {"CUDA_VISIBLE_DEVICES": "0,1"}}


@pytest.fixture(params=["simulated", "gpu"])
def device(request):
    if request.param == "simulated":
        return {"program": SIMULATED, "device": "cuda"}
    if shutil.which("nvidia-smi") is None:
        pytest.skip("needs an NVIDIA GPU")
    if not FOR_CUDA.exists():
        pytest.skip("needs ./dev build --cuda")
    return {"program": FOR_CUDA, "device": "cuda"}


@pytest.fixture
def simulated(market):
    return market.job("nodes", part_config=market.divided, program=SIMULATED, max_steps=6)


@pytest.mark.parametrize("name", JOBS | MORE_JOBS)
def test_a_job_on_a_device_follows_the_cpu(name, device, market, tmp_path):
    task, options = (JOBS | MORE_JOBS)[name]
    job = market.job(task, dropout=0.1, num_epochs=100, max_steps=8) | options
    job["part_config"] = market.plain if job.pop("plain", False) else market.divided
    expected = Run("train", **job, **result_paths(task, tmp_path / "cpu"))
    actual = Run("train", **job, **device, **result_paths(task, tmp_path / "device"))
    assert "first step agrees" in actual.result.stderr
    way = "the step is not fused" if name == "lightgcn" else "The GPU draws the samples"
    assert way in actual.result.stderr
    assert actual.losses == pytest.approx(expected.losses, rel=1e-4)
    assert actual.done["test"] == pytest.approx(expected.done["test"], rel=5e-3)
    assert_same_files(tmp_path / "device", tmp_path / "cpu")


@pytest.mark.parametrize("name", ["plain-rgcn", "rgat", "several"])
@pytest.mark.parametrize("resident_size", ["1G", "0"])
def test_ranks_share_a_device_and_checkpoints_pass_both_ways(
    name, resident_size, device, market, tmp_path
):
    task, options = (JOBS | MORE_JOBS)[name]
    job = market.job(task, num_epochs=100, max_steps=9, part_config=market.divided) | options
    expected = Run("train", **job)
    job |= {"save_model_path": tmp_path / "model", "resume": True}
    there = device | {"resident_size": resident_size, "simulate_hosts": 2, "num_trainers": 2}
    runs = [
        Run("train", **job | layout | {"max_steps": 3 * (i + 1)})
        for i, layout in enumerate([{}, there, {}])
    ]
    assert f"holds {0 if resident_size == '0' else 100}%" in runs[1].result.stderr
    losses = [loss for run in runs for loss in run.losses]
    assert losses == pytest.approx(expected.losses, rel=1e-4)


def test_the_best_model_is_the_one_written_and_infer_agrees(device, market, tmp_path):
    job = market.job("values", num_epochs=12, lr=0.3, use_node_embeddings=True)
    kept = Run("train", **job, **device, save_prediction_path=tmp_path / "kept" / "pred")
    assert kept.done["best_step"] < len(kept.steps)
    saved = {"save_model_path": tmp_path / "model"}
    again = Run("train", **job, **device, **saved, save_prediction_path=tmp_path / "saved" / "pred")
    assert again.losses == kept.losses
    for name, place in (("cpu", {}), ("device", device)):
        written = tmp_path / name / "pred"
        Run(
            "infer",
            **job,
            **place,
            restore_model_path=tmp_path / "model",
            save_prediction_path=written,
        )
    for name in ("kept", "saved", "device"):
        assert_same_files(tmp_path / name, tmp_path / "cpu")


def test_batch_norm_keeps_its_running_figures_on_a_device(device, market):
    job = market.job("nodes", gnn_norm="batch", max_steps=6, eval_metric="roc_auc")
    assert Run("train", **job, **device).done["val"] == pytest.approx(
        Run("train", **job).done["val"], abs=5e-3
    )


@pytest.mark.parametrize("option", [{"feature_precision": "fp16"}, {"compute_precision": "bf16"}])
def test_half_precision_changes_the_losses_a_little(option, device, market):
    job = market.job("nodes", max_steps=6)
    full, half = Run("train", **job, **device), Run("train", **job, **device, **option)
    assert half.losses != full.losses
    assert half.losses == pytest.approx(full.losses, rel=0.02)
    assert "the CPU works in fp32" in Run("train", **job, **option).result.stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (TWO_GPUS, "GPUs in the job: 2; gradients go through NCCL"),
        (TWO_GPUS | {"backend": "gloo"}, "GPUs in the job: 2; gradients go through Gloo"),
        ({"backend": "nccl"}, "GPUs in the job: 1; gradients go through Gloo"),
        ({"kernels": "reference"}, "first step agrees"),
    ],
)
def test_gradients_go_through_nccl_where_each_rank_has_a_gpu(options, said, simulated):
    run = Run("train", num_trainers=2, **simulated, **options)
    assert said in run.result.stderr
    assert run.losses == pytest.approx(Run("train", device="cpu", **simulated).losses, rel=1e-4)


def test_a_device_that_computes_wrongly_stops_the_job_before_it_trains(simulated, tmp_path):
    result = attempt(
        "train", env={"SIMULATED_DEVICE_FAULT": "1"}, save_model_path=tmp_path, **simulated
    )
    assert result.returncode == 1
    assert "does not agree with the CPU's reference" in result.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_full_device_names_what_to_lower(ranks, simulated):
    result = attempt(
        "train", env={"SIMULATED_DEVICE_BYTES": "30000"}, num_trainers=ranks, **simulated
    )
    assert result.returncode == 1
    assert re.match(
        "error: .*GPU is out of memory. Lower batch_size", result.stderr.splitlines()[-1]
    )


def test_without_a_gpu_cuda_is_refused_and_auto_takes_the_cpu(simulated, market):
    hidden = {"env": {"CUDA_VISIBLE_DEVICES": ""}, "num_trainers": 2}
    assert_rejected(
        attempt("train", device="cuda", **hidden, **simulated), "on rank 0, no GPU is visible"
    )
    assert "Device:" not in Run("train", **hidden, **simulated).result.stderr
    assert_rejected(attempt("train", device="cuda", **market.job("nodes")), "./dev build --cuda")
    unused = Run("train", **TWO_GPUS, **market.job("nodes")).result.stderr
    assert "runs on the CPU, because this build has no CUDA" in unused


def test_features_too_large_for_fp16_are_refused(device, market):
    job = market.job("nodes", node_feat_name="user:price", feature_precision="fp16", max_steps=1)
    assert_rejected(attempt("train", **job, **device), "'user'", "65504")

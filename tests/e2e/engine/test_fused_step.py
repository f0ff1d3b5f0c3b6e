"""The fused step takes every branch of every model, on every layout, to the CPU's result."""

import re

import pytest
from market import BUYS, KNOWS
from market_jobs import EDGE_FEATURES, JOBS, PLAIN, result_paths
from program import SIMULATED, Run, assert_same_files, attempt

DRAWN_THERE = "The GPU draws the samples"
SIZES = ("first_layer_dests", "edges", "segments", "inputs", "learnable_inputs")
ON_PLAIN_EDGES = PLAIN | {"edge_feat_name": "feat"}
# With the jobs of market_jobs, which test_devices runs, these reach every branch of learn/fused.
BRANCHES = {
    "groups": (
        "nodes",
        {"node_feat_name": ["user:feat", "user:coarse"], "use_node_embeddings": True}
        | {"use_self_loop": False, "fanout": "-1,2", "grad_norm_type": 3}
        | {"max_grad_norm": 0.1},
    ),
    "edges-subtracted": (
        "values",
        EDGE_FEATURES | {"edge_feat_mp_op": "sub", "regression_loss_func": "shrinkage"},
    ),
    "hgt-multiplied": (
        "tags",
        EDGE_FEATURES
        | {"model_encoder_type": "hgt", "edge_feat_mp_op": "mul", "gnn_norm": "layer"}
        | {"multilabel_weights": "0.5,0.2,1"},
    ),
    "sage-pools-edges": (
        "nodes",
        ON_PLAIN_EDGES | {"model_encoder_type": "sage", "gnn_norm": "layer"},
    ),
    "sage-averages-edges": (
        "nodes",
        ON_PLAIN_EDGES | {"model_encoder_type": "sage", "sage_aggregator": "mean"},
    ),
    # A bias before a batch norm has no gradient but rounding, which Adam magnifies. This has none.
    "batch-norm": ("nodes", PLAIN | {"model_encoder_type": "sage", "gnn_norm": "batch"}),
    "gat": ("nodes", PLAIN | {"model_encoder_type": "gat"}),
    "gatv2-edges": ("nodes", ON_PLAIN_EDGES | {"model_encoder_type": "gatv2", "out_emb_size": 4}),
    "edge-mlp": (
        "edges",
        {"decoder_type": "MLPDecoder", "num_ffn_layers_in_decoder": 1},
    ),
    "unit-length": (
        "links",
        {
            "lp_decoder_type": "transe_l1",
            "lp_embed_normalizer": "l2_norm",
            "model_encoder_type": "rgat",
        }
        | {"eval_negative_sampler": "filtered", "train_etype": [BUYS]},
    ),
    "wide": (
        "links",
        {"hidden_size": 136, "num_bases": 2, "lr": 0.001, "train_etype": [KNOWS], "max_steps": 3}
        | {"eval_negative_sampler": "filtered", "num_layers": 1, "fanout": 2, "dropout": 0},
    ),
}
GPUS = {"env": {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}}
LAYOUTS = {
    "three GPUs": (GPUS | {"num_trainers": 3}, "through NCCL", True),
    "two ranks on one GPU": ({"num_trainers": 2}, "through Gloo", True),
    "nothing resident": (GPUS | {"num_trainers": 2, "resident_size": 0}, "holds 0%", False),
    "two hosts": (GPUS | {"simulate_hosts": 2, "num_trainers": 2}, "through NCCL", False),
}


def job_of(market, task, options):
    job = market.job(task, dropout=0.1, num_epochs=100, max_steps=6) | options
    job["part_config"] = market.plain if job.pop("plain", False) else market.divided
    return job


def assert_follows(job, task, folder, there):
    expected = Run("train", **job, **result_paths(task, folder / "cpu"))
    actual = Run("train", program=SIMULATED, **job, **there, **result_paths(task, folder / "gpu"))
    assert "not fused" not in actual.result.stderr
    assert actual.losses == pytest.approx(expected.losses, rel=1e-4)
    # Ranks whose samples overlap count those nodes twice.
    for size in () if there else SIZES:
        assert [step[size] for step in actual.steps] == [step[size] for step in expected.steps]
    assert actual.done["test"] == pytest.approx(expected.done["test"], rel=5e-3)
    assert_same_files(folder / "gpu", folder / "cpu")
    return actual


@pytest.mark.parametrize("name", BRANCHES)
def test_each_branch_of_the_models_follows_the_cpu(name, market, tmp_path):
    task, options = BRANCHES[name]
    run = assert_follows(job_of(market, task, options), task, tmp_path, {})
    assert DRAWN_THERE in run.result.stderr


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["several", "hgt", "rotate"])
def test_rows_and_embeddings_pass_between_gpus(name, layout, market, tmp_path):
    task, options = JOBS[name]
    there, said, is_drawn_there = LAYOUTS[layout]
    log = assert_follows(job_of(market, task, options), task, tmp_path, there).result.stderr
    assert said in log
    assert (DRAWN_THERE in log) == is_drawn_there


def test_ranks_without_seeds_keep_in_step(market, tmp_path):
    job = job_of(market, "nodes", {"global_batch_size": 1, "use_node_embeddings": True})
    assert_follows(job, "nodes", tmp_path, LAYOUTS["three GPUs"][0])


def test_gpus_share_a_table_of_features_that_has_a_cold_tail(market, tmp_path):
    there = GPUS | {"num_trainers": 3, "resident_size": 300}
    log = assert_follows(job_of(market, "nodes", PLAIN), "nodes", tmp_path, there).result.stderr
    assert re.search(r"holds \d\d% .* that 3 GPUs share", log)


def test_a_resumed_run_repeats_the_whole_one_bit_for_bit(market, tmp_path):
    job = job_of(market, "links", {"program": SIMULATED, "num_trainers": 2, "max_steps": 8} | GPUS)
    whole = Run("train", **job)
    job |= {"save_model_path": tmp_path, "resume": True}
    job["env"] = job["env"] | {"SIMULATED_DEVICE_ORDER": "backwards"}
    parts = [Run("train", **job | {"max_steps": steps}) for steps in (3, 8)]
    assert parts[0].losses + parts[1].losses == whole.losses


def test_the_bits_do_not_depend_on_who_draws_the_samples(market):
    job = job_of(market, "nodes", PLAIN | GPUS | {"program": SIMULATED, "num_trainers": 2})
    job |= {"use_node_embeddings": True, "fanout": "-1,-1"}
    there, here = Run("train", **job), Run("train", **job, resident_size=10_000)
    assert [DRAWN_THERE in run.result.stderr for run in (there, here)] == [True, False]
    assert "holds 100%" in here.result.stderr
    assert here.losses == there.losses


def test_a_loss_that_is_read_late_still_stops_the_job_before_it_is_saved(market, tmp_path):
    job = job_of(market, "values", {"lr": 1e30, "save_model_path": tmp_path, "num_epochs": 1})
    job |= {"global_batch_size": 8, "max_steps": 5}
    results = [attempt("train", **job), attempt("train", program=SIMULATED, **job)]
    assert [result.returncode for result in results] == [1, 1]
    assert "at step 2" in results[0].stderr.splitlines()[-1]
    assert "at step 2" in results[1].stderr.splitlines()[-1]
    assert not list(tmp_path.glob("epoch-*"))


def test_inference_is_checked_against_the_cpu_too(market, tmp_path):
    job = job_of(market, "nodes", {"max_steps": 1})
    Run("train", **job, save_model_path=tmp_path / "model")
    job |= {"restore_model_path": tmp_path / "model", "save_embed_path": tmp_path / "emb"}
    result = attempt("embed", program=SIMULATED, env={"SIMULATED_DEVICE_FAULT": "1"}, **job)
    assert result.returncode == 1
    assert "first embeddings do not agree" in result.stderr.splitlines()[-1]
    assert not list((tmp_path / "emb").rglob("*.parquet"))

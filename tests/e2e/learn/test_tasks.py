"""Every task and model learns, on any layout, and resumes."""

import re

import pytest
from market_jobs import JOBS, result_paths
from program import Run, all_results, assert_rejected, assert_same_results, attempt, read_results
from stored import read_arrays


@pytest.mark.parametrize("name", JOBS)
def test_learning_on_any_layout_with_a_break(name, market, tmp_path):
    task, options = JOBS[name]
    job = market.job(task, dropout=0.1, num_epochs=100, max_steps=20) | options
    divided = market.plain if job.pop("plain", False) else market.divided

    def run(folder, **layout):
        paths = {"save_model_path": folder / "model"} | result_paths(task, folder)
        return Run("train", **job | paths | layout)

    alone = run(
        tmp_path / "a", part_config=market.plain if divided == market.plain else market.graph
    )
    first = run(tmp_path / "b", part_config=divided, simulate_hosts=2, num_trainers=2, max_steps=12)
    rest = run(tmp_path / "b", part_config=divided, simulate_hosts=3, resume=True)
    assert first.losses + rest.losses == pytest.approx(alone.losses, rel=1e-4)
    assert sum(alone.losses[-5:]) < 0.95 * sum(alone.losses[:5])
    assert rest.of("eval")[-1] == pytest.approx(alone.of("eval")[-1], rel=2e-3)
    if rest.done["best_step"] != 12:
        ours, theirs = all_results(tmp_path / "a"), all_results(tmp_path / "b")
        assert ours.keys() == theirs.keys()
        for key, results in ours.items():
            assert_same_results(theirs[key], results, tolerance=5e-3)


def test_batch_norm_keeps_running_figures_for_inference(market, tmp_path):
    job = market.job("nodes", gnn_norm="batch", part_config=market.divided)
    trained = Run("train", num_epochs=10, simulate_hosts=2, save_model_path=tmp_path, **job)
    assert trained.done["test"]["accuracy"] > 0.7
    assert Run("infer", restore_model_path=tmp_path, **job).done["test"] == trained.done["test"]


def test_batch_norms_running_figures_are_the_mean_of_the_ranks(market, tmp_path):
    def size_of_means(hosts):
        job = market.job("nodes", gnn_norm="batch", part_config=market.divided, max_steps=1)
        folder = tmp_path / str(hosts)
        Run("train", simulate_hosts=hosts, global_batch_size=72, save_model_path=folder, **job)
        arrays = read_arrays(next(folder.glob("epoch-*/dense.squall")))
        return sum(abs(arrays[name]).sum() for name in arrays if re.match("values/.*/mean", name))

    # Each rank sees a part of the batch, so the two are near each other but not equal.
    assert 0.7 < size_of_means(2) / size_of_means(1) < 1.3


def test_results_come_from_the_best_model_even_if_none_is_saved(market, tmp_path):
    job = market.job("values", use_node_embeddings=True, lr=0.1, sparse_optimizer_lr=0.5)
    run = Run("train", num_epochs=30, save_prediction_path=tmp_path / "long", **job)
    best = run.done["best_step"]
    assert best < len(run.steps)
    short = {"max_steps": best, "num_epochs": 30, "no_validation": True}
    Run("train", save_prediction_path=tmp_path / "short", **short, **job)
    long, short = (read_results(tmp_path / name / "user", "pred") for name in ("long", "short"))
    assert_same_results(long, short, tolerance=0)


@pytest.mark.parametrize("strategy", ["average_increase", "consecutive_increase"])
def test_early_stopping_follows_its_rule_on_all_ranks_and_across_a_break(
    strategy, market, tmp_path
):
    job = market.job(
        "values",
        part_config=market.divided,
        num_epochs=60,
        lr=0.05,
    )
    errors = [event["rmse"] for event in Run("train", **job).of("eval") if event["split"] == "val"]
    bar = (lambda window: sum(window) / 3) if strategy == "average_increase" else max
    last = next(i for i in range(5, 60) if errors[i] >= bar(errors[i - 3 : i]))
    job |= {"early_stop_strategy": strategy, "early_stop_burnin_rounds": 2}
    job |= {"use_early_stop": True, "save_model_path": tmp_path, "resume": True}
    Run("train", **job | {"num_epochs": last})
    stopped = Run("train", simulate_hosts=2, **job)
    assert stopped.steps[-1]["epoch"] == last
    assert stopped.done["val"]["rmse"] == pytest.approx(min(errors[: last + 1]), rel=1e-3)
    assert Run("train", **job).steps == []


def test_only_the_best_checkpoints_are_kept(market, tmp_path):
    (tmp_path / "epoch-notes").mkdir()
    job = market.job("values", lr=0.1, topk_model_to_save=2, save_model_path=tmp_path, resume=True)
    run = Run("train", num_epochs=12, **job)
    errors = {
        f"epoch-{event['epoch']}": event["rmse"]
        for event in run.of("eval")
        if event["split"] == "val"
    }
    assert {path.name for path in tmp_path.glob("epoch-*")} == {
        "epoch-notes",
        *sorted(errors, key=errors.get)[:2],
    }


def test_fine_tuning_takes_the_chosen_parts_and_the_saved_config_runs(market, tmp_path):
    Run("train", save_model_path=tmp_path / "model", **market.job("links"))
    saved = {
        "cf": next((tmp_path / "model").glob("*.yaml")),
        "restore_model_path": tmp_path / "model",
    }
    Run("embed", save_embed_path=tmp_path / "before", **saved)
    job = market.job(
        "nodes",
        restore_model_path=tmp_path / "model",
        lr=1e-12,
        max_steps=1,
        save_embed_path=tmp_path / "after",
    )
    assert_rejected(attempt("train", **job), "another model", "restore_model_layers")
    before = read_results(tmp_path / "before" / "user", "emb")
    Run("train", restore_model_layers="node_embed,gnn", **job)
    assert_same_results(read_results(tmp_path / "after" / "user", "emb"), before)
    Run("train", restore_model_layers="dense_embed,gnn", seed=1, **job)
    with pytest.raises(AssertionError):
        assert_same_results(read_results(tmp_path / "after" / "user", "emb"), before)
    assert_rejected(attempt("infer", lp_decoder_type="transe_l1", **saved), "distmult", "transe_l1")


@pytest.mark.parametrize(
    ("task", "options", "fragments"),
    [
        ("nodes", {"model_encoder_type": "sage"}, ["sage", "rgcn"]),
        ("nodes", {"model_encoder_type": "lm"}, ["lm needs text"]),
        ("nodes", {"model_encoder_type": "hgt", "num_heads": 3}, ["num_heads 3", "8"]),
        ("nodes", {"label_field": "tags"}, ["multilabel true", "num_classes 3"]),
        ("nodes", {"class_loss_func": "focal"}, ["two classes"]),
        ("nodes", {"imbalance_class_weights": "1,2"}, ["2 weights", "3"]),
        ("nodes", {"eval_metric": "rmse"}, ["'rmse'", "'accuracy'"]),
        ("nodes", {"mask_fields": ["a", "b", "c"]}, ["mask_fields", "train_mask"]),
        ("nodes", {"construct_feat_ntype": "user"}, ["features of its own"]),
        ("edges", {"decoder_type": "MLPEFeatEdgeDecoder"}, ["decoder_edge_feat"]),
        ("links", {"train_etypes_negative_dstnode": "feat"}, ["'feat'", "'not'"]),
        ("links", {"lp_loss_func": "bpr", "adversarial_temperature": 1}, ["cross_entropy"]),
    ],
    ids=str,
)
def test_a_job_that_cannot_work_is_rejected(task, options, fragments, market):
    assert_rejected(attempt("train", **market.job(task, **options)), *fragments)

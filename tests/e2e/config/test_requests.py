"""Which keys and flags are refused, which get a note, and where those of several tasks go."""

import numpy as np
import pytest
import yaml
from market import BUYS, KNOWS, MODEL, TASKS
from payments import ROWS, classifier, payments
from program import Run, assert_rejected, attempt, read_results, squall


@pytest.fixture
def job(market, tmp_path):
    """Writes a config of the market's with more keys."""

    def write(task, keys=None, tasks=None, **flags):
        sections = {"model": MODEL | (keys or {})} | (tasks or TASKS[task])
        (tmp_path / "job.yaml").write_text(yaml.safe_dump({"gsf": sections}, sort_keys=False))
        return {"cf": tmp_path / "job.yaml", "part_config": market.graph} | flags

    return write


@pytest.mark.parametrize(
    ("task", "keys", "fragment"),
    [
        ("nodes", {"model_encoder_type": "hgt", "use_self_loop": False}, "use_self_loop"),
        ("nodes", {"model_encoder_type": "mlp", "use_residual": True}, "no messages"),
        ("nodes", {"early_stop_rounds": 5}, "use_early_stop"),
        ("nodes", {"alpha": 0.8}, "focal"),
        ("links", {"use_dot_product": True, "lp_decoder_type": "rotate"}, "contradicts"),
        ("links", {"eval_etype": ["item,buys-rev,user"]}, "eval_etype"),
    ],
    ids=str,
)
def test_a_key_that_would_be_ignored_is_refused(task, keys, fragment, job):
    assert_rejected(attempt("train", dry_run=True, **job(task, keys)), "job.yaml, line", fragment)


def test_gat_has_no_norm(job, market):
    keys = {"gnn_norm": "layer", "model_encoder_type": "gat"}
    assert_rejected(attempt("train", **job("nodes", keys, part_config=market.plain)), "no norm")


def test_a_second_target_relation_is_refused(job):
    assert_rejected(attempt("train", **job("edges", target_etype=[BUYS, KNOWS])), "multi_task")


def test_a_file_may_describe_parts_that_the_job_goes_without_and_a_flag_may_not(job):
    keys = {"lp_decoder_type": "dot_product", "use_residual": True, "use_early_stop": False}
    keys |= {"early_stop_rounds": 9, "num_bases": -1}
    notes = squall("train", dry_run=True, **job("nodes", keys, model_encoder_type="mlp")).stderr
    for name in ("lp_decoder_type", "use_residual", "early_stop_rounds", "num_heads", "fanout"):
        assert name in notes
    assert "num_bases" not in notes
    assert_rejected(attempt("train", **job("nodes", lp_decoder_type="rotate")), "other tasks")


def test_a_flag_overrides_the_old_name_of_the_decoder(job):
    overridden = Run("train", **job("links", {"use_dot_product": True}, lp_decoder_type="rotate"))
    plain = Run("train", **job("links", {"use_dot_product": False, "lp_decoder_type": "rotate"}))
    assert (
        overridden.losses
        == plain.losses
        == Run("train", **job("links", lp_decoder_type="rotate")).losses
    )


def test_several_tasks_take_the_keys_and_flags_that_stand_outside_them(job, market, tmp_path):
    def tasks(**own):
        nodes = {"node_classification": TASKS["nodes"]["node_classification"] | own}
        return {"multi_task_learning": [nodes, TASKS["links"]]}

    paths = {"save_prediction_path": tmp_path / "out", "save_model_path": tmp_path / "model"}
    flags = {"num_classes": 5, "infer_all_target_nodes": True, "max_steps": 1} | paths
    keys = {"decoder_bias": False, "task_weight": 9}
    outside = Run("train", **job("", keys, tasks(task_weight=2), **flags))
    predictions = read_results(tmp_path / "out" / "node_classification-user-kind" / "user", "pred")
    assert np.shape([*predictions.values()]) == (len(market.tables["user"]["id"]), 5)
    alone = Run("infer", restore_model_path=tmp_path / "model", part_config=market.graph)
    assert alone.done["test"] == outside.done["test"]

    inside = tasks(num_classes=5, decoder_bias=False, task_weight=2)
    inside["multi_task_learning"][1] = {
        "link_prediction": TASKS["links"]["link_prediction"] | {"task_weight": 9}
    }
    assert Run("train", **job("", {}, inside, max_steps=1)).losses == outside.losses
    assert_rejected(attempt("train", **job("", {}, tasks(lr=0.5))), "lr", "all tasks share")


def test_evaluation_takes_its_fanout_by_layers_too_and_no_untrained_relation(job, tmp_path):
    def scores(**flags):
        return Run("train", max_steps=2, **job("values", **flags)).done["test"]

    by_layers = scores(eval_fanout="1,1", use_mini_batch_infer="false")
    assert by_layers == pytest.approx(scores(eval_fanout="1,1"))
    alone = scores(fanout="0,0", save_model_path=tmp_path / "model")
    assert alone == scores(fanout="0,0", eval_fanout="0,0")
    stored = {"restore_model_path": tmp_path / "model", "part_config": job("values")["part_config"]}
    assert Run("infer", **stored).done["test"] == alone


def test_graphstorms_short_fanouts_stale_reverses_and_dead_keys(job, market):
    short = ",".join(["buys:3@knows:3@buys-rev:3@knows-rev:3"] * 2)
    dead = {"gnn_warmup_epochs": 0, "loss_weight": True}
    assert (
        Run("train", **job("nodes", dead, fanout=short)).losses
        == Run("train", **job("nodes")).losses
    )
    stale = {"reverse_edge_types_map": ["user,rating,rating-rev,movie"]}
    squall(
        "train", dry_run=True, **job("edges", stale, target_etype=KNOWS, part_config=market.plain)
    )
    assert_rejected(attempt("train", dry_run=True, **job("edges", stale)), "'user,rating,movie'")


def test_splits_are_found_under_their_usual_names_and_never_silently_missed(tmp_path):
    def job_with(*masks, **keys):
        columns = {name: (np.arange(ROWS) % 3 == i).astype(int) for i, name in enumerate(masks)}
        label = {"label_col": "y", "task_type": "classification", "split_pct": [0, 0, 0]}
        graph = payments(tmp_path / masks[1], [label], masks, y=np.arange(ROWS) % 2, **columns)
        return classifier(tmp_path, graph, **keys)

    usual = job_with("train_mask", "valid_mask", "test_mask")
    assert Run("train", **usual).done["val"]
    misspelt = attempt("train", mask_fields=["train_mask", "valid_mask", "tst_mask"], **usual)
    assert_rejected(misspelt, "'tst_mask'", "Did you mean 'test_mask'")
    odd = job_with("train_mask", "holdout", "test_mask")
    assert_rejected(attempt("train", **odd), "'val_mask'", "'holdout'")
    classifier(tmp_path, odd["part_config"], mask_fields=["train_mask", None, "test_mask"])
    done = Run("train", **odd).done
    assert done["test"]
    assert not done.get("val")


def test_a_runs_saved_config_trains_again_though_a_flag_cancelled_a_key(node_job, tmp_path):
    config = yaml.safe_load(node_job["cf"].read_text())
    config["gsf"]["model"] |= {"use_residual": True, "max_steps": 2}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(config))
    job = node_job | {"cf": tmp_path / "job.yaml", "model_encoder_type": "mlp"}
    first = Run("train", save_model_path=tmp_path / "model", **job)
    (saved,) = (tmp_path / "model").glob("*.yaml")
    assert Run("train", cf=saved, save_model_path=tmp_path / "again").losses == first.losses

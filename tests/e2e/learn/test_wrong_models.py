"""Weights are used only as they were trained, and a run resumes only as itself."""

import json
import shutil
import signal
import struct
import subprocess

import pandas as pd
import pytest
import yaml
from cluster import read_events, wait_until
from mounts import hiding
from program import (
    ROOT,
    Run,
    assert_rejected,
    assert_same_results,
    attempt,
    command,
    construct,
    read_results,
    squall,
)

THEIRS = ROOT / "tests" / "samples" / "graphstorm"


@pytest.fixture
def resuming(model, node_job):
    return node_job | {"save_model_path": model, "resume": True}


@pytest.mark.parametrize(
    ("table", "column", "named"),
    [
        ("user", "kind", "column 'kind' of 'user'"),
        ("user", "feat", "feature 'feat' of 'user'"),
        ("buys", "a", "'user,buys,item' has the splits"),
        ("knows", "b", "list of edges"),
    ],
)
def test_a_graph_of_the_same_sizes_is_another_graph(table, column, named, resuming, shop, tmp_path):
    for file in [shop / "graph.json", *shop.glob("*.parquet")]:
        shutil.copy(file, tmp_path)
    rows = pd.read_parquet(shop / f"{table}.parquet")
    rows[column] = [*rows[column][1:], rows[column][0]]
    rows.to_parquet(tmp_path / f"{table}.parquet", index=False)
    graph = construct(tmp_path / "graph.json", tmp_path / "graph", add_reverse_edges=True)
    assert_rejected(attempt("train", **resuming | {"part_config": graph}), "another graph", named)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"mask_fields": ["train_mask", "test_mask", "val_mask"], "num_epochs": 5}, "mask_fields"),
        ({"eval_metric": "f1_score", "num_epochs": 5}, "eval_metric"),
        ({"lr": 0.1}, "lr"),
    ],
)
def test_another_task_is_not_resumed(change, named, resuming):
    assert_rejected(attempt("train", **resuming | change), named)


def test_a_run_with_steps_left_may_train_otherwise_on_other_partitions(resuming, one_part):
    change = {"lr": 0.1, "num_epochs": 5, "part_config": one_part, "num_trainers": 2}
    assert Run("train", **resuming | change).steps[0]["step"] == 25


def test_a_damaged_description_is_passed_over(resuming, model, finished):
    (model / "epoch-3" / "checkpoint.json").write_text("")
    run = Run("train", **resuming)
    assert (run.losses, run.done) == (finished[1].losses[18:], finished[1].done)
    for file in model.glob("*/checkpoint.json"):
        file.write_text("{}")
    assert_rejected(attempt("train", **resuming), "damaged")


@pytest.mark.parametrize("array", ["values/item", "second/item", "steps/item"])
def test_damaged_rows_are_refused(array, resuming, model):
    file = model / "epoch-3" / "rows-00000.squall"
    data = bytearray(file.read_bytes())
    index = json.loads(data[struct.unpack("<q", data[-24:-16])[0] : -24])
    data[next(entry["offset"] for entry in index if entry["name"] == array)] ^= 1
    file.write_bytes(data)
    assert_rejected(attempt("train", **resuming), file.name, array)


@pytest.mark.parametrize("name", ["rows-00000.squall", "dense.squall"])
def test_a_file_of_another_checkpoint_is_refused(name, model, node_job):
    shutil.copy(model / "epoch-0" / name, model / "epoch-3")
    result = attempt("infer", restore_model_path=model / "epoch-3", **node_job)
    assert_rejected(result, name, "another checkpoint")


def test_a_finished_run_that_kept_only_its_best_is_not_trained_again(node_job, tmp_path):
    job = node_job | {"num_epochs": 12, "lr": 0.05, "topk_model_to_save": 1, "resume": True}
    job |= {"save_model_path": tmp_path / "model"}
    first = Run("train", save_prediction_path=tmp_path / "first", **job)
    assert first.done["best_epoch"] < 11
    again = Run("train", save_prediction_path=tmp_path / "again", **job)
    assert (again.steps, again.done) == ([], first.done)
    results = (read_results(tmp_path / name / "user", "pred") for name in ("first", "again"))
    assert_same_results(*results, tolerance=0)
    longer = Run("train", **job | {"num_epochs": 13})
    assert longer.losses[-12:-6] == first.losses[-6:]


@pytest.mark.parametrize(
    ("sent", "hosts"), [(signal.SIGTERM, 1), (signal.SIGUSR1, 2), (signal.SIGKILL, 1)]
)
def test_a_signal_in_an_endless_evaluation_loses_no_step(sent, hosts, link_job, tmp_path):
    job = link_job | {"num_epochs": 2, "simulate_hosts": hosts, "eval_negative_sampler": "uniform"}
    expected = Run("train", **job)
    job |= {"save_model_path": tmp_path / "model", "resume": True}
    slow = {"num_negative_edges_eval": 10**6, "eval_batch_size": 1}
    line = command("train", metrics_file=tmp_path / "log", **job | slow)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as launcher:
        try:
            wait_until(lambda: (tmp_path / "model" / "epoch-0").exists())
            launcher.send_signal(sent)
            errors = launcher.communicate(timeout=60)[1]
        finally:
            launcher.kill()
    assert read_events(tmp_path / "log", "eval") == []
    assert sent == signal.SIGKILL or "which is saved" in errors
    resumed = Run("train", **job)
    assert resumed.losses == expected.losses[len(expected.losses) // 2 :]
    assert (resumed.of("eval"), resumed.done) == (expected.of("eval"), expected.done)


def test_checkpoints_on_another_hosts_disk_are_not_overlooked(resuming, model, tmp_path):
    hide = hiding(model, 0, tmp_path / "hide")
    result = attempt("train", simulate_hosts=2, exec_prefix=hide, **resuming)
    assert_rejected(result, "host 1", "first")


@pytest.mark.parametrize(
    ("job", "layers", "named"),
    [
        ("embed", "dense_embed,gnn,decoder", "sparse_embed"),
        ("embed", "node_embed", "gnn"),
        ("infer", "node_embed,gnn", "decoder"),
    ],
)
def test_no_result_comes_from_an_untrained_part(job, layers, named, model, node_job, tmp_path):
    options = {"restore_model_path": model, "save_embed_path": tmp_path / "out"}
    result = attempt(job, restore_model_layers=layers, **options, **node_job)
    assert_rejected(result, f"leaves out {named}")


def test_no_other_checkpoint_stands_in_for_a_best_one_that_is_gone(node_job, tmp_path):
    """A model that does not change is best after its first epoch."""
    job = node_job | {"save_model_path": tmp_path / "model", "resume": True, "lr": 1e-30}
    squall("train", **job)
    shutil.rmtree(tmp_path / "model/epoch-0")
    result = attempt("train", save_prediction_path=tmp_path / "p", **job)
    assert_rejected(result, "epoch-0, which is gone")


def test_a_relation_that_was_never_used_carries_no_messages(node_job, five_parts, tmp_path):
    squall("train", save_model_path=tmp_path, fanout="0,0", eval_fanout="0,0", **node_job)
    job = {"restore_model_path": tmp_path, "part_config": five_parts}
    squall("infer", **job)
    assert_rejected(attempt("infer", cf=node_job["cf"], **job), "untrained")


def test_an_undefined_score_neither_picks_the_best_model_nor_stops_the_run(shop, tmp_path):
    for file in [shop / "graph.json", *shop.glob("*.parquet")]:
        shutil.copy(file, tmp_path)
    pd.read_parquet(shop / "user.parquet").assign(kind=0).to_parquet(tmp_path / "user.parquet")
    job = {"part_config": construct(tmp_path / "graph.json", tmp_path), "num_classes": 2}
    job |= {"eval_metric": "roc_auc", "use_early_stop": True, "early_stop_rounds": 1}
    assert Run("train", cf=shop / "node_classification.yaml", **job).done["best_epoch"] == 3


@pytest.fixture(scope="module")
def their_graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    squall("import", part_config=THEIRS / "shop" / "shop.json", output_dir=folder)
    return folder / "shop.json"


def test_graphstorms_saved_config_is_compared(their_graph, tmp_path):
    folder = shutil.copytree(THEIRS / "cases" / "rotate", tmp_path / "epoch-0")
    shutil.copy(
        folder / "config.yaml", tmp_path / "GRAPHSTORM_RUNTIME_UPDATED_TRAINING_CONFIG.yaml"
    )
    job = {"cf": folder / "config.yaml", "part_config": their_graph, "restore_model_path": folder}
    squall("infer", **job)
    assert_rejected(attempt("infer", gamma=7, **job), "gamma is 3")


def test_graphstorms_transforms_are_compared(tmp_path):
    folder = shutil.copytree(THEIRS / "cases" / "gatv2", tmp_path / "epoch-0")
    squall("import", part_config=THEIRS / "plain" / "plain.json", output_dir=tmp_path / "imported")
    squall("export", part_config=tmp_path / "imported" / "plain.json", output_dir=tmp_path / "t")
    description = json.loads((tmp_path / "t" / "graph.json").read_text())
    (feature,) = (one for one in description["nodes"][0]["features"] if one["feature_col"] == "f")

    def infer_with(greatest):
        feature["transform"] = {"name": "max_min_norm", "min_val": -9, "max_val": greatest}
        (tmp_path / "t" / "next.json").write_text(json.dumps(description))
        graph = construct(tmp_path / "t" / "next.json", tmp_path / str(greatest))
        if greatest == 9:
            shutil.copy(tmp_path / "t" / "next.json", tmp_path / "data_transform_new.json")
        return attempt(
            "infer", cf=folder / "config.yaml", part_config=graph, restore_model_path=folder
        )

    assert infer_with(9).returncode == 0
    assert_rejected(infer_with(8), "transformed otherwise")


def test_graphstorms_edge_models_leave_their_target_out_layer_by_layer_too(their_graph, tmp_path):
    folder = THEIRS / "cases" / "bilinear-classes"
    config = yaml.safe_load((folder / "config.yaml").read_text())
    config["gsf"]["edge_classification"]["remove_target_edge_type"] = True
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    job = {"cf": tmp_path / "config.yaml", "part_config": their_graph, "restore_model_path": folder}
    for sampled in ("true", "false"):
        squall("embed", use_mini_batch_infer=sampled, save_embed_path=tmp_path / sampled, **job)
    assert_same_results(*(read_results(tmp_path / x / "user", "emb") for x in ("true", "false")))


def test_a_checkpoint_of_format_1_is_compared_with_its_saved_config(tmp_path):
    samples = ROOT / "tests" / "samples"
    shutil.copytree(samples / "runs" / "format-1", tmp_path, dirs_exist_ok=True)
    (saved,) = tmp_path.glob("*.yaml")
    saved.write_text(saved.read_text().replace("label_field: group", "label_field: churn"))
    job = {"cf": samples / "job.yaml", "part_config": samples / "runs" / "graph" / "g.json"}
    job |= {"input_activate": "relu"}
    assert_rejected(attempt("infer", restore_model_path=tmp_path, **job), "label_field", "churn")
    result = attempt("train", save_model_path=tmp_path, resume=True, **job)
    assert_rejected(result, "label_field", "churn")

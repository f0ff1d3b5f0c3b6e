"""What is wrong with a job is said once, before any rank starts.

job_config_test.cpp has more of the mistakes that show without a graph.
"""

import json
import shutil

import pytest
from program import Run, assert_rejected, attempt, construct, squall
from stored import StoredGraph


def assert_rejected_at_once(result, *fragments):
    assert_rejected(result, *fragments)
    assert len(result.stderr.splitlines()) == 1
    assert not result.stderr.startswith("error: rank")


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        ({"hiden_size": 8}, ["'--hiden-size'", "'--hidden-size'"]),
        ({"cf": "absent.yaml"}, ["'absent.yaml'", "does not exist"]),
        ({"part_config": "/no/such/g.json"}, ["'/no/such/g.json'", "does not exist"]),
        ({"node_feat_name": "user:feet"}, ["'feet'", "'feat'"]),
        ({"node_feat_name": "usr:feat"}, ["'usr'", "'user'"]),
        ({"node_feat_name": "feat"}, ["'item'", "'feat'"]),
        ({"label_field": "knid"}, ["'knid'", "'kind'"]),
        ({"target_ntype": "users"}, ["'users'", "'user'"]),
        ({"num_classes": 2}, ["class 2", "at least 3"]),
        ({"fanout": "user/buys/item:3,2"}, ["leaves out", "item/buys-rev/user"]),
        ({"lr": "fast"}, ["--lr", "'fast'", "not a number"]),
        ({"save_model_path": "/dev/null/model"}, ["save_model_path", "/dev/null"]),
        ({"restore_model_path": "nowhere"}, ["'nowhere'", "does not exist"]),
    ],
    ids=str,
)
def test_a_wrong_flag(options, fragments, node_job):
    assert_rejected_at_once(
        attempt("train", **node_job | {"simulate_hosts": 2} | options), *fragments
    )


@pytest.mark.parametrize(
    ("old", "new", "fragments"),
    [
        ("hidden_size", "hidden_sise", ["line 6", "'hidden_sise'", "'hidden_size'"]),
        ("user,buys,item", "user,buy,item", ["train_etype", "'user,buy,item'", "'user,buys,item'"]),
        ("user,buys,item", "user,returns,item", ["train_etype", "training edges"]),
        ("    lr: 0.01\n", "", ["lr is required"]),
    ],
)
def test_a_wrong_config(old, new, fragments, link_job, tmp_path):
    config = tmp_path / "job.yaml"
    config.write_text(link_job["cf"].read_text().replace(old, new))
    assert_rejected_at_once(
        attempt("train", simulate_hosts=2, **link_job | {"cf": config}), *fragments
    )


def test_a_wrong_command(node_job):
    assert_rejected_at_once(attempt("trian"), "'trian'", "'train'")
    assert_rejected_at_once(attempt("gs_link_prediction", **node_job), "node_classification")
    assert_rejected_at_once(attempt("infer", **node_job), "restore_model_path")
    assert_rejected_at_once(attempt("train", "stray", **node_job), "'stray'")


def test_a_missing_or_cut_partition(node_job, tmp_path):
    shutil.copytree(node_job["part_config"].parent, tmp_path, dirs_exist_ok=True)
    job = node_job | {"part_config": tmp_path / "g.json", "simulate_hosts": 2}
    last = StoredGraph(tmp_path / "g.json").files[-1]
    last.write_bytes(last.read_bytes()[:-100])
    assert_rejected(attempt("train", **job), last.name, "damaged")
    last.unlink()
    assert_rejected_at_once(attempt("train", **job), last.name, "does not exist")


def test_a_checkpoint_of_another_model_or_other_nodes(node_job, shop, tmp_path):
    Run("train", save_model_path=tmp_path, max_steps=1, **node_job)
    job = node_job | {"restore_model_path": tmp_path}
    assert_rejected_at_once(attempt("infer", hidden_size=16, **job), "hidden_size is 20", "16")
    assert_rejected_at_once(attempt("infer", num_layers=1, fanout=3, **job), "num_layers is 2")

    spec = json.loads((shop / "graph.json").read_text())
    (tmp_path / "items.csv").write_text(
        "id\n" + "".join(f"{9 * 10**18 + 7 * i}\n" for i in range(121))
    )
    spec["nodes"][1] |= {"format": {"name": "csv"}, "files": [str(tmp_path / "items.csv")]}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    other = construct(tmp_path / "spec.json", tmp_path / "other", add_reverse_edges=True, cwd=shop)
    job |= {"part_config": other, "new_nodes": "refuse"}
    assert_rejected(attempt("infer", **job), "1 of the 121 'item' nodes")


def test_a_dry_run_checks_and_writes_nothing(node_job, tmp_path):
    outputs = {"save_model_path": tmp_path / "model", "metrics_file": tmp_path / "metrics"}
    assert "valid for this graph" in squall("train", dry_run=True, **outputs, **node_job).stdout
    assert "no graph" in squall("train", dry_run=True, cf=node_job["cf"]).stdout
    assert list(tmp_path.iterdir()) == []
    assert_rejected(attempt("train", dry_run=True, label_field="x", **node_job), "'x'")
    assert_rejected(attempt("train", dry_run=True, cf=node_job["cf"], fanout=1), "fanout")


def test_training_does_not_overwrite_the_checkpoint_it_starts_from(node_job, tmp_path):
    Run("train", save_model_path=tmp_path, max_steps=1, **node_job)
    result = attempt("train", save_model_path=tmp_path, restore_model_path=tmp_path, **node_job)
    assert_rejected_at_once(result, "overwrite")


def test_a_missing_temporary_folder(node_job, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/no/such")
    assert_rejected_at_once(attempt("train", **node_job), "TMPDIR", "'/no/such'")


def test_splits_under_other_names_are_not_trained_on(link_job, shop, tmp_path):
    spec = json.loads((shop / "graph.json").read_text())
    spec["edges"][0]["labels"][0]["mask_field_names"] = ["a", "b", "c"]
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    graph = construct(tmp_path / "spec.json", tmp_path, cwd=shop)
    assert_rejected_at_once(attempt("train", **link_job | {"part_config": graph}), "a, b, c")


def test_a_job_of_no_epochs_gets_a_warning(node_job):
    assert "nothing is trained" in squall("train", dry_run=True, num_epochs=0, **node_job).stderr

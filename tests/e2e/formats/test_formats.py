"""Every released format keeps opening. The samples are never made again."""

import csv
import json
import shutil

import pytest
from program import (
    ROOT,
    Run,
    assert_rejected,
    assert_same_results,
    attempt,
    construct,
    read_results,
)
from stored import StoredGraph

SAMPLES = ROOT / "tests" / "samples"


@pytest.fixture(params=sorted(SAMPLES.glob("v*")), ids=lambda folder: folder.name)
def sample(request):
    folder = request.param
    return {
        "cf": SAMPLES / "job.yaml",
        "part_config": folder / "graph" / "g.json",
        "restore_model_path": folder / "model",
    }


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_stored_graph_and_checkpoint_give_their_stored_predictions(hosts, sample, tmp_path):
    Run(
        "infer",
        save_prediction_path=tmp_path,
        infer_all_target_nodes=True,
        simulate_hosts=hosts,
        **sample,
    )
    stored = sample["restore_model_path"].parent / "predictions.csv"
    rows = csv.DictReader(stored.read_text().splitlines())
    expected = {row["nid"]: [float(x) for x in row["pred"].split(";")] for row in rows}
    assert_same_results(read_results(tmp_path / "person", "pred"), expected)


def test_a_stored_checkpoint_trains_on_as_it_did(sample):
    expected = json.loads((sample["restore_model_path"].parent / "losses.json").read_text())
    assert Run("train", **sample).losses == pytest.approx(expected, rel=1e-4)


def test_the_same_tables_still_give_the_newest_samples_content(tmp_path):
    graph = construct(SAMPLES / "tables" / "graph.json", tmp_path, add_reverse_edges=True)
    assert (
        StoredGraph(graph).content() == StoredGraph(SAMPLES / "v1" / "graph" / "g.json").content()
    )


@pytest.mark.parametrize("file", ["graph/g.json", "model/checkpoint.json"])
def test_a_later_version_is_refused(file, tmp_path):
    shutil.copytree(SAMPLES / "v1", tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text(
        json.dumps(json.loads((tmp_path / file).read_text()) | {"version": 99})
    )
    job = {"part_config": tmp_path / "graph" / "g.json", "restore_model_path": tmp_path / "model"}
    assert_rejected(attempt("infer", cf=SAMPLES / "job.yaml", **job), "version 99", "Upgrade")


def test_new_tables_need_the_transforms_that_the_checkpoint_was_trained_with(tmp_path):
    shutil.copytree(SAMPLES / "tables", tmp_path, dirs_exist_ok=True)
    with (tmp_path / "people.csv").open("a") as people:
        people.write("p-new,99,red,1\n")
    job = {"cf": SAMPLES / "job.yaml", "restore_model_path": SAMPLES / "v1" / "model"}
    job["part_config"] = construct(tmp_path / "graph.json", tmp_path, add_reverse_edges=True)
    assert_rejected(attempt("infer", **job), "'person:age'", "checkpoint.json")

    fitted = json.loads((job["restore_model_path"] / "checkpoint.json").read_text())["transforms"]
    spec = json.loads((tmp_path / "graph.json").read_text()) | {"add_reverse_edges": True}
    for feature in spec["nodes"][0]["features"]:
        feature["transform"] = fitted[f"person:{feature['feature_col']}"]
    (tmp_path / "graph.json").write_text(json.dumps(spec))
    construct(tmp_path / "graph.json", tmp_path)
    Run("infer", save_prediction_path=tmp_path, infer_all_target_nodes=True, **job)
    assert "p-new" in read_results(tmp_path / "person", "pred")

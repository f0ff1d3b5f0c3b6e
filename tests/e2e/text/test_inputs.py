"""Learned vectors for categories, and the rates of single inputs."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from library import SAMPLES, TUNED
from program import SIMULATED, Run, assert_rejected, attempt, read_results, squall
from stored import read_checkpoint

CATEGORIES = [{"feature_col": "x", "transform": {"name": "category_embedding", "separator": "|"}}]


def test_more_categories_than_one_hot_takes(tables):
    values = [f"city {i}" for i in range(70000)]
    tables.replace_people(
        values, features=[{"feature_col": "x", "transform": {"name": "to_categorical"}}]
    )
    assert_rejected(tables.attempt(), "65536", "category_embedding")
    tables.people["features"] = CATEGORIES
    places = {value: [place] for place, value in enumerate(sorted(values))}
    assert tables.build().columns["person"]["x"] == [places[value] for value in values]


def test_a_node_has_the_mean_of_its_categories_and_a_new_one_adds_nothing(tables, tmp_path):
    label = {"label_col": "id", "task_type": "regression", "split_pct": [1, 0, 0]}
    tables.replace_people(["a", "b|c", "", "c"], features=CATEGORIES, labels=[label])
    tables.build()
    graph = {"part_config": tmp_path / "out" / "g.json"}
    job = {"task": "node_regression", "target_ntype": "person", "label_field": "id", "lr": 0.05}
    job |= {"model_encoder_type": "mlp", "hidden_size": 4, "batch_size": 4, "max_steps": 150}
    job |= {"node_feat_name": "person:x", "category_embed_size": 3, "save_model_frequency": 999}
    run = Run("train", **graph, **job, save_model_path=tmp_path / "model", topk_model_to_save=1)
    assert run.losses[-1] < 1e-3
    weights = read_checkpoint(tmp_path / "model" / "epoch-149")[0]
    a, b, c = weights["input/person/categories/x"] @ weights["input/person/features/x"]
    tables.next_day(["c|a", "new", "b|new"])
    tables.build()
    squall(
        "embed", **graph, restore_model_path=tmp_path / "model", save_embed_path=tmp_path / "emb"
    )
    actual = read_results(tmp_path / "emb" / "person", "emb")
    assert [actual[i] for i in range(3)] == pytest.approx(
        np.array([(a + c) / 2, 0 * c, b]), abs=1e-5
    )


@pytest.mark.parametrize("where", [{}, {"program": SIMULATED, "num_trainers": 2}])
def test_each_input_moves_at_its_own_rate(where, library, tmp_path):
    def after(name, **options):
        job = library.job(**TUNED, use_node_embeddings=True, max_steps=1, **where)
        job["node_feat_name"] = ["paper:feat,year,title,tags", "author:bio"]
        job["node_lm_models"] = [
            word
            for kind in ("author", "paper")
            for word in (f"model_name={library.model}", f"node_types={kind}")
        ]
        Run("train", **job | options, save_model_path=tmp_path / name)
        parameters, rows = read_checkpoint(tmp_path / name / "epoch-0-iter-0")
        projection = parameters["input/paper/features/feat,year,tags,title"]
        norms = {
            kind: f"lm/{kind}/embeddings.LayerNorm.bias" for kind in ("paper:title", "author:bio")
        }
        parts = {"feat": projection[:3], "year": projection[3], "rest": projection[36:]}
        parts |= {"tags": parameters["input/paper/categories/tags"]}
        return parts | rows | {kind: parameters[name] for kind, name in norms.items()}

    start = after("start", lr=1e-30, lm_tune_lr=1e-30)
    rates = ["paper:year=0.3", "paper:tags=0.2", "paper:title=0.1", "author=0.4"]
    moved = after("moved", input_lr=rates, freeze_inputs=["paper:feat", "author:bio", "paper"])
    # Adam's first step is as long as its rate.
    assert {name: np.abs(moved[name] - start[name]).max() for name in start} == pytest.approx(
        {"feat": 0, "year": 0.3, "rest": 0.02, "tags": 0.2, "paper": 0, "author": 0.4}
        | {"paper:title": 0.1, "author:bio": 0},
        rel=1e-2,
    )


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        ({"input_lr": "paper:feat"}, ["type:input=RATE"]),
        ({"input_lr": "paper:year=1"}, ["no input 'year'", "feat"]),
        ({"freeze_inputs": "paper"}, ["no learnable rows"]),
        ({"input_lr": "paper:feat=1", "freeze_inputs": "paper:feat"}, ["second rate"]),
        ({"input_lr": "paper:title=1", "freeze_inputs": "author:bio"}, ["shares its language"]),
    ],
)
def test_bad_rates(options, fragments, library):
    assert_rejected(attempt("train", **library.job(**TUNED | options)), *fragments)


def test_pythons_loaders_refuse_tokens(library):
    script = "import squall, sys; squall.NodeLoader(squall.Graph(sys.argv[1]), [1], **{})"
    keys = {"node_type": "paper", "batch_size": 4, "features": {"paper": ["title"]}}
    line = [sys.executable, "-c", script.format(keys), library.graph]
    ended = subprocess.run(line, capture_output=True, text=True, check=False)
    assert "'title' holds tokens or categories" in ended.stderr


def test_the_stored_sample_still_predicts_and_resumes(tmp_path):
    stored = SAMPLES / "stored"
    job = {"part_config": stored / "graph" / "g.json", "infer_all_target_nodes": True}
    squall("infer", **job, restore_model_path=stored / "model", save_prediction_path=tmp_path / "p")
    actual = read_results(tmp_path / "p" / "paper", "pred")
    expected = json.loads((stored / "expected.json").read_text())
    assert np.array([actual[i] for i in range(14)]) == pytest.approx(
        np.array(expected["predictions"]), abs=1e-5
    )
    job = {"cf": stored / "job.yaml", "part_config": job["part_config"], "num_epochs": 3}
    model = shutil.copytree(stored / "model", tmp_path / "model")
    resumed = Run("train", **job, save_model_path=model, resume=True, no_validation=True)
    assert resumed.losses == pytest.approx(expected["losses"], rel=1e-4)

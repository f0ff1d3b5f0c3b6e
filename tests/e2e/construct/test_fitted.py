"""`construct --restore-model-path` applies what was fitted to a model's tables to new ones."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from days import BUYS, LIKES, NAMES, USERS, Day, users
from library import BERT, text_feature
from program import ROOT, assert_rejected, attempt, construct, squall
from stored import StoredGraph


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    day = Day(tmp_path_factory.mktemp("first"))
    job = day.construct(add_reverse_edges=True)
    squall("train", save_model_path=day.folder / "model", max_steps=1, **job)
    return day


@pytest.fixture
def model(first):
    return {"restore_model_path": first.folder / "model"}


@pytest.fixture
def day(tmp_path):
    """A few of the users, so that nothing would be fitted to the same values."""
    day = Day(tmp_path)
    day.tables["user"] = users([38, 3, 9, 6, 21, 8, 11, 24, 26])
    for name in ("buys", "likes"):
        day.tables[name] = day.tables[name][day.tables[name].who.isin(day.tables["user"].id)]
    return day


def columns_by_id(graph):
    stored = StoredGraph(graph)
    return {
        id_: {name: np.ravel(rows[row]).tolist() for name, rows in stored.columns["user"].items()}
        for row, id_ in enumerate(stored.ids["user"])
    }


def assert_as_on_the_first_day(graph, first):
    expected, actual = columns_by_id(first.graph), columns_by_id(graph)
    assert actual["u38"].keys() == {*NAMES, "kind"}
    assert actual == {id_: expected[id_] for id_ in actual}
    assert StoredGraph(graph).edges.keys() == StoredGraph(first.graph).edges.keys()


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_the_first_description_gives_the_first_days_numbers(form, day, first, model):
    day.construct(form, num_parts=2, **model)
    assert_as_on_the_first_day(day.graph, first)

    day.construct(form)
    refitted, expected = columns_by_id(day.graph)["u38"], columns_by_id(first.graph)["u38"]
    assert all(refitted[name] != expected[name] for name in ("age", "spent", "both", "kind"))


def test_a_description_may_leave_out_or_repeat_what_was_fitted(day, first, model):
    for feature in day.features.values():
        feature.pop("transform", None)
        feature.pop("impute", None)
    day.construct(restore_model_path=next(model["restore_model_path"].glob("epoch-*")))
    assert_as_on_the_first_day(day.graph, first)

    fitted = day.graph.with_name("data_transform_new.json")
    again = construct(fitted, day.folder / "again", add_reverse_edges=True, **model)
    assert_as_on_the_first_day(again, first)


def test_exported_tables_come_back_with_the_models_transforms(day, first, model):
    day.construct(**model)
    squall("export", part_config=day.graph, output_dir=day.folder / "back")
    back = pd.read_parquet(day.folder / "back/nodes/user.parquet")
    given = day.tables["user"]
    assert back.id.tolist() == given.id.tolist()
    assert back.kind.tolist() == given.kind.tolist()
    old = first.tables["user"].age
    np.testing.assert_allclose(back.age, given.age.fillna(old.mean()) / old.max(), rtol=1e-6)


def test_what_the_model_never_had_is_fitted_to_the_new_tables(day, model):
    scaled = {"transform": {"name": "max_min_norm"}}
    day.user["features"].append({"feature_col": "visits", "feature_name": "new"} | scaled)
    day.construct(**model)
    values = StoredGraph(day.graph).columns["user"]["new"]
    assert (values.min(), values.max()) == (0, 1)


def test_a_renamed_column_keeps_its_transform_under_the_features_name(day, first, model):
    day.tables["user"] = day.tables["user"].rename(columns={"age": "years"})
    day.features["age"]["feature_col"] = "years"
    job = day.construct(**model) | model
    assert "has no feature 'age' of 'user'" in day.result.stderr
    assert_rejected(attempt("infer", **job), "'age'")

    day.features["age"]["feature_name"] = "age"
    day.construct(**model)
    assert_as_on_the_first_day(day.graph, first)


def test_texts_are_read_as_before_by_a_language_model_that_has_moved(day, tmp_path):
    def add_texts(to, model, **keys):
        to.tables["user"]["bio"] = "the moon of star " + to.tables["user"].id
        to.user["features"] += [
            text_feature("bio", "bert_hf", model, name="vector", **keys),
            text_feature("bio", "tokenize_hf", model, name="tokens", **keys),
        ]

    old = Day(tmp_path / "old")
    add_texts(old, BERT, max_seq_length=4, pooling="mean")
    squall("train", save_model_path=tmp_path / "model", max_steps=1, **old.construct())
    add_texts(day, shutil.copytree(BERT, tmp_path / "moved"))
    day.construct(restore_model_path=tmp_path / "model")
    actual, expected = (columns_by_id(one.graph)["u38"] for one in (day, old))
    assert actual["tokens"] == expected["tokens"]
    np.testing.assert_allclose(actual["vector"], expected["vector"], atol=1e-5)


def test_a_new_category_sets_nothing_and_a_far_number_is_clipped(day, model):
    day.tables["user"].loc[0, ["city", "age"]] = "Kyiv", 18.0 + 2 * USERS
    day.construct(**model)
    stored = columns_by_id(day.graph)["u38"]
    assert (stored["city"], stored["place"], stored["age"]) == ([0, 0, 0], [], [1])
    assert "'Kyiv' is not in the mapping" in day.result.stderr


@pytest.mark.parametrize(
    ("name", "keys", "named"),
    [
        ("age", {"transform": {"name": "standard"}}, ["transform", "'standard'", "max_min_norm"]),
        ("visits", {"transform": {"name": "standard"}}, ["transform", "'standard'", "no-op"]),
        ("age", {"transform": {"name": "max_min_norm", "min_val": 5}}, ["min_val", "5", "0.0"]),
        ("age", {"transform": {"name": "max_min_norm", "max_bound": 5}}, ["max_bound", "absent"]),
        ("age", {"impute": 3}, ["impute", "'3'"]),
        ("city", {"transform": {"name": "to_categorical", "mapping": {"Oslo": 0}}}, ["mapping"]),
        ("both", {"feature_col": ["visits", "spent"]}, ["feature_col", "'spent,visits'"]),
        ("label", {"classes": ["keen", "casual", "rare"]}, ["classes", "'casual,keen,rare'"]),
        ("whole", {"add_reverse_edges": False}, ["add_reverse_edges", "false here"]),
        ("whole", {"reverse_names": "prefix"}, ["reverse_names", "'suffix'"]),
    ],
)
def test_a_contradiction_is_refused_by_its_key(name, keys, named, day, model):
    (day.features | {"label": day.label, "whole": day.description})[name].update(keys)
    assert_rejected(day.attempt(**model), "graph.json", "for the model", *named)
    assert not day.graph.exists()


def test_reverse_edges_are_as_in_the_graph_that_was_trained_on(day, tmp_path):
    job = Day(tmp_path / "plain").construct()
    squall("train", save_model_path=tmp_path / "one-way", max_steps=1, **job)
    refused = day.attempt(restore_model_path=tmp_path / "one-way", add_reverse_edges=True)
    assert_rejected(refused, "Leave out --add-reverse-edges")

    squall("partition", part_config=job["part_config"], output=tmp_path, add_reverse_edges=True)
    job["part_config"] = tmp_path / "g.json"
    squall("train", save_model_path=tmp_path / "two-way", max_steps=1, **job)
    day.construct(restore_model_path=tmp_path / "two-way")
    assert StoredGraph(day.graph).edges.keys() > {BUYS, LIKES}


def test_a_model_that_says_nothing_of_these_tables_is_refused(day, model, tmp_path):
    other = ROOT / "tests/samples/runs/format-2"
    assert_rejected(day.attempt(restore_model_path=other), "another graph", "person")
    assert_rejected(day.attempt(restore_model_path=tmp_path / "none"), "does not exist")
    copy = shutil.copytree(next(model["restore_model_path"].glob("epoch-*")), tmp_path / "copy")
    (copy / "data_transform_new.json").write_text("[")
    assert_rejected(day.attempt(restore_model_path=copy), "data_transform_new.json")
    (copy / "data_transform_new.json").unlink()
    assert_rejected(day.attempt(restore_model_path=copy), "has no data_transform_new.json")


@pytest.mark.parametrize("run", ["format-1", "format-2"])
def test_a_checkpoint_that_a_release_stored_gives_its_transforms(run, tmp_path):
    folder = ROOT / "tests/samples/runs" / run
    description = json.loads((folder / "data_transform_new.json").read_text())
    del description["add_reverse_edges"], description["nodes"][0]["labels"]
    description["nodes"][0]["features"] = [{"feature_col": "age"}, {"feature_col": "tags"}]
    (tmp_path / "graph.json").write_text(json.dumps(description))
    (tmp_path / "people.csv").write_text("id,age,tags\nzoe,40.5,red|blue\n")
    (tmp_path / "visits.csv").write_text("who,where,hours\nzoe,park,1\n")
    graph = construct(tmp_path / "graph.json", tmp_path / "graph", restore_model_path=folder)
    stored = StoredGraph(graph)
    person = {name: rows.tolist() for name, rows in stored.columns["person"].items()}
    assert person == {"age": [[0.5]], "tags": [[1, 0, 1]]}
    assert len(stored.edges) == 2


def test_a_graph_that_was_fitted_anew_is_sent_to_the_flag(day, model):
    graph = day.construct(add_reverse_edges=True)["part_config"]
    refused = attempt("infer", part_config=graph, **model)
    assert_rejected(refused, "transformed otherwise", "--restore-model-path")

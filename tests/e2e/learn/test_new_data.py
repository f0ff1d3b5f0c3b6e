"""A model is used, and trained further, on a later day's graph."""

import math
import shutil

import numpy as np
import pytest
from days import LIKES, Day
from program import Run, assert_rejected, assert_same_results, attempt, read_results, squall
from stored import read_arrays

KINDS = ["values", "first", "second", "steps"]
LAYOUTS = [{}, {"simulate_hosts": 3}, {"num_trainers": 3}]


def embed(job, folder, **options):
    """The users' embeddings, and what the job said."""
    said = squall("embed", save_embed_path=folder, **job, **options).stderr
    return read_results(folder / "user", "emb"), said


def rows_by_id(run, name="item"):
    """By kind and integer id, what a run's last checkpoint holds."""
    files = [read_arrays(file) for file in max(run.glob("epoch-*")).glob("rows-*.squall")]
    ids = np.concatenate([file[f"raw/{name}"] for file in files]).ravel().tolist()
    return {
        kind: dict(zip(ids, np.concatenate([one[f"{kind}/{name}"] for one in files]), strict=True))
        for kind in KINDS
    }


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    day = Day(tmp_path_factory.mktemp("first"))
    day.job = day.construct(add_reverse_edges=True, num_parts=2)
    squall("train", save_model_path=day.folder / "model", simulate_hosts=2, **day.job)
    day.model = {"restore_model_path": day.folder / "model" / "epoch-1"}
    day.embeddings = embed(day.job | day.model, day.folder / "emb")[0]
    return day


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    day = Day(tmp_path_factory.mktemp("second"))
    day.unchanged = day.change_nodes()
    day.job = day.construct(num_parts=3, **first.model) | first.model
    return day


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path / "day")


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_an_unchanged_neighbourhood_keeps_its_embedding(layout, first, second, tmp_path):
    found, said = embed({"part_config": second.graph} | first.model, tmp_path, **layout)
    assert found.keys() == set(second.tables["user"].id)
    assert len(second.unchanged) > 50
    kept = ({id_: one[id_] for id_ in second.unchanged} for one in (found, first.embeddings))
    assert_same_results(*kept, tolerance=1e-5)
    assert not np.allclose(found["u1"], first.embeddings["u1"], atol=1e-3)
    assert said.count("5 of the 62 'item' nodes are new") == 1
    assert said.count("6 of the 86 'user' nodes are new") == 1


@pytest.mark.parametrize("layout", [*LAYOUTS, {"keep_on_disk": "rows"}], ids=str)
def test_old_rows_keep_their_state_and_a_new_row_is_the_mean(layout, first, second, tmp_path):
    """One step on one user reads few of the items' rows, and saves the others as they came."""
    squall(
        "train", save_model_path=tmp_path, max_steps=1, global_batch_size=1, **second.job, **layout
    )
    old, new = rows_by_id(first.folder / "model"), rows_by_id(tmp_path)
    assert new["values"].keys() == set(second.tables["item"].id)
    steps = dict.fromkeys(range(1, 6), 0) | old["steps"]
    untouched = {id_ for id_, count in new["steps"].items() if count == steps[id_]}
    assert len(untouched) > 50
    assert any(old["first"][id_].any() for id_ in untouched - {1, 2, 3, 4, 5})
    columns = np.array([*old["values"].values()]).T
    mean = np.array([math.fsum(column) / len(column) for column in columns], np.float32)
    assert untouched > {3, 4, 5}
    for id_ in untouched:
        for kind in KINDS:
            fresh = mean if kind == "values" else 0
            np.testing.assert_array_equal(new[kind][id_], old[kind].get(id_, fresh))


def test_further_training_learns_the_new_rows_on_any_layout(first, second, tmp_path):
    one = Run("train", save_model_path=tmp_path / "one", **second.job)
    three = Run("train", simulate_hosts=3, **second.job)
    np.testing.assert_allclose(three.losses, one.losses, rtol=1e-4)
    anew = Run("train", part_config=second.graph, cf=second.job["cf"])
    assert one.losses[0] < anew.losses[0]
    rows = rows_by_id(tmp_path / "one")["values"]
    # A training user bought item 2, and nobody bought 3 or 4.
    assert rows[2].tolist() != rows[3].tolist() == rows[4].tolist()
    tuned = {"part_config": second.graph, "restore_model_path": tmp_path / "one"}
    assert "are new" not in embed(tuned, tmp_path / "emb", new_nodes="refuse")[1]


def test_a_link_predictor_of_only_rows_embeds_a_new_node_as_the_mean(day, tmp_path):
    config = tmp_path / "links.yaml"
    config.write_text("gsf:\n  link_prediction: {model_encoder_type: learnable_embed}\n")
    graph = day.construct()["part_config"]
    options = {"hidden_size": 4, "lr": 0.1, "batch_size": 64, "num_epochs": 1}
    squall("train", cf=config, part_config=graph, save_model_path=tmp_path / "model", **options)
    job = {"restore_model_path": tmp_path / "model", "part_config": graph}
    old = embed(job, tmp_path / "old")[0]
    day.change_nodes()
    day.construct(restore_model_path=tmp_path / "model", num_parts=2)
    mean = np.mean([*old.values()], axis=0)
    expected = {id_: old.get(id_, mean) for id_ in day.tables["user"].id}
    assert_same_results(embed(job, tmp_path / "new", num_trainers=3)[0], expected, 1e-6)


def test_a_run_is_not_resumed_on_other_nodes(first, second, tmp_path):
    run = shutil.copytree(first.folder / "model", tmp_path / "run")
    job = first.job | {"part_config": second.graph, "save_model_path": run, "num_epochs": 3}
    assert_rejected(attempt("train", resume=True, **job), "other 'item' nodes", "restore_model")
    assert not (run / "epoch-2").exists()


def test_new_nodes_can_be_refused(second):
    refused = attempt("infer", new_nodes="refuse", simulate_hosts=2, **second.job)
    assert_rejected(refused, "5 of the 62 'item' nodes", "6 of the 86 'user'", "--new-nodes allow")
    idle = attempt("train", new_nodes="refuse", restore_model_layers="gnn", **second.job)
    assert_rejected(idle, "no learnable rows are restored")


def respell_items(day, spell):
    for name, column in [("item", "id"), ("buys", "what"), ("likes", "what")]:
        day.tables[name][column] = day.tables[name][column].map(spell)


@pytest.mark.parametrize("hosts", [1, 3])
def test_ids_that_are_spelt_otherwise_are_refused_unless_allowed(hosts, first, day, tmp_path):
    respell_items(day, lambda id_: f"{id_:03}" if id_ < 100 else f"#{id_}")
    job = day.construct(**first.model) | first.model | {"simulate_hosts": hosts}
    for name in ("infer", "train"):
        assert_rejected(attempt(name, **job), "60 of the 60 'item' nodes", "--new-nodes allow")
    assert "60 of the 60 'item' nodes are new" in embed(job, tmp_path, new_nodes="allow")[1]


def test_an_integer_and_its_text_are_one_id(first, day, tmp_path):
    respell_items(day, str)
    day.tables["item"].loc[60] = "gift"
    job = day.construct(**first.model) | first.model
    found, said = embed(job, tmp_path / "text")
    assert "1 of the 61 'item' nodes are new" in said
    assert_same_results(found, first.embeddings, tolerance=1e-5)

    squall("train", save_model_path=tmp_path / "model", **job)
    tuned = {"restore_model_path": tmp_path / "model", "new_nodes": "refuse"}
    as_text = embed(job | tuned, tmp_path / "tuned")[0]
    assert_same_results(embed(first.job | tuned, tmp_path / "back")[0], as_text, tolerance=1e-5)


def test_tables_without_labels_get_predictions_under_the_models_classes(first, day, tmp_path):
    day.change_nodes()
    day.tables["user"].loc[0, "city"] = "Kyiv"
    del day.user["labels"], day.user["masks"]
    graph = day.construct(**first.model)["part_config"]
    options = {"save_prediction_path": tmp_path, "return_proba": "false"}
    squall("infer", part_config=graph, **options, **first.model)
    predicted = read_results(tmp_path / "user", "pred")
    assert predicted.keys() == set(day.tables["user"].id)
    assert {one.item() for one in predicted.values()} <= {"casual", "keen", "rare"}


def test_a_new_class_is_refused_by_name_and_can_be_skipped_or_learned(first, day):
    day.tables["user"].loc[:9, "kind"] = "vip"
    assert_rejected(day.attempt(**first.model), "'vip'", "model was trained on", "missing_values")

    day.label["missing_values"] = ["vip"]
    assert Run("infer", **day.construct(**first.model), **first.model).done["test"]

    del day.label["missing_values"]
    day.label["classes"] = ["casual", "keen", "rare", "vip"]
    job = day.construct(**first.model) | first.model
    assert_rejected(attempt("infer", **job), "classes")
    assert Run("train", num_classes=4, restore_model_layers="embed,gnn", **job).done["test"]


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_relation_that_is_empty_today_passes_no_messages(form, first, day, tmp_path):
    day.tables["likes"] = day.tables["likes"][:0]
    job = day.construct(form, num_parts=3, **first.model) | first.model
    fanout = "user/buys/item:-1@item/buys-rev/user:-1@user/likes/item:0@item/likes-rev/user:0"
    expected = embed(first.job | first.model, tmp_path / "without", eval_fanout=fanout)[0]
    assert_same_results(embed(job, tmp_path / "empty", simulate_hosts=3)[0], expected, 1e-5)

    del day.description["edges"][1]
    job = day.construct(**first.model) | first.model
    assert f"no table of '{LIKES}'" in day.result.stderr
    assert_rejected(attempt("infer", **job), LIKES, "a table without rows")


def test_a_relation_stays_trained_through_a_day_without_edges(first, day, tmp_path):
    day.tables["likes"] = day.tables["likes"][:0]
    job = day.construct(**first.model) | first.model
    squall("train", save_model_path=tmp_path / "kept", **job)
    squall("train", save_model_path=tmp_path / "kept", resume=True, num_epochs=3, **job)
    assert Run("infer", restore_model_path=tmp_path / "kept/epoch-2", **first.job).done["test"]
    squall("train", save_model_path=tmp_path / "decayed", wd_l2norm=0.1, **job)
    refused = attempt("infer", restore_model_path=tmp_path / "decayed", **first.job)
    assert_rejected(refused, "likes", "untrained")


def test_a_relation_that_was_empty_must_be_trained_first(first, day, tmp_path):
    day.tables["likes"] = day.tables["likes"][:0]
    job = day.construct(add_reverse_edges=True)
    squall("train", save_model_path=tmp_path / "a", **job)
    squall("train", restore_model_path=tmp_path / "a", save_model_path=tmp_path / "b", **job)
    full = first.job | {"restore_model_path": tmp_path / "b"}
    assert_rejected(attempt("infer", **full), "likes", "untrained", "train further")
    squall("train", save_model_path=tmp_path / "c", **full)
    assert Run("infer", restore_model_path=tmp_path / "c", **first.job).done["test"]


def test_a_type_that_was_empty_has_no_mean_to_give(first, day, tmp_path):
    day.tables |= {name: day.tables[name][:0] for name in ("item", "buys", "likes")}
    squall("train", save_model_path=tmp_path / "model", **day.construct(add_reverse_edges=True))
    job = first.job | {"restore_model_path": tmp_path / "model", "new_nodes": "allow"}
    assert_rejected(attempt("train", **job), "without any 'item' node", "sparse_embed")
    assert Run(
        "train",
        restore_model_layers="dense_embed,gnn,decoder",
        **first.job,
        restore_model_path=tmp_path / "model",
    ).done["test"]

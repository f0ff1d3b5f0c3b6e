"""A checkpoint describes its model, its graph and its rows, and needs no config."""

import json
import shutil

import pandas as pd
import pytest
from market_jobs import JOBS, result_paths
from program import (
    Run,
    all_results,
    assert_rejected,
    assert_same_results,
    attempt,
    construct,
    read_results,
    squall,
)
from stored import read_arrays


def assert_same_folders(actual, expected):
    actual, expected = all_results(actual), all_results(expected)
    assert actual.keys() == expected.keys() != set()
    for name, results in expected.items():
        assert_same_results(actual[name], results, tolerance=0)


def edit_description(folder, change):
    info = json.loads((folder / "checkpoint.json").read_text())
    change(info)
    (folder / "checkpoint.json").write_text(json.dumps(info))


@pytest.mark.parametrize("name", JOBS)
def test_a_copied_checkpoint_alone_gives_what_its_config_gives(name, market, tmp_path):
    task, options = JOBS[name]
    job = market.job(task, **options, seed=5, max_steps=2)
    if job.get("model_encoder_type") not in ("mlp", "learnable_embed"):
        job["eval_fanout"] = "2,2"
    if job.pop("plain", False):
        job["part_config"] = market.plain
    squall("train", save_model_path=tmp_path / "run", **job)
    shutil.move(next((tmp_path / "run").glob("epoch-*")), tmp_path / "copy")
    shutil.rmtree(tmp_path / "run")
    alone = {"restore_model_path": tmp_path / "copy", "part_config": job["part_config"]}
    expected = Run("infer", **job | alone, **result_paths(task, tmp_path / "expected"))
    actual = Run("infer", **alone, **result_paths(task, tmp_path / "actual"))
    assert actual.done["test"] == expected.done["test"] != {}
    assert_same_folders(tmp_path / "actual", tmp_path / "expected")


@pytest.fixture(scope="module")
def trained(node_job, tmp_path_factory):
    """What `infer` needs for a classifier whose items have learnable rows."""
    folder = tmp_path_factory.mktemp("trained")
    options = {"use_residual": "true", "eval_fanout": "1,1", "num_epochs": 1, "simulate_hosts": 2}
    squall("train", save_model_path=folder, use_node_embeddings=True, **node_job, **options)
    return {"restore_model_path": folder / "epoch-0", "part_config": node_job["part_config"]}


@pytest.fixture
def copied(trained, tmp_path):
    shutil.copytree(trained["restore_model_path"], tmp_path / "copy")
    return trained | {"restore_model_path": tmp_path / "copy"}


def test_embed_needs_no_config_on_any_layout(trained, tmp_path):
    squall("embed", save_embed_path=tmp_path / "one", **trained)
    squall("embed", save_embed_path=tmp_path / "three", simulate_hosts=3, **trained)
    one, three = (read_results(tmp_path / name / "user", "emb") for name in ("one", "three"))
    assert_same_results(three, one)


def test_a_whole_config_takes_only_the_model_from_the_checkpoint(trained, node_job, tmp_path):
    def predictions(name, **options):
        squall("infer", save_prediction_path=tmp_path / name, **trained, **options)
        return read_results(tmp_path / name / "user", "pred")

    # The config has neither use_residual nor eval_fanout.
    with_config = predictions("config", cf=node_job["cf"])
    assert_same_results(with_config, predictions("flag", eval_fanout="-1,-1"), tolerance=0)
    with pytest.raises(AssertionError):
        assert_same_results(with_config, predictions("alone"))

    shorter = tmp_path / "shorter.yaml"
    shorter.write_text(node_job["cf"].read_text().replace("hidden_size: 20", ""))
    assert_same_results(predictions("shorter", cf=shorter), with_config, tolerance=0)


def test_another_task_is_named_as_the_cause(trained, market, tmp_path):
    embedding = attempt("embed", task="link_prediction", save_embed_path=tmp_path, **trained)
    assert_rejected(embedding, ": task is ", "restore_model_layers")
    squall("train", save_model_path=tmp_path, max_steps=1, **market.job("several"))
    several = {"restore_model_path": tmp_path, "part_config": market.graph}
    assert_rejected(attempt("infer", task="node_classification", **several), ": task of ")


def test_a_flag_replaces_the_stored_choice_of_candidates(market, tmp_path):
    job = market.job("links", max_steps=1)
    squall("train", save_model_path=tmp_path, eval_etypes_negative_dstnode="not", **job)
    given = {"restore_model_path": tmp_path, "eval_negative_sampler": "filtered"}
    alone = Run("infer", part_config=market.graph, **given)
    assert alone.done["test"] == Run("infer", **job, **given).done["test"]


def test_a_decoders_own_features_need_their_transforms(market, tmp_path):
    task, options = JOBS["edge-features"]
    job = market.job(task, max_steps=1, **options)
    squall("train", save_model_path=tmp_path, **job)
    (folder,) = tmp_path.glob("epoch-*")

    def scale_the_edge_feature(info):
        (name,) = [name for name in info["transforms"] if "," in name]
        info["transforms"][name] = {"name": "max_min_norm"}

    edit_description(folder, scale_the_edge_feature)
    assert_rejected(attempt("infer", restore_model_path=folder, **job), "transformed otherwise")
    squall("train", restore_model_path=folder, restore_model_layers="embed,gnn", **job)


@pytest.mark.parametrize("with_config", [False, True])
@pytest.mark.parametrize(
    ("key", "value", "stored"),
    [
        ("hidden_size", 12, "20"),
        ("num_layers", 3, "2"),
        ("model_encoder_type", "rgat", "rgcn"),
        ("use_residual", "false", "true"),
        ("num_classes", 4, "3"),
        ("target_ntype", "item", "user"),
        ("task", "link_prediction", "node_classification"),
    ],
)
def test_a_contradiction_is_refused_by_its_key(key, value, stored, with_config, trained, node_job):
    job = trained | {key: value} | ({"cf": node_job["cf"]} if with_config else {})
    assert_rejected(attempt("infer", **job), f": {key} is ", str(value), stored)


def rebuild_shop(shop, folder, tables, change):
    """The shop's graph, once `change` has been made to some of its tables."""
    for file in [shop / "graph.json", *shop.glob("*.parquet")]:
        shutil.copy(file, folder)
    for table in tables:
        change(pd.read_parquet(shop / table)).to_parquet(folder / table, index=False)
    return construct(folder / "graph.json", folder / "graph", add_reverse_edges=True, num_parts=2)


@pytest.mark.parametrize("table", ["user.parquet", "item.parquet"], ids=["text", "integer"])
def test_learnable_rows_follow_raw_ids(table, trained, shop, node_job, tmp_path):
    graph = rebuild_shop(shop, tmp_path, [table], lambda rows: rows[::-1])
    job = trained | {"eval_fanout": "-1,-1"}
    squall("embed", save_embed_path=tmp_path / "same", **job)
    job |= {"part_config": graph, "simulate_hosts": 2}
    squall("embed", save_embed_path=tmp_path / "reversed", **job)
    assert_same_results(*(read_results(tmp_path / x / "user", "emb") for x in ("reversed", "same")))

    shutil.copytree(trained["restore_model_path"].parent, tmp_path / "run")
    model = {"use_residual": "true", "use_node_embeddings": True, "part_config": graph}
    resumed = attempt("train", resume=True, save_model_path=tmp_path / "run", **node_job | model)
    assert_rejected(resumed, "in the same order")


def test_a_split_that_may_have_been_drawn_anew_is_not_scored(trained, shop, tmp_path):
    def reversing(table):
        (tmp_path / table).mkdir()
        graph = rebuild_shop(shop, tmp_path / table, [f"{table}.parquet"], lambda rows: rows[::-1])
        return trained | {"part_config": graph, "eval_fanout": "-1,-1"}

    expected = Run("infer", eval_fanout="-1,-1", **trained).done["test"]
    assert Run("infer", **reversing("item")).done["test"] == expected
    job = reversing("user")
    assert_rejected(attempt("infer", **job), "'user'", "test_mask", "trained on")
    run = Run("infer", save_prediction_path=tmp_path / "pred", simulate_hosts=2, **job)
    assert "no scores are given" in run.result.stderr
    assert not run.done.get("test")
    assert read_results(tmp_path / "pred" / "user", "pred")


def test_a_node_without_a_stored_row_is_counted_or_refused(trained, shop, tmp_path):
    def rename_one_item(rows):
        return rows.replace({9_000_000_000_000_000_000: 5})

    graph = rebuild_shop(shop, tmp_path, ["item.parquet", "buys.parquet"], rename_one_item)
    job = trained | {"part_config": graph, "simulate_hosts": 2}
    assert "1 of the 120 'item' nodes are new" in squall("infer", **job).stderr
    assert_rejected(attempt("infer", new_nodes="refuse", **job), "1 of the 120 'item' nodes")


def test_the_description_names_the_graph_and_the_rows_hold_their_raw_ids(trained, shop):
    folder = trained["restore_model_path"]
    info = json.loads((folder / "checkpoint.json").read_text())
    manifest = json.loads(trained["part_config"].read_text())
    assert info["graph"]["identity"] == manifest["identity"]
    assert info["graph"]["node_types"]["user"]["splits"]["train_mask"] == 180
    assert info["model"]["gnn"]["model_encoder_type"] == "rgcn"
    assert str(shop) not in json.dumps(info)
    ids = pd.read_parquet(shop / "item.parquet")["id"].to_numpy()
    for arrays in map(read_arrays, [folder / "rows-00000.squall", folder / "rows-00001.squall"]):
        assert (arrays["raw/item"] == ids[arrays["original/item"]]).all()


def test_the_order_of_the_descriptions_keys_does_not_matter(copied):
    file, expected = copied["restore_model_path"] / "checkpoint.json", Run("infer", **copied)
    backwards = json.loads(file.read_text(), object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    file.write_text(json.dumps(backwards))
    assert Run("infer", **copied).done["test"] == expected.done["test"]


def test_an_unknown_part_is_passed_over_unless_it_is_required(copied):
    folder, expected = copied["restore_model_path"], Run("infer", **copied).done["test"]
    edit_description(folder, lambda info: info["parts"].update(index={"required": False}))
    edit_description(folder, lambda info: info.update(later_field=1))
    assert Run("infer", **copied).done["test"] == expected
    edit_description(folder, lambda info: info["parts"].update(index={"required": True}))
    assert_rejected(attempt("infer", **copied), "'index'", "Upgrade")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda info: info["model"]["gnn"].update(time_window=3), "'time_window'"),
        (lambda info: info["model"].update(language_model={}), "'language_model'"),
        (lambda info: info["config"].update(metrics_file=["mine.txt"]), "'metrics_file'"),
        (lambda info: info["config"].update(seed=["many"]), "checkpoint.json: seed"),
        (lambda info: info["model"].update(gnn=[]), "damaged"),
        (lambda info: info.pop("graph"), "damaged"),
        (lambda info: info["run"].pop("merits"), "damaged"),
    ],
)
def test_a_description_that_is_not_understood_is_refused(change, message, copied):
    edit_description(copied["restore_model_path"], change)
    assert_rejected(attempt("infer", **copied), message)


def test_symlink_metrics_leads_to_the_metrics(trained, tmp_path):
    squall("infer", symlink_metrics=tmp_path / "alone", **trained)
    squall("infer", symlink_metrics=tmp_path / "link", metrics_file=tmp_path / "file", **trained)
    assert (tmp_path / "link").resolve() == tmp_path / "file"
    for name in ("alone", "link"):
        assert json.loads((tmp_path / name).read_text().splitlines()[-1])["event"] == "done"
    assert_rejected(
        attempt("infer", symlink_metrics=tmp_path / "file", **trained), "exists already"
    )

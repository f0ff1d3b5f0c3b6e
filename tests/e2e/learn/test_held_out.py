"""What is held out stays so, and what is not held out is used."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from noise import MASKS, Noise
from program import Run, assert_rejected, attempt, construct, read_results
from stored import StoredGraph

ENDS = {"source_id_col": "a", "dest_id_col": "b"}
LINKS = {"task_type": "link_prediction"}
CLASSES = {"task_type": "classification", "label_col": "y"}
QUICK = {"num_epochs": 2, "hidden_size": 8}


def edge_graph(folder, frame, label=LINKS, splitting="masks", **options):
    folder.mkdir(exist_ok=True)
    noise = Noise(folder, 0, splitting)
    edges = (
        {"relation": ["n", "r", "m"]} | ENDS | noise.split_table("r", frame, ["a", "b"], {**label})
    )
    nodes = [
        {"node_type": name, "node_id_col": "id"}
        | noise.table(name, pd.DataFrame({"id": range(100)}))
        for name in "nm"
    ]
    return noise, noise.build(nodes, [edges], **options)


def node_job(folder, frame, splitting="masks", **entry):
    folder.mkdir(exist_ok=True)
    noise = Noise(folder, 0, splitting)
    nodes = {"node_type": "n", "node_id_col": "id", "features": [{"feature_col": "x"}]}
    nodes |= noise.split_table("n", frame, ["id"], {**CLASSES}) | entry
    edges = (
        {"relation": ["n", "r", "n"]} | ENDS | noise.table("r", pd.DataFrame({"a": [0], "b": [1]}))
    )
    config = noise.config("node_classification", label_field="y", num_classes=2)
    job = {"node_feat_name": "x", "use_node_embeddings": "false", **QUICK}
    return job | {"part_config": noise.build([nodes], [edges]), "cf": config}


def people(count=200, seed=0):
    rng = np.random.default_rng(seed)
    labels = pd.array(rng.integers(2, size=count), dtype="Int64")
    ids = np.arange(count)
    return pd.DataFrame({"id": ids, "x": rng.random(count), "y": labels, "split": ids % 3})


def pairs(count=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(100, size=(count, 2)), columns=["a", "b"]).drop_duplicates()
    return frame.assign(y=rng.integers(2, size=len(frame)), split=np.arange(len(frame)) % 3)


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_purchase_that_is_repeated_later_is_trained_on_and_carries_messages(hosts, tmp_path):
    losses = []
    for shift in (0, 1):
        months = [
            pd.DataFrame({"a": range(100), "b": (np.arange(100) * 7 + shift * month) % 100})
            for month in range(3)
        ]
        frame = pd.concat(one.assign(split=month) for month, one in enumerate(months))
        noise, graph = edge_graph(tmp_path / str(shift), frame, add_reverse_edges=True)
        config = noise.config("link_prediction", exclude_training_targets=False)
        losses.append(
            Run("train", cf=config, part_config=graph, simulate_hosts=hosts, **QUICK).losses
        )
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_a_graph_from_before_splits_kept_pairs_together_still_hides_repeats(tmp_path):
    frame = pairs()
    frame = pd.concat([frame.assign(split=0), frame.assign(split=2).iloc[::2]])
    noise, graph = edge_graph(tmp_path, frame)
    job = {"cf": noise.config("link_prediction", num_negative_edges_eval=50), "part_config": graph}
    assert Run("train", **job).done["test"]["mrr"] > 0.2
    manifest = json.loads(graph.read_text())
    del manifest["keeps_repeats"]
    graph.write_text(json.dumps(manifest))
    assert Run("train", **job).done["test"]["mrr"] < 0.09
    again = attempt(
        "partition", part_config=graph, output=tmp_path / "again", num_parts=1, graph_name="g"
    )
    assert again.returncode == 0, again.stderr
    assert (
        Run("train", **job | {"part_config": tmp_path / "again/g.json"}).done["test"]["mrr"] < 0.09
    )


def test_a_random_split_keeps_the_edges_of_a_pair_together(tmp_path):
    frame = pairs()
    repeated = pd.concat([frame, frame.iloc[::3], frame.iloc[::-2]])
    stored = StoredGraph(edge_graph(tmp_path, repeated, splitting="drawn")[1])
    edges = stored.edges["n,r,m"]
    splits = [
        {edges[row] for row in np.arange(len(edges))[stored.splits["n,r,m"][name]]}
        for name in MASKS
    ]
    assert [len(split) for split in splits] == [
        int(len(frame) * share) for share in (0.6, 0.1, 0.3)
    ]
    assert len(set.union(*splits)) == sum(map(len, splits))


def test_an_edge_is_not_its_own_rival(tmp_path):
    """With one node of each type, every candidate is the edge itself."""
    noise = Noise(tmp_path, 0, "masks")
    frame = pd.DataFrame({"a": 0, "b": 0, "split": [0, 1, 2]})
    edges = (
        {"relation": ["n", "r", "m"]} | ENDS | noise.split_table("r", frame, ["a", "b"], {**LINKS})
    )
    run = Run(
        "train", cf=noise.config("link_prediction"), part_config=noise.build([], [edges]), **QUICK
    )
    assert run.done["test"]["mrr"] == 1


def test_a_relation_is_not_scored_with_a_row_that_was_never_trained(tmp_path):
    noise = Noise(tmp_path, 0, "drawn")
    edges = [
        {"relation": ["n", name, "m"]}
        | ENDS
        | noise.split_table(name, pairs(seed=seed), [], {**LINKS})
        for seed, name in enumerate("rs")
    ]
    config = noise.config("link_prediction", train_etype=["n,r,m"], report_eval_per_type=True)
    job = {"cf": config, "part_config": noise.build([], edges), **QUICK}
    assert Run("train", **job).done["test"].keys() == {"mrr", "mrr/n,r,m"}
    assert_rejected(attempt("train", eval_etype="n,s,m", **job), "'n,s,m' is not trained on")


def test_an_edge_task_does_not_train_on_what_a_link_task_holds_out(tmp_path):
    losses = []
    for flip in (0, 1):
        frame = pairs()
        frame.loc[frame.split > 0, "y"] ^= flip
        (tmp_path / str(flip)).mkdir()
        noise = Noise(tmp_path / str(flip), 0, "masks")
        edges = {"relation": ["n", "r", "m"]} | ENDS | noise.split_table("r", frame, [], {**LINKS})
        own = ["y_train", "y_val", "y_test"]
        edges["labels"].append(CLASSES | {"mask_field_names": own, "split_pct": [1, 0, 0]})
        keys = {"label_field": "y", "num_classes": 2, "mask_fields": own, "target_etype": ["n,r,m"]}
        config = yaml.safe_load(noise.config("multi_task_learning").read_text())
        config["gsf"]["multi_task_learning"] = [
            {"link_prediction": {"num_negative_edges": 2}},
            {"edge_classification": keys | {"remove_target_edge_type": False}},
        ]
        (noise.folder / "job.yaml").write_text(yaml.safe_dump(config))
        graph = noise.build([], [edges], add_reverse_edges=True)
        losses.append(Run("train", cf=noise.folder / "job.yaml", part_config=graph, **QUICK).losses)
    assert losses[0] == losses[1]


@pytest.mark.parametrize("pair", [(0, 1), (0, 2), (1, 2)])
def test_masks_that_overlap_are_refused(pair, tmp_path):
    frame = people()
    frame = frame.assign(**{mask: frame.split == i for i, mask in enumerate(MASKS)})
    frame.loc[frame.index[frame.split == pair[1]][:7], MASKS[pair[0]]] = True
    frame.to_parquet(tmp_path / "masked.parquet")
    job = node_job(tmp_path, frame, files=["masked.parquet"])
    result = attempt("train", simulate_hosts=2, **job)
    assert_rejected(result, "7 nodes", *(MASKS[i] for i in pair))
    assert Run("train", allow_leaks=True, **job).done["test"]


def test_items_without_a_label_are_neither_trained_on_nor_scored(tmp_path):
    frame = people()
    gaps = frame.id % 5 == 0
    with_gaps = node_job(tmp_path / "gaps", frame.assign(y=frame.y.mask(gaps)))
    without = node_job(tmp_path / "out", frame.assign(split=frame.split.mask(gaps, 3)))
    runs = [Run("train", dropout=0, num_trainers=2, **job) for job in (with_gaps, without)]
    assert runs[0].losses == pytest.approx(runs[1].losses, rel=1e-5)
    assert runs[0].done["test"] == runs[1].done["test"]


@pytest.mark.parametrize("test_is_labelled", [True, False])
def test_infer_predicts_the_rows_that_have_no_label(test_is_labelled, tmp_path):
    frame = people()
    frame.loc[frame.id >= 150, ["y", "split"]] = pd.NA, 3
    tested = set(frame.id[frame.split == 2])
    if not test_is_labelled:
        frame.loc[frame.split == 2, "y"] = pd.NA
    job = node_job(tmp_path, frame)
    Run("train", save_model_path=tmp_path / "model", **job)

    def predicted(name, **options):
        options |= {
            "restore_model_path": tmp_path / "model",
            "save_prediction_path": tmp_path / name,
        }
        run = Run("infer", simulate_hosts=2, **job, **options)
        assert bool(run.done.get("test")) == test_is_labelled
        return read_results(tmp_path / name / "_N", "pred").keys()

    assert predicted("usual") == tested | (set(range(150, 200)) if test_is_labelled else set())
    assert predicted("tested", infer_all_target_nodes="false") == tested


def test_an_edges_prediction_names_its_row(tmp_path):
    frame = pairs().assign(split=0)
    frame = pd.concat([frame, frame], ignore_index=True)
    frame.loc[::7, "a"] = 1000
    noise, graph = edge_graph(tmp_path, frame, CLASSES, skip_nonexist_edges=True)
    keys = {"label_field": "y", "num_classes": 2, "remove_target_edge_type": False}
    config = noise.config("edge_classification", **keys)
    Run(
        "train",
        cf=config,
        part_config=graph,
        num_trainers=2,
        save_prediction_path=tmp_path / "p",
        **QUICK,
    )
    results = pd.concat(map(pd.read_parquet, tmp_path.glob("p/*/*.parquet"))).sort_values("row")
    kept = frame[frame.a != 1000]
    assert results.row.tolist() == kept.index.tolist()
    assert (
        results[["src_nid", "dst_nid"]].to_numpy().tolist() == kept[["a", "b"]].to_numpy().tolist()
    )


def test_a_split_that_is_drawn_again_is_not_scored(tmp_path):
    old = node_job(tmp_path / "old", people(300)[:200], "drawn")
    Run("train", save_model_path=tmp_path / "model", **old)
    restore = {"restore_model_path": tmp_path / "model"}
    grown = node_job(tmp_path / "grown", people(300), "drawn") | restore
    assert_rejected(attempt("infer", simulate_hosts=2, **grown), "test_mask", "trained on")
    assert_rejected(attempt("train", **grown), "test_mask", "trained on")
    assert not Run("infer", save_prediction_path=tmp_path / "p", **grown).done.get("test")

    new_rows = people(300).assign(split=lambda frame: np.where(frame.id < 200, 0, frame.id % 2 + 1))
    later = node_job(tmp_path / "later", new_rows) | restore
    other = node_job(tmp_path / "other", people(300, seed=1), "drawn") | restore
    for job in (old | restore, later, other):
        assert Run("infer", **job).done["test"]

    # A model that has been trained further still knows what its first weights were trained on.
    fresh = new_rows.assign(split=lambda frame: np.where(frame.id < 200, 3, frame.id % 3))
    Run(
        "train",
        save_model_path=tmp_path / "further",
        **node_job(tmp_path / "fresh", fresh) | restore,
    )
    first_rows = node_job(tmp_path / "first", people(300)[:200])
    assert_rejected(
        attempt("infer", restore_model_path=tmp_path / "further", **first_rows), "trained on"
    )


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_labels_that_have_drifted_do_not_hide_a_new_split(task, tmp_path):
    def job(name, frame):
        label = {"task_type": task, "label_col": "y"}
        made = node_job(tmp_path / name, frame, "drawn", labels=[label])
        keys = {"num_classes": 2} if task == "classification" else {}
        return made | {"cf": Noise(tmp_path, 0, "").config(f"node_{task}", label_field="y", **keys)}

    old = people(1500)
    new = old.assign(y=old.y.where(old.id % 6 > 0, 1 - old.y))
    if task == "regression":
        old = old.assign(y=np.random.default_rng(1).normal(size=len(old)))
        new = old.assign(y=old.y.round(3))
    Run("train", save_model_path=tmp_path / "model", **job("old", old[:1400]))
    result = attempt("infer", restore_model_path=tmp_path / "model", **job("new", new))
    assert_rejected(result, "trained on", "allow_leaks")


def test_another_graph_with_a_rare_class_is_not_taken_for_the_same(tmp_path):
    def job(seed):
        rare = np.random.default_rng(seed).random(1500) < 0.02
        return node_job(
            tmp_path / str(seed),
            people(1500).sample(frac=1, random_state=seed).assign(y=rare * 1),
            "drawn",
        )

    Run("train", save_model_path=tmp_path / "model", **job(1))
    assert Run("infer", restore_model_path=tmp_path / "model", **job(2)).done["test"]


def test_a_feature_that_becomes_the_label_is_not_read_under_another_name(tmp_path):
    scaled = {"feature_col": "x", "feature_name": "scaled", "transform": {"name": "max_min_norm"}}
    job = node_job(tmp_path, people(), features=[{"feature_col": "x"}, scaled])
    job["cf"] = Noise(tmp_path, 0, "").config("node_regression", label_field="x")
    assert_rejected(attempt("train", **job | {"node_feat_name": "scaled"}), "made from the label")


def test_a_reverse_with_further_edges_of_its_own_is_hidden_too(tmp_path):
    """Training goes as if the reverse had no copies of the held-out edges."""
    every = pairs(1000)
    frame, further = every[:500], every[500:]
    losses = []
    for name, copies in {"all": frame, "trained": frame[frame.split == 0]}.items():
        (tmp_path / name).mkdir()
        noise = Noise(tmp_path / name, 0, "masks")
        back = pd.concat([copies, further]).rename(columns={"a": "b", "b": "a"})
        edges = [
            {"relation": ["n", "r", "m"]} | ENDS | noise.split_table("r", frame, [], {**LINKS}),
            {"relation": ["m", "back", "n"]} | ENDS | noise.table("back", back),
        ]
        keys = {"train_etype": ["n,r,m"], "exclude_training_targets": False}
        job = {"cf": noise.config("link_prediction", **keys), "part_config": noise.build([], edges)}
        losses.append(Run("train", **job, **QUICK).losses)
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_a_task_on_the_reverse_does_not_train_on_held_out_labels(tmp_path):
    losses = []
    for flip in (0, 1):
        frame = pairs()
        frame.loc[frame.split > 0, "y"] ^= flip
        back = frame.rename(columns={"a": "b", "b": "a"}).assign(split=0)
        (tmp_path / str(flip)).mkdir()
        noise = Noise(tmp_path / str(flip), 0, "masks")
        tables = {"n,r,m": frame, "m,back,n": back}
        edges = [
            {"relation": name.split(",")} | ENDS | noise.split_table(name[0], rows, [], {**CLASSES})
            for name, rows in tables.items()
        ]
        keys = {"label_field": "y", "num_classes": 2, "remove_target_edge_type": False}
        config = yaml.safe_load(noise.config("multi_task_learning").read_text())
        config["gsf"]["multi_task_learning"] = [
            {"edge_classification": keys | {"target_etype": [name]}} for name in tables
        ]
        (noise.folder / "job.yaml").write_text(yaml.safe_dump(config))
        graph = noise.build([], edges)
        losses.append(Run("train", cf=noise.folder / "job.yaml", part_config=graph, **QUICK).losses)
    assert losses[0] == losses[1]


def test_links_that_are_split_again_are_not_scored(tmp_path):
    noise, graph = edge_graph(tmp_path, pairs(), splitting="drawn")
    job = {"cf": noise.config("link_prediction"), **QUICK}
    Run("train", part_config=graph, save_model_path=tmp_path / "model", **job)
    job["restore_model_path"] = tmp_path / "model"
    assert Run("infer", part_config=graph, **job).done["test"]
    shutil.rmtree(graph.parent)
    again = construct(tmp_path / "graph.json", tmp_path / "again", seed=1)
    assert_rejected(attempt("infer", part_config=again, **job), "test_mask", "trained on")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_unknown_values_of_a_longer_label_are_left_out(task, tmp_path):
    """The second value is 1 wherever it is known, so a gap that was read as 0 would show."""
    frame = people()
    frame["y"] = [[x > 0.5, 1 if i % 10 < 3 else np.nan] for i, x in enumerate(frame.x)]
    frame["y"] = frame.y.map(lambda row: [float(value) for value in row])
    label = {"task_type": task, "label_col": "y", "split_pct": [0, 0, 0]}
    job = node_job(tmp_path, frame, labels=[label]) | {"num_epochs": 60}
    keys = {"multilabel": True, "num_classes": 2, "eval_metric": ["accuracy"]}
    keys = keys if task == "classification" else {"eval_metric": ["mae"]}
    job["cf"] = Noise(tmp_path, 0, "masks").config(f"node_{task}", label_field="y", **keys)
    run = Run("train", save_prediction_path=tmp_path / "p", **job)
    results = read_results(tmp_path / "p/_N", "pred")
    predicted, truth = np.array([*results.values()]), np.array(frame.y[[*results]].tolist())
    assert (predicted[:, 1] > 0.5).all()
    right = ((predicted > 0.5) == truth) | np.isnan(truth)
    expected = {"accuracy": right.all(1).mean(), "mae": np.nanmean(abs(predicted - truth))}
    (name,) = keys["eval_metric"]
    assert run.done["test"][name] == pytest.approx(expected[name], rel=1e-4)

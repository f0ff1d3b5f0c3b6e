"""No result comes from weights that were never trained, or from inputs that mean something else."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from noise import Noise
from payments import ROWS, classifier, payments
from program import ROOT, Run, assert_rejected, assert_same_results, attempt, read_results
from stored import read_checkpoint

ENDS = {"source_id_col": "a", "dest_id_col": "b"}
CLASSES = {"task_type": "classification", "label_col": "y"}
QUICK = {"num_epochs": 2, "hidden_size": 8, "use_node_embeddings": "false"}
NODES = 60


def pairs(seed, count=300):
    return pd.DataFrame(
        np.random.default_rng(seed).integers(NODES, size=(count, 2)), columns=[*"ab"]
    )


def build(folder, edges, columns=("p", "q"), label=CLASSES, links=False, **options):
    """Every type has the feature `x`, and `n` has the labels. Returns the graph and its maker."""
    folder.mkdir(exist_ok=True)
    noise, rng = Noise(folder, 0, "drawn"), np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(NODES), "p": rng.random(NODES), "q": rng.random(NODES)})
    frame = frame.assign(y=frame.id % 2, pair=frame[["p", "q"]].to_numpy().tolist())
    nodes = [
        {"node_type": name, "node_id_col": "id"}
        | {"features": [{"feature_col": [*columns], "feature_name": "x"}]}
        | noise.table(name, frame)
        | ({"labels": [label]} if label and name == "n" else {})
        for name in sorted({end for name in edges for end in name.split(",")[::2]})
    ]
    labels = {"labels": [{"task_type": "link_prediction"}]} if links else {}
    tables = [
        {"relation": name.split(",")} | ENDS | noise.table(name.split(",")[1], rows) | labels
        for name, rows in edges.items()
    ]
    return noise.build(nodes, tables, **options), noise


def classify(folder, edges, **options):
    graph, noise = build(folder, edges, **options)
    config = noise.config("node_classification", target_ntype="n", label_field="y", num_classes=2)
    return {"part_config": graph, "cf": config, "node_feat_name": "x", **QUICK}


def embedded_widths(folder):
    return json.loads((folder / "emb_info.json").read_text())["emb_dim"]


@pytest.mark.parametrize("hosts", [1, 2])
def test_each_type_is_embedded_by_the_layers_that_were_trained_for_it(hosts, tmp_path):
    names = ["far,to,near", "near,at,n", "n,from,beyond"]
    job = classify(tmp_path, {name: pairs(seed) for seed, name in enumerate(names)})
    job |= {"num_layers": 2, "fanout": "-1,-1", "out_emb_size": 5, "no_validation": True}
    Run("train", save_embed_path=tmp_path / "e", simulate_hosts=hosts, **job)
    assert embedded_widths(tmp_path / "e") == {"far": 8, "n": 5, "near": 8}
    assert not (tmp_path / "e/beyond").exists()

    weights = read_checkpoint(tmp_path / "e/model/epoch-1")[0]
    (far_weight,) = (one for name, one in weights.items() if "far" in name and one.shape == (2, 8))
    far = pd.read_parquet(tmp_path / "far.parquet")[["p", "q"]].to_numpy() @ far_weight
    assert_same_results(read_results(tmp_path / "e/far", "emb"), dict(enumerate(far)))
    # The first layer ends in a ReLU, which the last lacks.
    near, own = (
        np.array([*read_results(tmp_path / "e" / one, "emb").values()]) for one in ("near", "n")
    )
    assert own.min() < near.min() == 0 < near.max()


def test_training_decides_which_types_are_embedded_and_evaluation_does_not(tmp_path):
    edges = {"idle,empty,n": pairs(0)[:0], "near,at,n": pairs(1), "n,r,n": pairs(2)}
    job = classify(tmp_path, edges) | {"num_layers": 2, "fanout": "3,3", "out_emb_size": 5}
    without_near = ",".join(["empty:3@at:0@r:3"] * 2)
    Run("train", eval_fanout=without_near, save_embed_path=tmp_path / "e", **job)
    assert embedded_widths(tmp_path / "e") == {"n": 5, "near": 8}


@pytest.mark.parametrize("hosts", [1, 2])
def test_embedding_for_another_task_uses_only_the_layers_that_were_trained(hosts, tmp_path):
    job = classify(tmp_path, {"n,from,beyond": pairs(0), "near,at,n": pairs(1)}, links=True)
    job |= {"num_layers": 2, "fanout": "-1,-1", "out_emb_size": 5}
    Run("train", save_embed_path=tmp_path / "trained", **job)
    job |= {"restore_model_path": tmp_path / "trained/model", "simulate_hosts": hosts}
    job["restore_model_layers"] = "embed,gnn"

    def embed(name, task):
        job["cf"].write_text(f"gsf:\n  {task}\n")
        return attempt("embed", save_embed_path=tmp_path / name, **job)

    for name, task, widths in [
        ("target", "node_classification: {target_ntype: near, num_classes: 2}", {"near": 8}),
        ("links", "link_prediction: {lp_decoder_type: dot_product}", {"n": 5, "near": 8}),
    ]:
        result = embed(name, task)
        assert result.returncode == 0, result.stderr
        assert embedded_widths(tmp_path / name) == widths
        assert_same_results(
            *(read_results(tmp_path / one / "near", "emb") for one in (name, "trained"))
        )
    unreached = embed("none", "node_classification: {target_ntype: beyond, num_classes: 2}")
    assert_rejected(unreached, "'beyond'", "never reached")


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_checkpoint_of_format_1_takes_its_depths_from_its_saved_config(hosts, tmp_path):
    runs = ROOT / "tests" / "samples" / "runs"
    job = {"cf": runs.parent / "job.yaml", "part_config": runs / "graph" / "g.json"}
    job |= {"restore_model_path": runs / "format-1", "input_activate": "relu"}
    Run("embed", target_ntype="place", save_embed_path=tmp_path, simulate_hosts=hosts, **job)
    # The first layer ends in a ReLU, which the last lacks.
    places = np.array([*read_results(tmp_path / "place", "emb").values()])
    assert places.min() == 0 < places.max()


@pytest.mark.parametrize("decoder", ["distmult", "dot_product"])
def test_a_type_that_no_trained_link_ends_in_is_not_scored(decoder, tmp_path):
    edges = {"n,r,m": pairs(0), "side,s,m": pairs(1)}
    graph, noise = build(tmp_path, edges, label=None, links=True)
    job = {"cf": noise.config("link_prediction", report_eval_per_type=True), "part_config": graph}
    job |= {
        "num_layers": 2,
        "fanout": "3,3",
        "out_emb_size": 5,
        "lp_decoder_type": decoder,
        **QUICK,
    }
    run = Run("train", train_etype="n,r,m", save_embed_path=tmp_path / "e", **job)
    assert run.done["test"].keys() == {"mrr", "mrr/n,r,m"}
    assert embedded_widths(tmp_path / "e") == {"m": 5, "n": 5, "side": 8}
    job["eval_etype"] = "side,s,m"
    assert_rejected(attempt("train", train_etype="n,r,m", **job), "'side,s,m'", "untrained")
    job["restore_model_path"] = tmp_path / "e/model"
    assert_rejected(attempt("infer", **job), "'side,s,m'", "untrained")
    assert_rejected(attempt("infer", train_etype="side,s,m", **job), "'side' in the last layer")


def test_a_type_that_only_feeds_constructed_inputs_gets_its_input_state(tmp_path):
    job = classify(tmp_path, {"far,to,near": pairs(0), "near,at,n": pairs(1)})
    job |= {"node_feat_name": ["n:x", "far:x"], "construct_feat_ntype": "near"}
    Run("train", num_layers=1, fanout=3, save_embed_path=tmp_path / "e", **job)
    assert embedded_widths(tmp_path / "e").keys() == {"far", "n", "near"}
    assert np.shape([*read_results(tmp_path / "e/far", "emb").values()]) == (NODES, 8)


@pytest.mark.parametrize(("self_loop", "types"), [(True, {"a", "b", "n"}), (False, {"a", "n"})])
def test_the_first_layer_reaches_the_targets_only_through_a_self_loop(self_loop, types, tmp_path):
    job = classify(tmp_path, {"a,an,n": pairs(0), "b,bn,n": pairs(1)})
    job |= {"num_layers": 2, "fanout": "an:3@bn:3,an:3@bn:0", "use_self_loop": self_loop}
    Run("train", save_embed_path=tmp_path / "e", **job)
    assert embedded_widths(tmp_path / "e").keys() == types


def test_no_epochs_give_results_only_of_what_an_earlier_run_trained(tmp_path):
    job = classify(tmp_path, {"n,from,beyond": pairs(0), "near,at,n": pairs(1)})
    job |= {"num_layers": 2, "fanout": "-1,-1", "out_emb_size": 5}
    Run("train", save_embed_path=tmp_path / "trained", **job)
    job |= {"num_epochs": 0, "save_embed_path": tmp_path / "e"}
    assert_rejected(attempt("train", **job), "num_epochs is 0", "untrained")
    job["restore_model_path"] = tmp_path / "trained/model"
    assert_rejected(attempt("train", restore_model_layers="embed", **job), "leaves out gnn")
    Run("train", **job)
    assert_same_results(*(read_results(tmp_path / one / "near", "emb") for one in ("e", "trained")))


def test_a_relation_that_was_empty_in_training_carries_no_messages_later(tmp_path):
    edges = {"n,r,n": pairs(0), "n,s,n": pairs(1)}
    model = tmp_path / "model"
    Run(
        "train",
        save_model_path=model,
        **classify(tmp_path / "old", edges | {"n,s,n": pairs(1)[:0]}),
    )
    job = classify(tmp_path / "new", edges) | {"restore_model_path": model}
    assert_rejected(attempt("infer", **job), "'n,s,n'", "untrained")
    assert Run("infer", eval_fanout="r:-1@s:0", **job).done["test"]


def test_a_layer_that_skipped_a_relation_skips_it_under_another_config(tmp_path):
    job = classify(tmp_path, {"n,r,n": pairs(0), "n,s,n": pairs(1)})
    paths = {"save_model_path": tmp_path / "model", "save_prediction_path": tmp_path / "trained"}
    Run("train", num_layers=2, fanout="r:3@s:0,3", **paths, **job)
    job["cf"].write_text("gsf:\n  node_classification: {label_field: y}\n")
    job |= {"restore_model_path": tmp_path / "model"}
    Run("infer", save_prediction_path=tmp_path / "inferred", **job)
    assert_same_results(
        *(read_results(tmp_path / one / "n", "pred") for one in ("inferred", "trained"))
    )
    assert_rejected(attempt("infer", overwrite=True, **job), "only train has a run")
    assert_rejected(attempt("infer", fanout="1,1", **job), "--fanout", "--eval-fanout")
    assert_rejected(
        attempt(
            "embed", save_embed_path=tmp_path / "e", save_prediction_path=tmp_path / "p", **job
        ),
        "only infer predicts",
    )


def test_a_decoders_untrained_row_is_neither_scored_nor_written(tmp_path):
    graph, noise = build(tmp_path, {"n,r,m": pairs(0), "n,s,m": pairs(1)}, label=None, links=True)
    config = noise.config("link_prediction", report_eval_per_type=True)
    job = {"cf": config, "part_config": graph, **QUICK}
    Run("train", train_etype="n,r,m", save_model_path=tmp_path / "model", **job)
    job["restore_model_path"] = tmp_path / "model"
    for run in (
        Run("infer", save_embed_path=tmp_path / "e", **job),
        Run("train", train_etype="n,r,m", **job),
    ):
        assert run.done["test"].keys() == {"mrr", "mrr/n,r,m"}
    assert pd.read_parquet(tmp_path / "e/rel_emb.parquet").relation.tolist() == ["n,r,m"]
    assert torch.load(tmp_path / "e/rel_emb.pt").any(1).tolist() == [True, False]
    assert_rejected(attempt("infer", train_etype="n,s,m", **job), "was not trained on 'n,s,m'")
    assert_rejected(
        attempt("train", train_etype="n,r,m", eval_etype="n,s,m", **job), "was not trained on"
    )


def test_a_resumed_fine_tuning_knows_which_rows_were_trained(tmp_path):
    relations = {"n,r,m": pairs(0), "n,s,m": pairs(1), "n,t,m": pairs(2)}
    graph, noise = build(tmp_path, relations, label=None, links=True)
    job = {"cf": noise.config("link_prediction"), "part_config": graph, **QUICK}
    Run("train", train_etype="n,r,m", save_model_path=tmp_path / "first", **job)
    job |= {"train_etype": "n,s,m", "restore_model_path": tmp_path / "first"}
    job |= {"save_model_path": tmp_path / "tuned"}
    Run("train", **job)
    Run("train", resume=True, save_embed_path=tmp_path / "e", **job)
    assert pd.read_parquet(tmp_path / "e/rel_emb.parquet").relation.tolist() == ["n,r,m", "n,s,m"]


def test_no_epochs_train_no_row_of_the_decoder(tmp_path):
    graph, noise = build(tmp_path, {"n,r,m": pairs(0), "n,s,m": pairs(1)}, label=None, links=True)
    job = {"cf": noise.config("link_prediction"), "part_config": graph, **QUICK}
    Run("train", train_etype="n,r,m", save_model_path=tmp_path / "model", **job)
    job |= {"restore_model_path": tmp_path / "model", "num_epochs": 0}
    Run("train", eval_etype="n,r,m", save_embed_path=tmp_path / "e", **job)
    assert pd.read_parquet(tmp_path / "e/rel_emb.parquet").relation.tolist() == ["n,r,m"]
    assert torch.load(tmp_path / "e/rel_emb.pt").any(1).tolist() == [True, False]
    assert_rejected(attempt("train", **job), "was not trained on 'n,s,m'")

    job |= {"restore_model_layers": "embed,gnn", "no_validation": True}
    Run("train", save_embed_path=tmp_path / "encoder", **job)
    assert (tmp_path / "encoder/n").is_dir()
    assert not list(tmp_path.glob("encoder/rel_emb.*"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"columns": ("q", "p")}, "feature_col"),
        ({"add_reverse_edges": "false"}, "built with --add"),
    ],
)
def test_a_graph_that_is_built_otherwise_is_refused(change, named, tmp_path):
    def job(name, **options):
        return classify(
            tmp_path / name, {"n,r,n": pairs(0)}, **{"add_reverse_edges": True} | options
        )

    Run("train", save_model_path=tmp_path / "model", **job("old"))
    restore = {"restore_model_path": tmp_path / "model"}
    assert_rejected(attempt("infer", **restore, **job("new", **change)), named)
    assert Run("infer", **restore, **job("renamed", columns=("p", "id"))).done["test"]


def test_a_regression_of_several_numbers_predicts_for_a_graph_without_labels(tmp_path):
    edges, label = {"n,r,n": pairs(0)}, {"task_type": "regression", "label_col": "pair"}
    graph, noise = build(tmp_path / "old", edges, label=label)
    job = {
        "cf": noise.config("node_regression", label_field="pair"),
        "node_feat_name": "x",
        **QUICK,
    }
    assert_rejected(attempt("train", part_config=graph, label_width=3, **job), "label_width is 3")
    Run("train", part_config=graph, save_model_path=tmp_path / "model", **job)
    Run(
        "infer",
        part_config=build(tmp_path / "new", edges, label=None)[0],
        restore_model_path=tmp_path / "model",
        save_prediction_path=tmp_path / "p",
    )
    assert np.shape([*read_results(tmp_path / "p/_N", "pred").values()]) == (NODES, 2)


def named_classes(folder, classes, **keys):
    label = CLASSES | {"classes": classes}
    y = np.where(np.arange(ROWS) % 5 == 0, "fraud", "legit")
    return classifier(folder, payments(folder, [label], y=y), **keys)


def test_a_restored_decoder_keeps_its_classes_in_their_places(tmp_path):
    model = tmp_path / "model"
    Run("train", save_model_path=model, **named_classes(tmp_path / "old", ["fraud", "legit"]))
    job = named_classes(tmp_path / "new", ["legit", "fraud"]) | {"restore_model_path": model}
    assert_rejected(attempt("train", **job), "'legit' has the number 1")
    assert Run("train", restore_model_layers="dense_embed", **job).done["test"]


def test_focal_loss_gives_a_probability_for_each_named_class(tmp_path):
    job = named_classes(tmp_path, ["fraud", "legit"], class_loss_func="focal", alpha=0.5)
    Run("train", save_prediction_path=tmp_path / "p", **job)
    for fraud, legit in read_results(tmp_path / "p/_N", "pred").values():
        assert fraud == pytest.approx(1 - legit, abs=1e-6)
        assert fraud < legit

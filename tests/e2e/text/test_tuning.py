"""Language models in training."""

import json
import shutil

import numpy as np
import pytest
import torch
from language_models import FAMILIES, column_of, expected_vectors, load, save_tiny_model, vectors_of
from library import BERT, PAPERS, SAMPLES, TUNED, Library
from program import (
    SIMULATED,
    Run,
    assert_rejected,
    assert_same_files,
    attempt,
    construct,
    read_results,
    squall,
)
from sentence_transformers import SentenceTransformer
from stored import read_arrays, read_checkpoint

NO_DROPOUT = dict.fromkeys(
    ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout"), 0
)
ONLY_TEXT = {"model_encoder_type": "lm", "node_feat_name": "paper:title"}


def language_model_of(checkpoint):
    parameters, _ = read_checkpoint(checkpoint)
    return {name.split("/")[2]: value for name, value in parameters.items() if name[:3] == "lm/"}


def has_weights_of(checkpoint, model):
    ours = language_model_of(checkpoint)
    return all((ours[name] == value.numpy()).all() for name, value in model.state_dict().items())


def assert_gradients_agree(folder, texts, tables, entry, **options):
    """After one step, Adam's first moment is a tenth of the gradient."""
    labels = {"label_col": "id", "task_type": "regression", "split_pct": [1, 0, 0]}
    column_of(tables, texts, model=folder, max_seq_length=128)
    tables.people["labels"] = [labels]
    tables.build()
    job = {"part_config": tables.folder / "out" / "g.json", "model_encoder_type": "lm"}
    job |= {"task": "node_regression", "target_ntype": "person", "label_field": "id", "lr": 1e-30}
    job |= {"batch_size": len(texts), "max_steps": 1, "lm_train_nodes": -1}
    job["node_lm_models"] = [f"model_name={folder}", *(f"{k}={v}" for k, v in entry.items())]
    run = Run("train", save_model_path=tables.folder / "run", **job, **options)
    decoder = read_checkpoint(tables.folder / "run" / "epoch-0")[0]["decoder/weight"]
    model, tokenizer = load(folder)
    vectors = vectors_of(model, tokenizer, texts, entry["pooling"], 128)
    vectors = torch.nn.functional.normalize(vectors) if entry.get("normalize") else vectors
    loss = ((vectors @ torch.tensor(decoder))[:, 0] - torch.arange(len(texts))).square().mean()
    loss.backward()
    assert run.losses == pytest.approx([loss.item()], rel=1e-4)
    moments = read_arrays(tables.folder / "run" / "epoch-0" / "dense.squall")
    expected = {name: one.grad for name, one in model.named_parameters() if one.grad is not None}
    actual = {name.split("/")[3]: moments[name] for name in moments if name[:9] == "first/lm/"}
    assert actual.keys() == expected.keys()
    # The keys' biases have no gradient but for rounding.
    least = 1e-2 * np.median([one.norm() for one in expected.values()])
    errors = {
        name: np.linalg.norm(10 * actual[name].ravel() - one.numpy().ravel())
        / max(one.norm(), least)
        for name, one in expected.items()
    }
    assert max(errors.values()) < 1e-4, max(errors.items(), key=lambda item: item[1])


@pytest.mark.parametrize(
    ("family", "entry", "options"),
    [
        ("bert", {"pooling": "pooler"}, {}),
        ("bert", {"pooling": "pooler", "normalize": True}, {"kernels": "reference"}),
        ("distilbert", {"pooling": "cls"}, {}),
        ("roberta", {"pooling": "mean"}, {}),
        ("xlm-roberta", {"pooling": "cls", "normalize": True}, {"num_trainers": 2}),
        ("mpnet", {"pooling": "mean", "normalize": True}, {}),
        ("mpnet", {"pooling": "cls"}, {"program": SIMULATED}),
    ],
)
def test_gradients_are_those_of_transformers(family, entry, options, tables, tmp_path):
    folder = save_tiny_model(family, tmp_path / "model", **NO_DROPOUT)
    rng = np.random.default_rng(0)
    words = ["star", "cells", "of", "proof", "[PAD]", "zebra"]
    texts = [" ".join(rng.choice(words, count)) for count in (0, 1, 5, 5, 17, *[100] * 9)]
    assert_gradients_agree(folder, texts, tables, entry, **options)


def test_gradients_of_a_published_model(tables, tmp_path):
    for part in load(FAMILIES["bert"], **{name: 0 for name in NO_DROPOUT if "prob" in name}):
        part.save_pretrained(tmp_path / "model")
    texts = ["Attention is all you need", "", "Semi-supervised classification with graphs"]
    assert_gradients_agree(tmp_path / "model", texts, tables, {"pooling": "mean"})


JOBS = {
    "nodes": {"dropout": 0.1, "max_grad_norm": 0.5, "gnn_norm": "layer"},
    "values": {"model_encoder_type": "hgt", "use_node_embeddings": True, "lm_train_nodes": 7},
    "edges": {"node_feat_name": ["paper:feat", "paper:year", "paper:title,abstract,tags"]},
    "links": ONLY_TEXT,
    "several": {"model_encoder_type": "rgat", "freeze_lm_encoder_epochs": 1},
}


@pytest.mark.parametrize("task", JOBS)
def test_the_layout_and_the_device_do_not_change_the_answer(task, library, tmp_path):
    job = library.job(task, **TUNED) | JOBS[task]
    expected = Run("train", **job, save_embed_path=tmp_path / "one" / "emb")
    assert not has_weights_of(tmp_path / "one" / "emb" / "model" / "epoch-1", load(BERT)[0])
    job["part_config"] = library.divided
    layouts = {
        "hosts": {"simulate_hosts": 3},
        "disk": {"num_trainers": 2, "keep_on_disk": "features,graph,rows,layers"},
        "device": {"program": SIMULATED, "num_trainers": 1 + (task == "nodes")},
    }
    for name, layout in layouts.items():
        actual = Run("train", **job, **layout, save_embed_path=tmp_path / name / "emb")
        assert actual.losses == pytest.approx(expected.losses, rel=1e-4), name
        assert_same_files(tmp_path / name, tmp_path / "one")
    assert "language model agrees" in actual.result.stderr


def test_threads_and_checkpointing_change_no_bit(tmp_path):
    library = Library(tmp_path, save_tiny_model("mpnet", tmp_path / "model", pad_token_id=1))
    job = library.job(node_lm_models=[f"model_name={tmp_path}/model"], lm_train_nodes=-1)
    expected = Run("train", **job).losses
    assert Run("train", **job, num_omp_threads=3).losses == expected
    assert Run("train", **job, kernels="reference").losses == pytest.approx(expected, rel=1e-4)
    job["node_lm_models"].append("gradient_checkpoint=true")
    assert Run("train", **job).losses == expected


def test_a_frozen_model_is_its_vectors_as_features(library, tmp_path):
    spec = json.loads(library.description.read_text())
    spec["nodes"][0]["features"][2]["transform"]["name"] = "bert_hf"
    (library.folder / "embedded.json").write_text(json.dumps(spec))
    embedded = construct(library.folder / "embedded.json", tmp_path, add_reverse_edges=True)
    job = library.job(node_feat_name="paper:feat,title")
    frozen = Run("train", **job, save_model_path=tmp_path / "model")
    expected = Run("train", **job | {"part_config": embedded})
    assert frozen.losses == pytest.approx(expected.losses, rel=1e-5)
    assert has_weights_of(tmp_path / "model" / "epoch-1", load(BERT)[0])


def test_tuning_learns_what_a_frozen_model_does_not(library):
    job = library.job(**ONLY_TEXT, num_epochs=20)
    tuned = Run("train", **job, lm_train_nodes=-1, lm_tune_lr=0.005).done["test"]["accuracy"]
    assert tuned > Run("train", **job).done["test"]["accuracy"] + 0.1


def test_tuning_starts_after_the_frozen_epochs_and_resumes_exactly(library, tmp_path):
    job = library.job(**TUNED, freeze_lm_encoder_epochs=1, num_epochs=3)
    whole = Run("train", **job, save_model_path=tmp_path / "whole", save_model_frequency=1)
    assert has_weights_of(tmp_path / "whole" / "epoch-0", load(BERT)[0])
    # Adam's first step moves every weight by the rate, however many steps the others have taken.
    before, after = (
        language_model_of(tmp_path / "whole" / n) for n in ("epoch-0", "epoch-1-iter-0")
    )
    moved = np.abs(after["pooler.dense.weight"] - before["pooler.dense.weight"])
    assert np.median(moved) == pytest.approx(TUNED["lm_tune_lr"], rel=1e-2)
    Run("train", **job, save_model_path=tmp_path / "parts", max_steps=5)
    rest = Run("train", **job, save_model_path=tmp_path / "parts", resume=True)
    assert rest.losses == whole.losses[5:]


def test_lm_train_nodes_says_how_many_texts_tune(library, tmp_path):
    def moved_words(count):
        job = library.job(**ONLY_TEXT, max_steps=1, lm_train_nodes=count)
        Run("train", **job, save_model_path=tmp_path / str(count), num_trainers=2)
        moments = read_arrays(tmp_path / str(count) / "epoch-0-iter-0" / "dense.squall")
        words = moments["first/lm/paper:title/embeddings.word_embeddings.weight"].reshape(33, -1)
        return set(words.any(1).nonzero()[0])

    tokenizer = load(BERT)[1]
    texts = [set(ids) for ids in tokenizer(library.tables["paper"]["title"])["input_ids"]]
    assert moved_words(1) in texts
    assert moved_words(1000) == moved_words(-1) not in texts


def test_cached_vectors_serve_only_their_own_model(library, tmp_path):
    graph = shutil.copytree(library.graph.parent, tmp_path / "graph") / "g.json"
    job = library.job(part_config=graph, node_feat_name="paper:title")
    expected = Run("train", **job).losses
    for said in ("are kept", "were found"):
        run = Run("train", **job, cache_lm_embed=True)
        assert (said in run.result.stderr, run.losses) == (True, expected)
    job["node_lm_models"] = [f"model_name={BERT}", "node_types=paper", "pooling=cls"]
    assert Run("train", **job, cache_lm_embed=True).losses == Run("train", **job).losses != expected


def test_a_tuned_model_is_exported_and_starts_a_gnn(library, tables, tmp_path):
    first = library.job(**ONLY_TEXT, lm_train_nodes=-1, save_model_path=tmp_path / "model")
    entry = [f"model_name={BERT}", "node_types=paper", "pooling=mean", "normalize=true"]
    Run("train", **first, node_lm_models=entry)
    restore = {"restore_model_path": tmp_path / "model"}
    squall("embed", **restore, part_config=library.divided, save_embed_path=tmp_path / "emb")
    embeddings = read_results(tmp_path / "emb" / "paper", "emb")
    ours, titles = (
        np.array([embeddings[i] for i in range(PAPERS)]),
        library.tables["paper"]["title"],
    )
    squall("export-lm", **restore, output_dir=tmp_path / "tuned")
    theirs = expected_vectors(tmp_path / "tuned", titles, "mean")
    assert ours == pytest.approx(theirs / np.linalg.norm(theirs, axis=1, keepdims=True), abs=1e-5)
    assert (
        column_of(tables, titles, "bert_hf", model=tmp_path / "tuned") == ours.astype("f")
    ).all()
    assert_rejected(attempt("export-lm", **restore, output_dir=tmp_path / "tuned"), "exists")

    second = library.job(node_feat_name="paper:feat,title")
    expected = Run("train", **second, node_lm_models=[f"model_name={tmp_path}/tuned", entry[1]])
    for layers in ("lm", "dense_embed", "node_embed"):
        restored = Run("train", **second, **restore, restore_model_layers=layers)
        assert restored.losses == expected.losses


def test_a_checkpoint_keeps_its_readout_and_its_length_of_texts(library, tables, tmp_path):
    entry = [f"model_name={BERT}", "node_types=paper", "normalize=true"]
    Run("train", **library.job(**ONLY_TEXT), node_lm_models=entry, save_model_path=tmp_path / "m")
    squall("export-lm", restore_model_path=tmp_path / "m", output_dir=tmp_path / "lm")
    (vector,) = column_of(tables, ["star"], "bert_hf", model=tmp_path / "lm")
    theirs = SentenceTransformer(str(tmp_path / "lm")).encode("star")
    (pooled,) = expected_vectors(tmp_path / "lm", ["star"], "pooler")
    assert vector == pytest.approx(theirs, abs=1e-5)
    assert vector == pytest.approx(pooled / np.linalg.norm(pooled), abs=1e-5)
    spec = json.loads(library.description.read_text())
    spec["nodes"][0]["features"][2]["transform"]["max_seq_length"] = 3
    (library.folder / "short.json").write_text(json.dumps(spec))
    short = construct(library.folder / "short.json", tmp_path / "short", add_reverse_edges=True)
    refused = attempt("infer", restore_model_path=tmp_path / "m", part_config=short)
    assert_rejected(refused, "paper:title", "transformed otherwise")


@pytest.mark.parametrize("case", ["rgcn", "groups", "lm", "glem"])
def test_graphstorms_checkpoints_give_its_predictions(case, tmp_path):
    squall("import", part_config=SAMPLES / "dgl" / "g.json", output_dir=tmp_path)
    squall("partition", part_config=tmp_path / "g.json", output=tmp_path, num_parts=2)
    folder = SAMPLES / "cases" / case
    job = {"cf": folder / "config.yaml", "part_config": tmp_path / "g.json", "cwd": SAMPLES}
    job |= {"restore_model_path": folder, "simulate_hosts": 2}
    for name, expected in np.load(folder / "outputs.npz").items():
        side = {"training_method": ["glem", "inference_using_gnn=false"]} if name == "text" else {}
        results = {"save_prediction_path": tmp_path / name, "infer_all_target_nodes": True}
        squall("infer", **job, **results, **side)
        actual = read_results(tmp_path / name / "paper", "pred")
        assert np.array([actual[i] for i in range(14)]) == pytest.approx(expected, abs=1e-5)
    other = ["model_name=bert", "pooling=mean"]
    assert_rejected(attempt("infer", **job, node_lm_models=other), "the pooler's output")
    squall("train", **job, max_steps=2, save_model_path=tmp_path / "model")
    squall("infer", restore_model_path=tmp_path / "model", part_config=tmp_path / "g.json")


def test_a_tokenizer_that_does_not_match_the_graphs(library, tmp_path):
    other = shutil.copytree(BERT, tmp_path / "other")
    for file in ("tokenizer.json", "vocab.txt"):
        (other / file).write_text((BERT / file).read_text().replace("comet", "meteor"))
    named = {"node_lm_models": f"model_name={other}"}
    assert_rejected(attempt("train", **library.job(**named)), "does not match", "'bio'", "bert")
    squall("import", part_config=SAMPLES / "dgl" / "g.json", output_dir=tmp_path)
    job = library.job(part_config=tmp_path / "g.json", **named)
    assert_rejected(attempt("train", **job, cwd=SAMPLES), "does not match", "'input_ids'")
    # Where the graph's own model cannot be had, the tokens that end a text still tell.
    text = (other / "tokenizer.json").read_text()
    (other / "tokenizer.json").write_text(text.replace('"ids": [\n          3', '"ids": [4'))
    refused = attempt("train", **job, env={"HF_HUB_OFFLINE": "1"})
    assert_rejected(refused, "do not come from the tokenizer")


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        ({"lm_train_nodes": 5}, ["--lm-train-nodes", "reads no text"]),
        ({"node_feat_name": "paper:title", "lm_tune_lr": 0.1}, ["lm_train_nodes is 0"]),
        (TUNED | {"cache_lm_embed": True}, ["changes from the first step"]),
        ({"node_lm_models": ["model_name=x", "lm_type=albert"]}, ["'albert'"]),
        ({"node_lm_models": ["model_name=x", "node_types=paper:feat"]}, ["not a text", "title"]),
        ({"node_lm_models": ["model_name=x", "model_name=y"]}, ["second model"]),
        ({"node_lm_models": ["model_name=x", "poolng=cls"]}, ["'poolng'", "'pooling'"]),
        ({"model_encoder_type": "lm"}, ["one width", "12", "24"]),
        ({"model_encoder_type": "lm", "node_feat_name": "author:bio"}, ["none for 'paper'"]),
        (TUNED | {"freeze_lm_encoder_epochs": 2}, ["covers all of num_epochs"]),
        (TUNED | {"freeze_inputs": "author:bio"}, ["also reads 'paper:title'"]),
        ({"node_lm_models": ["model_name=x", "node_types=paper,autor:bio"]}, ["'autor'"]),
        ({"lm_encoder_only": True}, ["lm or mlp"]),
    ],
)
def test_what_cannot_work_is_refused(options, fragments, library):
    assert_rejected(attempt("train", **library.job(**options)), *fragments)


def test_init_uses_texts_and_categories(library, tmp_path):
    squall("init", part_config=library.graph, output=tmp_path / "a.yaml")
    Run("train", cf=tmp_path / "a.yaml", max_steps=1, lm_train_nodes=3, save_model_path=tmp_path)
    parameters = read_checkpoint(tmp_path / "epoch-0-iter-0")[0]
    assert "input/paper/features/feat,year,abstract,tags,title" in parameters
    squall("import", part_config=SAMPLES / "dgl" / "g.json", output_dir=tmp_path / "dgl")
    squall("init", part_config=tmp_path / "dgl" / "g.json", output=tmp_path / "b.yaml")
    Run("train", cf=tmp_path / "b.yaml", num_epochs=1, save_model_path=tmp_path / "b", cwd=SAMPLES)
    parameters = read_checkpoint(tmp_path / "b" / "epoch-0")[0]
    assert parameters["input/author/features/input_ids"].shape[0] == 12

"""Two models that teach one another, and a language model that learns stored vectors."""

import fcntl

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers
import yaml
from language_models import expected_vectors, save_tiny_model
from library import PAPERS, TOPICS
from program import SIMULATED, Run, assert_rejected, attempt, read_results, squall
from stored import read_checkpoint

GLEM = {"node_feat_name": "paper:title", "lm_train_nodes": -1, "lm_tune_lr": 0.002}


def glem(*keys):
    return GLEM | {"training_method": ["glem", *keys]}


@pytest.mark.parametrize("gnn_first", [False, True])
def test_each_pass_trains_its_own_side(gnn_first, library, tmp_path):
    job = library.job(**glem(f"em_order_gnn_first={gnn_first}", "num_pretrain_epochs=0"))
    steps = len(Run("train", **job, save_model_path=tmp_path, save_model_frequency=1).steps) // 4
    names = ["epoch-0", f"epoch-1-iter-{steps - 1}", "epoch-1"]
    start, middle, end = (read_checkpoint(tmp_path / name)[0] for name in names)

    def changed(before, after):
        names = (name for name in before if (before[name] != after[name]).any())
        return {"decoder/lm" if "/lm/" in name else name.split("/")[0] for name in names}

    passes = [changed(start, middle), changed(middle, end)]
    assert passes[:: -1 if gnn_first else 1] == [
        {"lm", "decoder/lm"},
        {"layer", "decoder", "input"},
    ]


def test_the_loss_mixes_true_labels_with_the_other_sides(library, tmp_path):
    """With rates of nothing, both sides stay as `infer` shows them."""
    still = save_tiny_model(
        "bert", tmp_path / "still", hidden_dropout_prob=0, attention_probs_dropout_prob=0
    )
    job = library.job(**glem("num_pretrain_epochs=1", "pl_weight=0.3"), use_pseudolabel=True)
    job |= {"lr": 1e-30, "lm_tune_lr": 1e-30, "global_batch_size": PAPERS, "fanout": "-1,-1"}
    job["node_lm_models"] = [f"model_name={still}", "node_types=paper"]
    run = Run("train", **job, save_model_path=tmp_path / "model", num_trainers=2)
    chances = []
    for side in ("false", "true"):
        results = {"save_prediction_path": tmp_path / side, "infer_all_target_nodes": True}
        results["training_method"] = ["glem", f"inference_using_gnn={side}"]
        squall("infer", restore_model_path=tmp_path / "model", part_config=library.graph, **results)
        found = read_results(tmp_path / side / "paper", "pred")
        chances.append(np.array([found[node] for node in range(PAPERS)]))
    kinds, training = (library.tables["paper"][name] for name in ("kind", "train_mask"))

    def loss(own, labels, rows):
        return -np.log(own[np.arange(PAPERS), labels])[rows].mean()

    alone = [loss(own, kinds, training) for own in chances]
    taught = [loss(chances[i], chances[1 - i].argmax(1), ~training) for i in range(2)]
    mixed = [0.7 * one + 0.3 * other for one, other in zip(alone, taught, strict=True)]
    assert run.losses == pytest.approx(alone + mixed, rel=1e-4)


@pytest.mark.parametrize("more", [{}, {"use_pseudolabel": True}])
def test_glem_on_other_layouts_and_resumed(more, library, tmp_path):
    job = library.job(**glem("num_pretrain_epochs=1", f"inference_using_gnn={not more}"), **more)
    expected = Run("train", **job, save_embed_path=tmp_path / "emb")
    for layout in ({"simulate_hosts": 3}, {"program": SIMULATED}, {"keep_on_disk": "graph,rows"}):
        actual = Run("train", **job | {"part_config": library.divided}, **layout)
        assert actual.losses == pytest.approx(expected.losses, rel=1e-4)
    assert len(read_results(tmp_path / "emb" / "paper", "emb")) == PAPERS
    Run("train", **job, save_model_path=tmp_path / "model", max_steps=8)
    rest = Run("train", **job, save_model_path=tmp_path / "model", resume=True)
    assert rest.losses == expected.losses[8:]


def test_glem_is_refused_where_it_cannot_work(library, tmp_path):
    short = library.job(**glem(), max_steps=3, save_model_path=tmp_path)
    assert_rejected(attempt("train", **short), "before it trains the side that predicts")
    assert_rejected(attempt("train", **library.job(**glem()), use_pseudolabel=True), "pretrain")
    assert_rejected(attempt("train", **library.job("links", **glem())), "one node type")
    without_text = glem() | {"node_feat_name": "author:bio"}
    assert_rejected(attempt("train", **library.job(**without_text)), "targets' own text")
    assert_rejected(attempt("train", **library.job(**glem("pl_weight=2"))), "pl_weight")


def test_distillation_in_graphstorms_layout(tmp_path):
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(3, 5))
    for split, files in (("train", 2), ("val", 1)):
        (tmp_path / split).mkdir()
        for file in range(files):
            kinds = rng.integers(3, size=60)
            texts = [" ".join(rng.choice(TOPICS[kind], 4)) for kind in kinds]
            table = pa.table({"textual_feats": texts, "embeddings": targets[kinds].tolist()})
            pq.write_table(table, tmp_path / split / f"part-{file}.parquet")
    student = save_tiny_model("distilbert", tmp_path / "student")
    entry = {"lm_type": "DistilBertModel", "model_name": str(student)}
    keys = {"textual_data_path": str(tmp_path), "max_distill_step": 60, "max_seq_len": 16}
    gsf = {"distill": keys, "hyperparam": {"lm_tune_lr": 0.01, "global_batch_size": 30}}
    config = tmp_path / "distill.yaml"
    config.write_text(yaml.safe_dump({"lm_model": {"distill_lm_models": [entry]}, "gsf": gsf}))
    job = {"cf": config, "save_model_path": tmp_path / "out", "num_omp_threads": 1}
    run = Run("gs_gnn_distillation", **job)
    assert len(run.losses) == 60
    (folder,) = (tmp_path / "out").glob("checkpoint-*")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "tokenizer")
    assert tokenizer("star")["input_ids"] == [2, 5, 3]
    projection = torch.load(folder / "proj" / "pytorch_model.bin").numpy()
    predicted = expected_vectors(folder / "lm", texts, "cls") @ projection
    error = np.sqrt(np.square(predicted - targets[kinds]).mean())
    assert error == pytest.approx(run.done["val"]["rmse"], rel=1e-3)
    assert error < 0.5 * targets.std(0).mean()
    again = Run("distill", **job, simulate_hosts=2, max_distill_step=10)
    assert again.losses == pytest.approx(run.losses[:10], rel=1e-4)
    assert [one.name for one in (tmp_path / "out").glob("checkpoint-*")] == ["checkpoint-10"]
    assert (tmp_path / "out" / "earlier-student-1" / "proj").exists()
    with (tmp_path / "out" / ".distill").open() as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)
        assert_rejected(attempt("distill", **job), "another job")
    assert_rejected(attempt("distill", **job, max_steps=1, max_distill_step=2), "one out")
    assert_rejected(attempt("distill", **job, textual_data_path=student, dry_run=True), "train")

"""The vectors that construction makes of texts."""

import json
import shutil

import numpy as np
import pytest
import torch
from language_models import FAMILIES, SCRIPTS, column_of, expected_vectors, load, with_texts
from library import BERT, SAMPLES, text_feature
from program import SIMULATED, assert_rejected, construct, squall
from sentence_transformers import SentenceTransformer
from stored import StoredGraph

TEXTS = ["star comet", "", "the proof of a lemma on prime rings", "star comet", "zebra"]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "pooling"), [*zip(FAMILIES, ["pooler", "cls", "mean", "mean", "cls"], strict=True)]
)
def test_published_models_give_the_vectors_of_transformers(family, pooling, tables):
    texts = [*SCRIPTS[:3], SCRIPTS[6], SCRIPTS[10], " ".join(SCRIPTS)]
    keys = {"model": FAMILIES[family], "pooling": pooling, "max_seq_length": 100}
    actual = column_of(tables, texts, "bert_hf", **keys)
    assert_close(actual, expected_vectors(FAMILIES[family], texts, pooling, 100))


def test_a_sentence_transformers_model_keeps_its_pooling_and_length(tables):
    texts = [*SCRIPTS[:3], "many words " * 200]
    actual = column_of(tables, texts, "bert_hf", model=FAMILIES["bert"])
    assert_close(actual, SentenceTransformer(FAMILIES["bert"], device="cpu").encode(texts))
    tables.use_fitted_description()
    fitted = tables.people["features"][0]["transform"]
    assert (fitted["pooling"], fitted["normalize"], fitted["max_seq_length"]) == ("mean", True, 256)
    assert (tables.build().columns["person"]["x"] == actual).all()


def test_gconstructs_description_gives_its_features(tmp_path):
    ours = StoredGraph(construct(SAMPLES / "graph.json", tmp_path / "ours")).columns["paper"]
    squall("import", part_config=SAMPLES / "dgl" / "g.json", output_dir=tmp_path)
    theirs = StoredGraph(tmp_path / "g.json").columns["paper"]
    assert_close(ours["bert_hf"], theirs["bert_hf"])
    padded = zip(theirs["input_ids"], theirs["attention_mask"], strict=True)
    assert ours["tokenize_hf"] == [ids[mask > 0].tolist() for ids, mask in padded]


@pytest.mark.parametrize("action", ["embedding_hf", "tokenize_hf"])
def test_gsprocessings_spelling(action, tables):
    name = "bert_hf" if action == "embedding_hf" else action
    expected = column_of(tables, TEXTS, name, max_seq_length=6, pooling="mean")
    keys = {"action": action, "hf_model": str(BERT), "max_seq_length": 6, "pooling": "mean"}
    feature = {"column": "x", "transformation": {"name": "huggingface", "kwargs": keys}}
    people = {"data": {"format": "parquet", "files": ["rows.parquet"]}, "features": [feature]}
    visits = {"data": {"format": "csv", "files": ["visits.csv"]}, "relation": {"type": "visits"}}
    visits |= {"source": {"column": "who", "type": "person"}}
    visits |= {"dest": {"column": "where", "type": "place"}}
    graph = {"nodes": [people | {"type": "person", "column": "id"}], "edges": [visits]}
    tables.spec = {"version": "gsprocessing-v0.3.1", "graph": graph}
    assert list(map(list, tables.build().columns["person"]["x"])) == list(map(list, expected))


def test_several_texts_and_the_texts_of_edges(tables):
    joined = text_feature(["x", "y"], "bert_hf", name="both") | {"out_dtype": "float16"}
    tables.replace_people(TEXTS, features=[joined, text_feature("y", "bert_hf", pooling="cls")])
    tables.people |= tables.save("rows.csv", {"id": range(5), "x": TEXTS, "y": TEXTS[::-1]})
    tables.visits |= tables.save("v.json", {"who": [3, 9, 0], "where": [1, 1, 2], "x": TEXTS[:3]})
    tables.visits["features"] = [text_feature("x", "bert_hf")]
    columns = tables.build(skip_nonexist_edges=True, num_parts=2).columns
    pooled = expected_vectors(BERT, TEXTS, "pooler")
    assert columns["person"]["both"] == pytest.approx(np.hstack([pooled, pooled[::-1]]), abs=1e-3)
    assert_close(columns["person"]["y"], expected_vectors(BERT, TEXTS[::-1], "cls"))
    assert_close(columns["person,visits,place"]["x"], pooled[[0, 2]])
    tables.visits["features"] = [text_feature("x")]
    assert_rejected(tables.attempt(), "edges", "bert_hf")


@pytest.mark.parametrize("form", ["zip", "old", "bfloat16", "shards", "head"])
def test_every_way_to_save_weights(form, tables, tmp_path):
    model, tokenizer = load(BERT)
    folder = tmp_path / "model"
    tokenizer.save_pretrained(folder)
    if form in ("bfloat16", "shards"):
        model = model.to(torch.bfloat16) if form == "bfloat16" else model
        model.save_pretrained(folder, max_shard_size="6KB" if form == "shards" else "1GB")
    else:
        model.config.save_pretrained(folder)
        weights = model.state_dict()
        if form == "head":
            weights = {
                "bert." + name.replace("Norm.weight", "Norm.gamma"): value.t().contiguous().t()
                for name, value in weights.items()
            } | {"cls.bias": torch.zeros(3)}
        file = folder / "pytorch_model.bin"
        torch.save(weights, file, _use_new_zipfile_serialization=form == "zip")
    actual = column_of(tables, TEXTS, "bert_hf", model=folder)
    assert_close(actual, expected_vectors(folder, TEXTS, "pooler"))
    file = max(folder.glob("*model*.[bs]*[ns]"), key=lambda one: one.stat().st_size)
    file.write_bytes(file.read_bytes()[:-200])
    assert_rejected(tables.attempt(), file.name)


def test_a_gpu_embeds_if_there_is_one(tables):
    texts = [" ".join(["star", "cell", "of"][j % 3] for j in range(i % 23)) for i in range(300)]
    expected = column_of(tables, texts, "bert_hf")
    on_device = tables.attempt(program=SIMULATED)
    assert "language model agrees" in on_device.stderr
    assert_close(StoredGraph(tables.folder / "out" / "g.json").columns["person"]["x"], expected)
    assert "Device" not in tables.attempt(program=SIMULATED, device="cpu").stderr
    assert_rejected(tables.attempt(device="cuda"), "device is cuda")


def test_embedding_resumes_after_a_kill(tables, tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["star", "cell", "ring", "of"], 22)) for _ in range(4000)]
    expected = column_of(tables, texts, "bert_hf")
    shutil.rmtree(tmp_path / "out")
    dying = {"LD_PRELOAD": str(SIMULATED.with_name("libsquall_dying.so"))}
    dying |= {"DYING_FOLDER": str(tmp_path / "out"), "DYING_COUNTER": str(tmp_path / "count")}
    assert tables.attempt(env=dying | {"DYING_FROM": "1", "DYING_TO": "1"}).returncode == -9
    # The last of three blocks is cut short, and the first is damaged.
    journal = tmp_path / "out" / ".g.embedding"
    content = journal.read_bytes()
    journal.write_bytes(content[:100] + b"damage" + content[106:-100])
    resumed = tables.attempt()
    assert "1366 of the 4000 texts had been embedded before" in resumed.stderr
    assert (StoredGraph(tmp_path / "out" / "g.json").columns["person"]["x"] == expected).all()
    assert not journal.exists()
    journal.write_bytes(content)
    other = column_of(tables, texts, "bert_hf", pooling="cls")
    assert_close(other[:5], expected_vectors(BERT, texts[:5], "cls"))


def test_a_fitted_description_refuses_other_weights(tables, tmp_path):
    folder = shutil.copytree(BERT, tmp_path / "model")
    column_of(tables, TEXTS, "bert_hf", model="model")
    tables.use_fitted_description()
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert_rejected(tables.attempt(), "does not have the weights")


@pytest.mark.parametrize(
    ("changes", "fragments"),
    [
        ({"model_type": "albert"}, ["'albert'", "roberta"]),
        ({"position_embedding_type": "relative_key"}, ["'relative_key'"]),
        ({"hidden_act": "relu"}, ["hidden_act", "'relu'"]),
        ({"auto_map": {"AutoModel": "mine.Model"}}, ["code of its own"]),
        ({"num_hidden_layers": 3}, ["lacks", "layer.2"]),
        ({"intermediate_size": 21}, ["[20, 12]", "[21, 12]"]),
        ({"num_attention_heads": "two"}, ["num_attention_heads"]),
    ],
)
def test_another_model_is_refused_before_the_tables_are_read(changes, fragments, tables, tmp_path):
    config = shutil.copytree(BERT, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    refused = with_texts(tables, TEXTS, "bert_hf", model=config.parent).attempt()
    assert_rejected(refused, *fragments)
    assert "Read" not in refused.stderr


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize("is_zip", [True, False])
def test_nothing_in_a_model_is_run(is_zip, tables, tmp_path):
    folder = shutil.copytree(BERT, tmp_path / "model", ignore=lambda *_: ["model.safetensors"])
    torch.save({"x": Trap()}, folder / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    refused = with_texts(tables, TEXTS, "bert_hf", model=folder).attempt(cwd=tmp_path)
    assert_rejected(refused, "open", "nothing in the file is run")
    assert not (tmp_path / "sprung").exists()


def test_text_hash_is_a_bag_of_words(tables):
    texts = ["Red fox, red FOX; hen", "hen fox red ｆｏｘ red", "hen", "", "图网", "网 图", "blue"]  # noqa: RUF001
    feature = {"feature_col": "x", "transform": {"name": "text_hash"}}
    tables.replace_people(texts, features=[feature])
    rows = tables.build().columns["person"]["x"]
    assert rows.shape == (7, 1024)
    assert np.linalg.norm(rows, axis=1) == pytest.approx([1, 1, 1, 0, 1, 1, 1])
    share = 1 / np.sqrt(1 + 2 * (1 + np.log(2)) ** 2)
    assert rows @ rows[0] == pytest.approx([1, 1, share, 0, 0, 0, 0])
    assert rows[4] @ rows[5] == pytest.approx(1)
    # Models that were trained on the feature depend on where a word goes.
    assert [(place, rows[2][place]) for place in rows[2].nonzero()[0]] == [(799, -1)]

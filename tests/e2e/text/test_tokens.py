"""Tokens are Hugging Face's."""

import json
import shutil
import unicodedata

import numpy as np
import pyarrow.parquet as pq
import pytest
import transformers
from huggingface_hub import hf_hub_download
from language_models import FAMILIES, SCRIPTS, column_of, with_texts
from library import BERT
from program import ROOT, assert_rejected, construct, squall
from stored import StoredGraph

ARXIV = ROOT.parent / "shared" / "datasets" / "arxiv-2023" / "nodes" / "paper.parquet"


def expected_tokens(model, texts, length):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    return tokenizer(texts, truncation=True, max_length=length)["input_ids"]


def random_texts(count):
    """Of characters that every release of Unicode since 3.2 has in the same class."""
    rng = np.random.default_rng(0)
    letters = [
        letter
        for letter in map(chr, range(0x10000))
        if unicodedata.ucd_3_2_0.category(letter) == unicodedata.category(letter) not in "Cs Cn Co"
        and (ord(letter) < 0x3400 or ord(letter) > 0xF900 or ord(letter) % 64 == 0)
    ]
    pools = [np.array(pool, object) for pool in (letters, [*"".join(SCRIPTS)], [*"  \n'sa1."])]
    return ["".join(rng.choice(pools[i]) for i in rng.integers(3, size=12)) for _ in range(count)]


@pytest.mark.parametrize("model", [*FAMILIES.values(), "google-bert/bert-base-multilingual-cased"])
def test_published_tokenizers(model, tables):
    texts = [*SCRIPTS, " ".join(SCRIPTS), *random_texts(2000)]
    if ARXIV.exists():
        texts += pq.read_table(ARXIV)["title"].to_pylist()
    actual = column_of(tables, texts, model=model, max_seq_length=128)
    expected = expected_tokens(model, texts, 128)
    assert [text for text, a, b in zip(texts, actual, expected, strict=True) if a != b] == []


@pytest.mark.parametrize(
    ("family", "files"),
    [("bert", ["vocab.txt"]), ("mpnet", ["vocab.txt"]), ("roberta", ["vocab.json", "merges.txt"])],
)
def test_a_model_without_a_tokenizer_json(family, files, tables, tmp_path):
    (folder := tmp_path / "model").mkdir()
    for file in ("config.json", "tokenizer_config.json", *files):
        shutil.copy(hf_hub_download(FAMILIES[family], file), folder)
    actual = column_of(tables, SCRIPTS, model=folder, max_seq_length=64)
    assert actual == expected_tokens(folder, SCRIPTS, 64)
    tables.use_fitted_description()
    tables.people["features"][0]["transform"]["bert_model"] = FAMILIES[family]
    assert "tokenizer" in tables.people["features"][0]["transform"]
    tables.build()


def test_a_tokenizers_own_settings_and_added_words_count(tables, tmp_path):
    folder = shutil.copytree(BERT, tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        BERT, do_lower_case=False, truncation_side="left"
    )
    tokenizer.add_tokens(["Moon ring", "rime"])
    tokenizer.save_pretrained(folder)
    texts = ["Star star", "the Moon rings prime", "star orbit comet moon planet galaxy cell"]
    refused = with_texts(tables, texts, model=folder).attempt()
    assert_rejected(refused, "35 tokens", "only 33")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": 40}))
    actual = column_of(tables, texts, model=folder, max_seq_length=7)
    assert actual == expected_tokens(folder, texts, 7) != expected_tokens(BERT, texts, 7)


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_only_real_tokens_are_stored_and_a_missing_text_is_empty(kind, tables):
    graph = with_texts(tables, ["star comet", None, "", "NA", "moon"], kind=kind).build(num_parts=2)
    assert graph.columns["person"]["x"] == [[2, 5, 7, 3], [2, 3], [2, 3], [2, 1, 3], [2, 8, 3]]
    shown = squall("info", part_config=tables.folder / "out" / "g.json").stdout
    assert "text x: 14 tokens, up to 4 for a node" in shown


@pytest.mark.parametrize("output_format", ["parquet", "csv"])
def test_tokens_and_categories_come_back_from_export_and_partition(
    output_format, library, tmp_path
):
    expected = StoredGraph(library.graph).content()
    assert StoredGraph(library.divided).content() == expected
    squall("export", part_config=library.divided, output_dir=tmp_path, output_format=output_format)
    again = construct(tmp_path / "graph.json", tmp_path / "again")
    assert StoredGraph(again).content() == expected
    squall("partition", part_config=again, output=tmp_path / "two", num_parts=2)
    assert StoredGraph(tmp_path / "two" / "g.json").content() == expected


@pytest.mark.parametrize(
    ("keys", "fragments"),
    [
        ({"max_seq_length": 25}, ["max_seq_length is 25", "at most 24"]),
        ({"tokenized": True}, ["row 1", "'star'", "not the id"]),
        ({"tokenizer": "0123"}, ["does not have the tokenizer"]),
        ({"pooling": "max"}, ["'max'", "mean"]),
        ({"revision": "v1"}, ["is a folder"]),
    ],
)
def test_bad_settings(keys, fragments, tables):
    assert_rejected(with_texts(tables, ["star"], **keys).attempt(), *fragments)

"""Makes a tiny random BERT, and has GraphStorm build a graph with it and save models on that.

Run it with the benchmark's .peers/graphstorm/bin/python, and no network.
"""

import json
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import dgl
import graphstorm as gs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import transformers
import yaml

HERE = Path(__file__).resolve().parent
WORDS = (
    "star orbit comet moon planet galaxy cell gene virus enzyme tissue protein proof lemma prime "
    "field ring group the of a new on and ##s ##ing . ,"
)
CLASSES = {"target_ntype": "paper", "label_field": "kind", "num_classes": 3}
CASES = {
    "rgcn": {"node_feat_name": ["paper:f"], "use_node_embeddings": True},
    "groups": {"node_feat_name": ["paper:f", "paper:g"]},
    "lm": {"model_encoder_type": "lm", "num_layers": 0},
    "glem": {"training_method": {"name": "glem", "kwargs": {"pl_weight": 0.3}}},
}


def make_language_model():
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]
    Path("vocab.txt").write_text("\n".join(vocabulary))
    transformers.BertTokenizerFast("vocab.txt").save_pretrained("bert")
    config = transformers.BertConfig(
        len(vocabulary), 12, 2, 2, 20, max_position_embeddings=24, initializer_range=0.3
    )
    transformers.BertModel(config).save_pretrained("bert")


def construct(rng):
    def table(name, count, **columns):
        texts = [" ".join(rng.choice(WORDS.split()[:24], rng.integers(9))) for _ in range(count)]
        pq.write_table(pa.table({"text": texts, **columns}), f"{name}.parquet")
        return {"format": {"name": "parquet"}, "files": f"{name}.parquet"}

    def text(name):
        transform = {"name": name, "bert_model": "bert", "max_seq_length": 8}
        return {"feature_col": "text", "feature_name": name, "transform": transform}

    numbers = {name: rng.normal(size=(14, 3)).astype("f").tolist() for name in "fg"}
    label = {"label_col": "kind", "task_type": "classification", "split_pct": [0.5, 0.2, 0.3]}
    papers = table("paper", 14, id=np.arange(14), kind=rng.integers(3, size=14), **numbers)
    papers |= {"node_type": "paper", "node_id_col": "id", "labels": [label]}
    papers["features"] = [text("tokenize_hf"), text("bert_hf"), *({"feature_col": n} for n in "fg")]
    authors = table("author", 9, id=np.arange(9))
    authors |= {"node_type": "author", "node_id_col": "id", "features": [text("tokenize_hf")]}
    pairs = rng.choice(9 * 14, 30, replace=False)
    writes = table("writes", 30, s=pairs % 9, d=pairs // 9)
    writes |= {"relation": ["author", "writes", "paper"], "source_id_col": "s", "dest_id_col": "d"}
    Path("graph.json").write_text(json.dumps({"nodes": [papers, authors], "edges": [writes]}))
    sys.argv = ["", "--conf-file", "graph.json", "--output-dir", "dgl", "--graph-name", "g"]
    sys.argv.append("--add-reverse-edges")
    runpy.run_module("graphstorm.gconstruct.construct_graph", run_name="__main__")
    graph = Path("dgl/part0/graph.dgl")
    graph.write_bytes(graph.read_bytes()[:32] + bytes(4064) + graph.read_bytes()[4096:])


def make_case(name, data):
    keys = {"model_encoder_type": "rgcn", "hidden_size": 4, "num_layers": 1, "fanout": "-1"}
    keys |= {"batch_size": 8, "lr": 0.01, "lm_train_nodes": -1} | CASES[name]
    entry = {"lm_type": "bert", "model_name": "bert", "node_types": ["paper", "author"]}
    document = {
        "lm_model": {"node_lm_models": [entry | {"gradient_checkpoint": True}]},
        "gsf": {"model": keys, "node_classification": CLASSES},
    }
    folder = Path("cases") / name
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(document))
    flags = ["--cf", str(folder / "config.yaml"), "--part-config", "dgl/g.json"]
    config = gs.config.GSConfig(gs.config.get_argument_parser().parse_args(flags))
    model = gs.create_builtin_node_gnn_model(data.g, config, train_task=False).eval()
    for tensor in model.parameters():
        tensor += 0.1 * torch.randn(tensor.shape)
    model.save_dense_model(str(folder))
    model.save_sparse_model(str(folder))
    seeds = {"paper": torch.arange(data.g.num_nodes("paper"))}
    sampler = dgl.dataloading.NeighborSampler([-1])
    inputs, _, blocks = next(
        iter(dgl.dataloading.DistNodeDataLoader(data.g, seeds, sampler, batch_size=99))
    )
    inputs = seeds if name == "lm" else inputs
    states = model.node_input_encoder(data.get_node_feats(inputs, config.node_feat_name), inputs)
    outputs = {}
    if name == "glem":
        outputs["text"] = model.lm.decoder.predict_proba(states["paper"][: len(seeds["paper"])])
    states = states if name == "lm" else model.gnn_encoder(blocks, states)
    outputs["pred"] = model.decoder.predict_proba(states["paper"])
    order = torch.argsort(torch.load("dgl/node_mapping.pt")["paper"])
    np.savez(folder / "outputs.npz", **{key: rows[order].numpy() for key, rows in outputs.items()})


def main():
    torch.manual_seed(0)
    make_language_model()
    construct(np.random.default_rng(0))
    gs.initialize()
    data = gs.dataloading.GSgnnData("dgl/g.json")
    for name in CASES:
        make_case(name, data)
    Path("vocab.txt").unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        os.chdir(scratch)
        main()
        shutil.copytree(scratch, HERE, dirs_exist_ok=True)

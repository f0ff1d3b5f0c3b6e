"""Has GraphStorm build two graphs, and save small random models and their outputs on them.

Run it with the benchmark's .peers/graphstorm/bin/python, GraphStorm 0.5.1 on PYTHONPATH, and no
network. Release 0.5.0 leaves the edges' input layer out of its checkpoints.
"""

import json
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import dgl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import yaml

# GraphStorm imports these for tabular features without declaring them.
for module in ("data.dataset_finetune", "config.enums", "core.trainer_finetune"):
    sys.modules[f"autogluon.tabular.models.mitra._internal.{module}"] = mock.MagicMock()
sys.modules["autogluon.tabular"] = mock.MagicMock()
import graphstorm as gs  # noqa: E402
from graphstorm.model.multitask_gnn import GSgnnMultiTaskSharedEncoderModel  # noqa: E402

HERE = Path(__file__).resolve().parent
BUYS = "user,buys,item"
CLASSES = {"label_field": "kind", "num_classes": 3}
NODES = {"node_classification": {"target_ntype": "user", **CLASSES}}
PLAIN_NODES = {"node_classification": CLASSES}
EDGES = {
    "target_etype": [BUYS],
    "remove_target_edge_type": False,
    "exclude_training_targets": False,
}
LINKS = {"train_etype": [BUYS, "user,knows,user"], "eval_etype": [BUYS], "gamma": 3}
WITH_EDGES = {"edge_feat_name": [f"{BUYS}:f"]}
DEEP = {"num_ffn_layers_in_input": 1, "num_ffn_layers_in_gnn": 1, "input_activate": "relu"}
FEATURE_DECODER = {"decoder_type": "MLPEFeatEdgeDecoder", "decoder_edge_feat": [f"{BUYS}:f"]}


def classes(**keys):
    return {"edge_classification": EDGES | CLASSES | keys}


def values(**keys):
    return {"edge_regression": EDGES | {"label_field": "size"} | keys}


TASKS = [
    NODES,
    values(decoder_type="MLPDecoder"),
    {"reconstruct_node_feat": {"target_ntype": "user", "reconstruct_nfeat_name": "f"}},
    {"reconstruct_edge_feat": EDGES | {"reconstruct_efeat_name": "f"}},
]
# By name: the encoder, its options and the task.
CASES = {
    "rgcn-bases": ("rgcn", {"num_bases": 2, "gnn_norm": "batch", "out_emb_size": 6} | DEEP, NODES),
    "rgcn-groups": (
        "rgcn",
        {"node_feat_name": ["user:f", "user:g"], "use_node_embeddings": True},
        NODES,
    ),
    "rgcn-constructed": (
        "rgcn",
        {
            "node_feat_name": ["item:f"],
            "construct_feat_ntype": ["user"],
            "construct_feat_fanout": -1,
        }
        | DEEP,
        NODES,
    ),
    "rgcn-edges": ("rgcn", WITH_EDGES | DEEP, NODES),
    "rgcn-edges-div": ("rgcn", WITH_EDGES | {"edge_feat_mp_op": "div"}, NODES),
    "rgat-deep": ("rgat", {"gnn_norm": "layer"} | DEEP, NODES),
    "rgat-edges": ("rgat", WITH_EDGES | {"edge_feat_mp_op": "sub"}, NODES),
    "hgt-deep": ("hgt", {"gnn_norm": "batch"} | DEEP, NODES),
    "hgt-edges": ("hgt", WITH_EDGES | DEEP, NODES),
    "hgt-edges-mul": ("hgt", WITH_EDGES | {"edge_feat_mp_op": "mul"}, NODES),
    "sage-deep": ("sage", {"gnn_norm": "layer"} | DEEP, PLAIN_NODES),
    "gat-deep": ("gat", DEEP, PLAIN_NODES),
    "gatv2": ("gatv2", {}, PLAIN_NODES),
    "gatv2-edges": ("gatv2", {"edge_feat_name": ["_N,_E,_N:f"], "out_emb_size": 6}, PLAIN_NODES),
    "sage-edges": ("sage", {"edge_feat_name": ["_N,_E,_N:f"], "gnn_norm": "layer"}, PLAIN_NODES),
    "gat-edges": ("gat", {"edge_feat_name": ["_N,_E,_N:f"]}, PLAIN_NODES),
    "mlp-regression": (
        "mlp",
        DEEP,
        {"node_regression": {"target_ntype": "user", "label_field": "size"}},
    ),
    "mlp-focal": (
        "mlp",
        {},
        {
            "node_classification": {
                "target_ntype": "user",
                "num_classes": 2,
                "class_loss_func": "focal",
            }
        },
    ),
    "two-types": (
        "rgcn",
        {},
        {
            "node_classification": {
                "target_ntype": ["user", "item"],
                "num_classes": {"user": 3, "item": 4},
                "multilabel": {"user": False, "item": True},
            }
        },
    ),
    "bilinear-classes": ("rgcn", {}, classes()),
    "bilinear-values": ("rgcn", {}, values(num_decoder_basis=3)),
    "mlp-decoder-classes": (
        "rgcn",
        {},
        classes(decoder_type="MLPDecoder", num_ffn_layers_in_decoder=1),
    ),
    "feature-decoder-classes": ("rgcn", {}, classes(decoder_norm="batch", **FEATURE_DECODER)),
    "feature-decoder-values": (
        "rgcn",
        {},
        values(decoder_norm="layer", num_ffn_layers_in_decoder=1, **FEATURE_DECODER),
    ),
    "multi-task": ("rgcn", {}, {"multi_task_learning": TASKS}),
} | {
    name: (
        "learnable_embed",
        {"node_feat_name": None},
        {"link_prediction": LINKS | {"lp_decoder_type": name}},
    )
    for name in ("dot_product", "distmult", "rotate", "transe_l1", "transe_l2")
}


def construct(name, counts, relations, rng):
    """Returns each relation's table. Raw ids are the rows."""

    def table(stem, count, **ids):
        columns = {
            "f": rng.normal(size=(count, 3)).astype("f").tolist(),
            "g": rng.normal(size=(count, 2)).astype("f").tolist(),
            "kind": rng.integers(3, size=count),
            "size": rng.normal(size=count).astype("f"),
        }
        tables[stem] = columns | ids
        pq.write_table(pa.table(tables[stem]), f"{stem}.parquet")
        labels = [
            {"label_col": "kind", "task_type": "classification", "split_pct": [0.5, 0.2, 0.3]},
            {
                "label_col": "size",
                "task_type": "regression",
                "split_pct": [1, 0, 0],
                "mask_field_names": ["a", "b", "c"],
            },
        ]
        labels[0]["mask_field_names"] = ["train_mask", "val_mask", "test_mask"]
        features = [{"feature_col": "f"}, {"feature_col": "g"}]
        return {
            "format": {"name": "parquet"},
            "files": f"{stem}.parquet",
            "features": features,
            "labels": labels,
        }

    tables, spec = {}, {"version": "gconstruct-v0.1", "nodes": [], "edges": []}
    for type_, count in counts.items():
        spec["nodes"].append(
            {"node_type": type_, "node_id_col": "id"} | table(type_, count, id=np.arange(count))
        )
    for relation in relations:
        source, _, dest = relation.split(",")
        # The last two nodes have no in-edges.
        pairs = rng.choice(counts[source] * (counts[dest] - 2), 36, replace=False)
        ends = {"s": pairs % counts[source], "d": pairs // counts[source]}
        entry = {"relation": relation.split(","), "source_id_col": "s", "dest_id_col": "d"}
        spec["edges"].append(entry | table(relation, len(pairs), **ends))
    Path("spec.json").write_text(json.dumps(spec))
    sys.argv = [
        "",
        "--conf-file",
        "spec.json",
        "--output-dir",
        str(HERE / name),
        "--graph-name",
        name,
    ]
    runpy.run_module("graphstorm.gconstruct.construct_graph", run_name="__main__")
    graph = HERE / name / "part0" / "graph.dgl"
    graph.write_bytes(graph.read_bytes()[:32] + bytes(4064) + graph.read_bytes()[4096:])
    return tables


def make_model(config, graph):
    if config.multi_tasks:
        model = GSgnnMultiTaskSharedEncoderModel(0)
        gs.gsf.set_encoder(model, graph, config, train_task=False)
        for task in config.multi_tasks:
            decoder, loss = gs.create_task_decoder(
                task, graph, config.hidden_size, train_task=False
            )
            model.add_task(task.task_id, task.task_type, decoder, loss)
    else:
        makers = {
            "node": gs.create_builtin_node_gnn_model,
            "edge": gs.create_builtin_edge_gnn_model,
            "link": gs.create_builtin_lp_gnn_model,
        }
        model = makers[config.task_type[:4]](graph, config, train_task=False)
    for name, tensor in model.state_dict().items():
        if tensor.dim() == 1:
            tensor += torch.rand(tensor.shape) * 0.5 - 0.2 * ("var" not in name)
    return model.eval()


def embed(model, config, data, mappings):
    """By type, in the order of the tables."""
    graph = data.g
    seeds = {name: torch.arange(graph.num_nodes(name)) for name in graph.ntypes}
    fanouts = [-1] * config.num_layers
    if config.construct_feat_ntype:
        fanouts.insert(0, {name: -(name[1] == "lures") for name in graph.canonical_etypes})
    if not fanouts:
        states = model.node_input_encoder(data.get_node_feats(seeds, config.node_feat_name), seeds)
    else:
        sampler = dgl.dataloading.NeighborSampler(fanouts)
        loader = dgl.dataloading.DistNodeDataLoader(graph, seeds, sampler, batch_size=999)
        inputs, _, blocks = next(iter(loader))
        inputs = inputs if isinstance(inputs, dict) else {"_N": inputs}
        features = data.get_node_feats(inputs, config.node_feat_name)
        edges = config.edge_feat_name and data.get_blocks_edge_feats(blocks, config.edge_feat_name)
        states = model.compute_embed_step(blocks, features, inputs, edges)
    return {name: rows[torch.argsort(mappings[name])] for name, rows in states.items()}


def decode(decoder, kind, targets, states, tables):
    relation = tuple(BUYS.split(","))
    counts = {name: len(states[name]) for name in relation[::2] if name in states}
    if kind == "link_prediction":
        sources, dests = torch.cartesian_prod(*map(torch.arange, counts.values())).T
        scores = decoder(dgl.heterograph({relation: (sources, dests)}, counts), states)
        return {"scores": scores[relation].reshape(*counts.values())}
    if "edge" in kind:
        pairs = dgl.heterograph({relation: (tables[BUYS]["s"], tables[BUYS]["d"])}, counts)
        return {
            "_".join(relation): decoder.predict_proba(
                pairs, states, {relation: torch.tensor(tables[BUYS]["f"])}
            )
        }
    if isinstance(targets, list):
        return {name: decoder[name].predict_proba(states[name]) for name in targets}
    return {targets: decoder.predict_proba(states[targets])}


def make_case(name, part_config, data, tables):
    encoder, options, task = CASES[name]
    is_plain = part_config.stem == "plain"
    keys = {
        "model_encoder_type": encoder,
        "hidden_size": 4,
        "num_heads": 2,
        "batch_size": 8,
        "lr": 0.01,
        "num_layers": 2,
        "fanout": "-1,-1",
        "node_feat_name": ["f" if is_plain else "user:f,g"],
    } | options
    folder = HERE / "cases" / name
    folder.mkdir(parents=True)
    keys = {key: value for key, value in keys.items() if value is not None}
    (folder / "config.yaml").write_text(
        yaml.safe_dump(
            json.loads(json.dumps({"gsf": {"model": keys} | task})), default_flow_style=None
        )
    )
    flags = ["--cf", str(folder / "config.yaml"), "--part-config", str(part_config)]
    if "construct_feat_ntype" in keys:
        flags += ["--construct-feat-ntype", *keys["construct_feat_ntype"]]
    config = gs.config.GSConfig(gs.config.get_argument_parser().parse_args(flags))
    torch.manual_seed(0)
    model = make_model(config, data.g)
    model.save_dense_model(str(folder))
    model.save_sparse_model(str(folder))
    mappings = torch.load(part_config.parent / "node_mapping.pt")
    states = embed(model, config, data, {"_N": mappings} if torch.is_tensor(mappings) else mappings)
    outputs = {f"emb/{type_}": rows for type_, rows in states.items()}
    heads = [
        (f"{one.task_id}/", model.decoder[one.task_id], one.task_type, one.task_config)
        for one in config.multi_tasks or []
    ]
    for prefix, decoder, kind, own in heads or [("", model.decoder, config.task_type, config)]:
        targets = own.target_ntype if "node" in kind else None
        outputs |= {
            f"pred/{prefix}{key}": rows
            for key, rows in decode(decoder, kind, targets, states, tables).items()
        }
    np.savez_compressed(
        folder / "outputs.npz", **{key: rows.numpy() for key, rows in outputs.items()}
    )


def main():
    for folder in ("cases", "shop", "plain"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
    rng = np.random.default_rng(0)
    graphs = {
        "shop": ({"user": 14, "item": 11}, [BUYS, "user,knows,user", "item,lures,user"]),
        "plain": ({"n": 14}, ["n,e,n"]),
    }
    tables = {name: construct(name, *shape, rng) for name, shape in graphs.items()}
    gs.initialize()
    for graph in graphs:
        part_config = HERE / graph / f"{graph}.json"
        data = gs.dataloading.GSgnnData(str(part_config))
        for name, (_, _, task) in CASES.items():
            if (task is PLAIN_NODES) == (graph == "plain"):
                make_case(name, part_config, data, tables[graph])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        os.chdir(scratch)
        main()

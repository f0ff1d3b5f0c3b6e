"""The Python package in one process."""

import gc
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import yaml
from cluster import losses_in, read_events, wait_until
from program import Run, read_results
from stored import StoredGraph
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GATConv, GraphConv, SAGEConv

import squall

BUYS = ("user", "buys", "item")
USERS = {"node_type": "user", "batch_size": 50}
pytestmark = pytest.mark.usefixtures("own_environment")


@pytest.fixture
def graph(five_parts):
    return squall.Graph(five_parts)


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    torch.manual_seed(0)
    data = Data(
        x=torch.randn(40, 3), edge_index=torch.randint(40, (2, 200)), y=torch.arange(40) % 4
    )
    data.edge_attr = torch.randn(200, 2)
    data.train_mask = torch.arange(40) < 30
    data.y[39] = -1
    return data, squall.Graph(squall.construct(data, tmp_path_factory.mktemp("ring"), num_parts=2))


def test_a_graph_tells_its_schema_and_gives_its_columns(graph, five_parts):
    stored = StoredGraph(five_parts)
    assert graph.node_types["user"].splits == {"train_mask": 180, "val_mask": 60, "test_mask": 60}
    assert graph.relations[BUYS].count == 2400
    assert graph.column("kind", "user").num_classes == 3
    rows = [299, 0, 7, 7]
    users = graph.global_ids(rows, "user")
    assert graph.raw_ids(users, "user") == [stored.ids["user"][row] for row in rows]
    assert graph.raw_ids(graph.global_ids([5], "item"), "item") == [stored.ids["item"][5]]
    assert (
        graph.read("feat", users, "user").tolist() == stored.columns["user"]["feat"][rows].tolist()
    )
    assert (
        graph.read("kind", users, "user").tolist()
        == stored.columns["user"]["kind"][rows, 0].tolist()
    )
    assert graph.read("feat", [], "user").shape == (0, 5)
    validation = graph.original_ids(graph.nodes("user", "val_mask"), "user")
    assert sorted(validation.tolist()) == stored.splits["user"]["val_mask"]


@pytest.mark.parametrize("make", [SAGEConv, GraphConv, GATConv])
def test_a_pyg_layer_gives_on_blocks_what_it_gives_on_the_whole_graph(make, ring):
    data, graph = ring
    attends = make is GATConv
    conv = make(3, 4, add_self_loops=False, edge_dim=2) if attends else make(3, 4)
    expected = conv(data.x, data.edge_index, *[data.edge_attr] * attends)
    options = {"features": "x", "edge_features": dict.fromkeys(graph.relations, "edge_attr")}

    def layer(x, block):
        return conv(block.pair(x), block.edge_index, *[block.edge_attr] * attends)

    for batch in squall.NodeLoader(graph, [-1], label="y", batch_size=16, **options):
        rows = graph.original_ids(batch.seeds)
        torch.testing.assert_close(layer(batch.x, batch.blocks[0]), expected[rows])
        assert batch.y.equal(data.y[rows])
    table = squall.infer_layers(graph, [layer], **options)
    torch.testing.assert_close(table[graph.global_ids(range(40))], expected)


def test_tensors_are_not_copies_and_outlive_their_loader(five_parts):
    loader = squall.NodeLoader(squall.Graph(five_parts), [2], features="feat", **USERS)
    epoch = loader._core.epoch(0, 0)
    batch = epoch.next()
    first, second = batch.features["user"], batch.features["user"]
    assert first.data_ptr() == second.data_ptr()
    values = first.clone()
    del batch, epoch, loader, second
    gc.collect()
    list(squall.NodeLoader(squall.Graph(five_parts), [2], features="feat", seed=1, **USERS))
    assert first.equal(values)


def test_each_loop_is_the_next_epoch_and_any_can_be_resumed(graph):
    loader = squall.NodeLoader(graph, [{key: int(key == BUYS) for key in graph.relations}], **USERS)
    first, second = ([batch.seeds.tolist() for batch in loader] for _ in range(2))
    assert first != second
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(300))
    loader.set_epoch(1, first_step=4)
    assert [batch.seeds.tolist() for batch in loader] == second[4:]


@pytest.mark.parametrize("split", ["train_mask", "test_mask"])
def test_held_out_edges_and_a_steps_own_carry_no_messages(split, graph, five_parts):
    stored = StoredGraph(five_parts)
    edges, splits = stored.edges["user,buys,item"], stored.splits["user,buys,item"]
    held_out = {edges[row] for name in ("val_mask", "test_mask") for row in splits[name]}
    scored = []
    for batch in squall.LinkLoader(graph, [-1], split=split, batch_size=300):
        users, items = (graph.raw_ids(batch.inputs_dict[name], name) for name in ("user", "item"))
        block = batch.blocks[0].edge_index_dict
        seen, back, own = (
            [(users[user], items[item]) for user, item in ends.T]
            for ends in (
                block[BUYS],
                block["item", "buys-rev", "user"].flip(0),
                batch.links.edge_index,
            )
        )
        assert seen
        assert not {*seen, *back} & {*held_out, *own}
        scored += own
    wanted = [edges[row] for row in splits[split]]
    assert sorted(scored) == sorted(e for e in wanted if split == "test_mask" or e not in held_out)


MISTAKES = {
    "Did you mean 'user'": lambda g: g.nodes("users"),
    "expected one node type": lambda g: g.nodes(),
    "no split 'train'": lambda g: squall.NodeLoader(g, [2], split="train", **USERS),
    "no column 'feet'": lambda g: squall.NodeLoader(g, [2], features="feet", **USERS),
    "no 'user' node 300": lambda g: g.read("feat", [300], "user"),
    "no 'item' node -1": lambda g: squall.LearnableRows(g, 4, "item")([-1]),
    "whole numbers": lambda g: g.raw_ids(torch.ones(300, dtype=torch.bool), "user"),
    "a fanout is -2": lambda g: squall.NodeLoader(g, [-2], **USERS),
    "must be a list": lambda g: squall.NodeLoader(g, "10,25", **USERS),
    "leaves out": lambda g: squall.NodeLoader(g, [{BUYS: 1}], **USERS),
    "batch size is 0": lambda g: squall.LinkLoader(g, [2], batch_size=0),
    "either batch_size": lambda g: squall.LinkLoader(g, [2]),
    "no negative_sampler": lambda g: squall.LinkLoader(g, [], batch_size=1, negative_sampler="x"),
    "no relation has the split 'test'": lambda g: squall.NodeLoader(
        g, [2], link_splits=["train_mask", "val_mask", "test"], **USERS
    ),
    "holds 2 splits": lambda g: squall.describe(
        Data(num_nodes=3, edge_index=torch.eye(2).long(), train_mask=torch.ones(3, 2))
    ),
    "no labels": lambda g: next(iter(squall.NodeLoader(g, [2], **USERS))).y,
    "width is 0": lambda g: squall.LearnableRows(g, 0, "item"),
    "2 results for 1 nodes": lambda g: g.save_predictions("x", [1], torch.ones(2), "user"),
    "a layer gave 1 rows": lambda g: squall.infer_layers_dict(
        g, [lambda *_: {"item": torch.ones(1, 2)}]
    ),
    "no checkpoint": lambda g: squall.load_checkpoint(g, "nowhere"),
    "state_dict": lambda g: squall.save_checkpoint(g, "x", torch.nn.Linear(1, 1)),
    "nowhere.json": lambda g: squall.Graph("nowhere.json"),
    "from a list": lambda g: squall.construct([], "x"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_an_exception_that_names_it(message, graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(squall.InputError, match=message):
        MISTAKES[message](graph)
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_replaces_only_a_checkpoint_and_fits_only_its_rows(graph, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(squall.InputError, match="holds other files"):
        squall.save_checkpoint(graph, tmp_path, {})
    squall.save_checkpoint(graph, tmp_path / "a", {}, {"r": squall.LearnableRows(graph, 4, "item")})
    with pytest.raises(squall.InputError, match='"width":4'):
        squall.load_checkpoint(graph, tmp_path / "a", {"r": squall.LearnableRows(graph, 5, "item")})
    assert (tmp_path / "notes.txt").read_text() == "mine"
    graph.save_predictions(tmp_path / "a" / "kept", [1], torch.ones(1), "user")
    squall.save_checkpoint(graph, tmp_path / "a", "second")
    assert squall.load_checkpoint(graph, tmp_path / "a") == "second"
    assert len(squall.read_results(tmp_path / "a/kept/user")) == 1


def test_predictions_carry_raw_ids_and_class_names(graph, tmp_path):
    users = graph.global_ids([4, 2], "user")
    graph.save_predictions(tmp_path, users, torch.tensor([1, 0]), "user", class_names=["no", "yes"])
    assert read_results(tmp_path / "user", "pred") == {'ü "4", x': "yes", 'ü "2", x': "no"}


def people(table, edges):
    features = [{"feature_col": "age"}, {"feature_col": "tastes"}]
    label = {"label_col": "plan", "task_type": "classification"}
    nodes = {"node_type": "p", "node_id_col": "name", "features": features, "labels": [label]}
    ends = {"relation": ("p", "knows", "p"), "source_id_col": "a", "dest_id_col": "b"}
    return {"nodes": [nodes | {"table": table}], "edges": [ends | {"table": edges}]}


def test_arrow_pandas_and_dicts_give_the_same_graph(tmp_path):
    columns = {"name": ["x", "y", "z"], "age": [1.5, 2, 3], "plan": ["b", "a", "b"]}
    columns["tastes"] = list(np.eye(3))
    edges = {"a": ["x", "z"], "b": ["y", "y"]}
    frame = pd.DataFrame(columns | {"unused": [1, "two", object()]}).set_index("name")
    frame["plan"] = frame["plan"].astype("category")
    sources = [(pa.table(columns), pa.table(edges)), (frame, pd.DataFrame(edges)), (columns, edges)]
    graphs = [StoredGraph(squall.construct(people(*pair), tmp_path)).content() for pair in sources]
    assert graphs[0] == graphs[1] == graphs[2]
    assert graphs[0][1] == {"_N,_E,_N": [("x", "y"), ("z", "y")]}
    with pytest.raises(squall.InputError, match=r"^edges-0-p-knows-p.parquet, row 1.*'w'"):
        squall.construct(people(columns, {"a": ["w"], "b": ["x"]}), tmp_path)
    with pytest.raises(squall.InputError, match="cannot read column 'age'"):
        squall.construct(people(columns | {"age": [1, "two", 3]}, edges), tmp_path)


def test_heterodata_keeps_its_features_labels_and_masks(tmp_path):
    data = HeteroData()
    data["a"].x, data["a"].y = torch.arange(6.0).view(3, 2), torch.tensor([[0.5], [1], [2]])
    data["a"].val_mask = torch.tensor([False, True, False])
    data["b"].num_nodes = 4
    data["a", "to", "b"].edge_index = torch.tensor([[0, 2], [3, 1]])
    data["a", "to", "b"].edge_label = torch.tensor([1, 0])
    stored = StoredGraph(squall.construct(data, tmp_path))
    assert stored.ids == {"a": [0, 1, 2], "b": [0, 1, 2, 3]}
    assert stored.edges == {"a,to,b": [(0, 3), (2, 1)]}
    assert stored.columns["a"]["x"].tolist() == data["a"].x.tolist()
    assert stored.columns["a"]["y"].tolist() == data["a"].y.tolist()
    assert stored.columns["a,to,b"]["edge_label"].tolist() == [[1], [0]]
    assert stored.splits["a"] == {"val_mask": [1]}


def test_train_infer_and_embed_are_the_commands(node_job, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trained = squall.train(**node_job, fanout=[2, 2], num_trainers=2, save_model_path="model")
    run = Run("train", **node_job, fanout="2,2", num_trainers=2)
    assert (trained.losses, trained.test) == (run.losses, run.done["test"])
    assert "Best epoch" in capsys.readouterr().err
    restore = node_job | {"restore_model_path": "model"}
    assert squall.infer(**restore, save_prediction_path="p").test == pytest.approx(trained.test)
    squall.embed(**restore, save_embed_path="e")
    assert [len(squall.read_results(f"{name}/user")) for name in "pe"] == [60, 300]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["e", "model", "p"]
    with pytest.raises(squall.InputError, match="num-epochs"):
        squall.train(**node_job, nun_epochs=1)
    with pytest.raises(squall.RunError, match="the loss is"):
        squall.train(**node_job, lr=1e30)


def test_the_configs_metrics_file_is_kept(node_job, tmp_path):
    config = yaml.safe_load(node_job["cf"].read_text())
    config["gsf"]["more"] = {"metrics_file": str(tmp_path / "kept.jsonl")}
    (tmp_path / "job.yaml").write_text(yaml.dump(config))
    result = squall.train(node_job["part_config"], tmp_path / "job.yaml", num_epochs=1)
    assert result.losses == losses_in(tmp_path / "kept.jsonl")
    assert result.losses


def test_a_job_needs_no_config_file(five_parts):
    model = {"model_encoder_type": "rgcn", "num_layers": 1, "hidden_size": 8, "fanout": [3]}
    task = {"task": "link_prediction", "train_etype": [BUYS], "eval_etype": [BUYS]}
    assert (
        "mrr" in squall.train(five_parts, **model, **task, lr=0.1, batch_size=500, num_epochs=1).val
    )


def test_interrupting_a_notebook_ends_its_job(node_job, tmp_path):
    metrics = tmp_path / "metrics.jsonl"
    options = {key: str(path) for key, path in (node_job | {"metrics_file": metrics}).items()}
    script = f"""
import psutil, squall
try:
    squall.train(**{options}, num_epochs=10**6, num_trainers=2, logging_level="error")
except KeyboardInterrupt:
    print(psutil.Process().children(recursive=True))
"""
    line = ["env", "--default-signal", sys.executable, "-c", script]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        wait_until(lambda: read_events(metrics, "step"))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0] == "[]\n"

"""Which edges Python's loaders hide when they are not told."""

import pandas as pd
import pytest
import torch
from noise import Noise

import squall

BUYS = ("user", "buys", "item")
pytestmark = pytest.mark.usefixtures("own_environment")


def messages(loader):
    return sum(batch.blocks[0].edge_index_dict[BUYS].shape[1] for batch in loader)


def inferred_messages(graph, **options):
    def count(_states, block):
        dests = block.edge_index_dict[BUYS][1]
        return {"item": torch.bincount(dests, minlength=block.num_dst_dict["item"]).float()}

    return squall.infer_layers_dict(graph, [count], **options)["item"].values.sum()


def test_a_link_loader_holds_its_edges_out_of_the_graphs_other_loaders(five_parts):
    graph = squall.Graph(five_parts)
    edges = graph.relations[BUYS]
    assert inferred_messages(graph) == edges.count
    with pytest.raises(squall.InputError, match="link_splits"):
        squall.LinkLoader(graph, [], split="test_mask", batch_size=50)
    items = squall.NodeLoader(graph, [-1], node_type="item", batch_size=50)
    assert messages(items) == inferred_messages(graph) == edges.count

    squall.LinkLoader(graph, [2], batch_size=50)
    assert messages(items) == inferred_messages(graph) == edges.splits["train_mask"]
    assert inferred_messages(graph, link_splits=[]) == edges.count


def test_a_held_out_edge_is_not_among_its_negatives(five_parts):
    graph = squall.Graph(five_parts)
    for batch in squall.LinkLoader(graph, [], split="test_mask", num_negatives=200, batch_size=500):
        assert not (batch.links.negatives == batch.links.edge_index[1][:, None]).any()


def test_a_feature_that_was_made_from_the_label_is_refused(tmp_path):
    graph = squall.Graph(Noise(tmp_path, 0, "drawn").node_graph("classification"))
    with pytest.raises(squall.InputError, match=r"'scaled'.*label 'y'"):
        squall.NodeLoader(graph, [2], label="y", features=["tied", "scaled"], batch_size=50)


def test_splits_of_edges_under_other_names_must_be_named(tmp_path):
    noise, names = Noise(tmp_path, 0, "drawn"), ["lp_train", "lp_val", "lp_test"]
    label = {"task_type": "link_prediction", "mask_field_names": names}
    frame = pd.DataFrame({"a": range(100), "b": range(100)})
    edges = {"relation": [*BUYS], "source_id_col": "a", "dest_id_col": "b"}
    graph = squall.Graph(noise.build([], [edges | noise.split_table("r", frame, [], label)]))
    items = {"node_type": "item", "batch_size": 50}
    with pytest.raises(squall.InputError, match=r"lp_test.*link_splits"):
        squall.NodeLoader(graph, [-1], **items)
    assert messages(squall.NodeLoader(graph, [-1], link_splits=names, **items)) == 60
    with pytest.raises(squall.InputError, match="got none"):
        squall.LinkLoader(graph, [-1], link_splits=[], batch_size=50)


def test_a_checkpoint_is_refused_on_features_that_were_transformed_otherwise(tmp_path):
    def graph(name, most):
        (tmp_path / name).mkdir()
        noise = Noise(tmp_path / name, 0, "drawn")
        feature = {"feature_col": "x", "transform": {"name": "max_min_norm"}}
        frame = pd.DataFrame({"a": [0, 1], "b": [1, 0], "x": [0, most]})
        edges = {"relation": [*BUYS], "source_id_col": "a", "dest_id_col": "b"}
        return squall.Graph(
            noise.build([], [edges | noise.table("r", frame) | {"features": [feature]}])
        )

    squall.save_checkpoint(graph("old", 5), tmp_path / "model", {"step": 3})
    assert squall.load_checkpoint(graph("same", 5), tmp_path / "model") == {"step": 3}
    with pytest.raises(squall.InputError, match="transformed otherwise"):
        squall.load_checkpoint(graph("new", 9), tmp_path / "model")

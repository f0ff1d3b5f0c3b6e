"""What PyG's data sets and transforms leave in a graph all arrives, or is refused."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from stored import StoredGraph
from torch_geometric.data import Data
from torch_geometric.transforms import RandomLinkSplit

import squall

NO_CLASS = -(2**31)
NAN = float("nan")


def ring(**attributes):
    nodes = torch.arange(4)
    ends = torch.stack([nodes.repeat(2), torch.cat([nodes.roll(1), nodes.roll(2)])])
    return Data(num_nodes=4, edge_index=ends, **attributes)


def stored(data, folder):
    return StoredGraph(squall.construct(data, folder))


@pytest.mark.parametrize(
    ("labels", "role", "values"),
    [
        ([[2.0], [0.0], [NAN], [1.0]], "class_label", [[2], [0], [NO_CLASS], [1]]),
        ([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [0.0, 0.0]], "class_label", None),
        ([[0.5], [1.0], [2.0], [3.0]], "regression_label", None),
        ([[250000.0], [90000.0], [1.0], [3.0]], "regression_label", None),
        ([[-3], [-1], [0], [4]], "regression_label", None),
    ],
)
def test_labels_are_classes_or_values_by_what_they_hold(labels, role, values, tmp_path):
    graph = stored(ring(y=torch.tensor(labels)), tmp_path)
    assert graph.manifest["node_types"][0]["columns"][0]["role"] == role
    assert graph.columns["_N"]["y"].tolist() == (values or labels)


def test_listed_rows_arrays_and_clashing_names_are_kept(tmp_path):
    data = ring(
        x=np.arange(8.0).reshape(4, 2),
        y=torch.tensor([1, 0]),
        y_index=torch.tensor([3, 1]),
        train_idx=torch.tensor([3]),
        valid_idx=torch.tensor([1]),
        node_id=torch.tensor([7, 5, 6, 4]),
        source=torch.arange(8),
    )
    graph = stored(data, tmp_path)
    assert graph.splits["_N"] == {"train_mask": [3], "val_mask": [1]}
    assert {name: of.ravel().tolist() for name, of in graph.columns["_N"].items()} == {
        "x": list(range(8)),
        "y": [NO_CLASS, 0, NO_CLASS, 1],
        "node_id": [7, 5, 6, 4],
    }
    assert graph.columns["_N,_E,_N"]["source"].ravel().tolist() == list(range(8))


def test_labels_of_pairs_go_to_their_edges(tmp_path):
    ends = torch.tensor([[0, 1, 0, 2, 3], [1, 2, 1, 3, 0]])
    labels = {"edge_label_index": ends[:, [3, 0, 2]], "edge_label": torch.tensor([0.5, 1.5, 2.5])}
    graph = stored(Data(num_nodes=4, edge_index=ends, **labels), tmp_path)
    np.testing.assert_array_equal(
        graph.columns["_N,_E,_N"]["edge_label"].ravel(), [1.5, NAN, 2.5, 0.5, NAN]
    )


def test_a_link_split_is_stored_only_where_its_pairs_are_edges(tmp_path):
    torch.manual_seed(0)
    data = ring()
    data.edge_label = data.edge_index[0] + data.edge_index[1] / 8 + 0.01
    train, validation, _ = RandomLinkSplit(2, 2, neg_sampling_ratio=0.0)(data)
    graph = stored(train, tmp_path)
    expected = [a + b / 8 + 0.01 for a, b in graph.edges["_N,_E,_N"]]
    np.testing.assert_allclose(graph.columns["_N,_E,_N"]["edge_label"].ravel(), expected, 1e-6)
    with pytest.raises(squall.InputError, match="2 of the 2 pairs in edge_label_index"):
        squall.describe(validation)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"y": torch.tensor([1])}, "y has the shape"),
        ({"y": torch.tensor([1, -1, 1, -1])}, "only -1 and 1"),
        ({"test_idx": torch.tensor([4])}, "from 0 to 3"),
        ({"y": list("abab")}, "y is a list"),
        ({"split_idx": {"train": [0]}}, "split_idx is a dict"),
        ({"y": torch.tensor([0, 1]), "y_index": torch.tensor([2, 2])}, "another node for each"),
    ],
)
def test_what_cannot_be_stored_is_refused(attributes, message):
    with pytest.raises(squall.InputError, match=message):
        squall.describe(ring(**attributes))


def test_edges_in_columns_are_refused():
    with pytest.raises(squall.InputError, match=r"edge_index has the shape \(8, 2\)"):
        squall.describe(Data(num_nodes=4, edge_index=ring().edge_index.T))


def test_lists_series_and_sparse_matrices_are_taken(tmp_path):
    data = ring(
        x=scipy.sparse.eye(4).tocsr(),
        y=[1, 0, 1, 0],
        train_idx=[0, 1],
        test_mask=pd.Series([False, False, True, True]),
        label_names=["ham", "spam"],
        edge_time=torch.arange(8) + 1_700_000_000,
    )
    graph = stored(data, tmp_path)
    assert graph.splits["_N"] == {"train_mask": [0, 1], "test_mask": [2, 3]}
    assert graph.columns["_N"]["x"].tolist() == np.eye(4).tolist()
    assert graph.columns["_N"]["y"].ravel().tolist() == data.y
    assert graph.columns["_N,_E,_N"]["edge_time"].ravel().tolist() == data.edge_time.tolist()


@pytest.mark.parametrize(
    ("splits", "first"), [({}, -1), ({"train_idx": [0, 1]}, -1), ({"train_idx": [1, 2]}, NO_CLASS)]
)
def test_minus_one_is_no_label_only_outside_the_splits(splits, first, tmp_path):
    graph = stored(ring(y=torch.tensor([-1, 0, 1, 0]), **splits), tmp_path)
    assert graph.columns["_N"]["y"].ravel().tolist() == [first, 0, 1, 0]


def test_a_list_of_nodes_may_be_as_long_as_the_edges(tmp_path):
    data = Data(num_nodes=4, edge_index=ring().edge_index[:, :2], test_idx=torch.tensor([0, 3]))
    assert stored(data, tmp_path).splits["_N"] == {"test_mask": [0, 3]}

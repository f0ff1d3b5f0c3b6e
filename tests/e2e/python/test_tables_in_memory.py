import numpy as np
import pandas as pd
import pytest
from days import Day
from program import Run
from stored import StoredGraph

import squall


def description():
    nodes = {"node_type": "n", "node_id_col": "index", "table": pd.DataFrame({"x": [1, 2]}, [7, 5])}
    edges = {"relation": ["n", "r", "m"], "source_id_col": "a", "dest_id_col": "b"}
    return {"nodes": [nodes], "edges": [edges | {"table": {"a": [5], "b": [0]}}]}


def test_a_frames_unnamed_index_is_a_column(tmp_path):
    assert StoredGraph(squall.construct(description(), tmp_path / "new" / "g")).ids["n"] == [7, 5]
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_tables_are_written_on_the_outputs_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    squall.construct(description(), tmp_path)
    assert not list(tmp_path.glob(".squall-*"))
    (tmp_path / "file").touch()
    with pytest.raises(squall.InputError, match="not a writable folder"):
        squall.construct(description(), tmp_path / "file" / "g")


def test_new_tables_take_a_models_transforms(tmp_path):
    day = Day(tmp_path / "first")
    Run("train", save_model_path=tmp_path / "model", max_steps=1, **day.construct())
    table = day.tables["user"][:2]
    users = {"node_type": "user", "node_id_col": "id", "features": [{"feature_col": "age"}]}
    buys = {"relation": ["user", "buys", "item"], "source_id_col": "a", "dest_id_col": "b"}
    described = {
        "nodes": [users | {"table": table}],
        "edges": [buys | {"table": {"a": ["u0"], "b": [7]}}],
    }
    graph = squall.construct(described, tmp_path / "new", restore_model_path=tmp_path / "model")
    ages = StoredGraph(graph).columns["user"]["age"].ravel()
    np.testing.assert_allclose(ages, table.age / day.tables["user"].age.max(), rtol=1e-6)


def with_table(table, **keys):
    described = description()
    described["nodes"][0] |= {"table": table, "features": [{"feature_col": "x"}]} | keys
    return described


def test_matrices_are_vectors_and_sets_and_arrays_are_lists(tmp_path):
    table = {"index": [5, 6, 7], "x": np.eye(3), "y": ["a", "?", "b"]}
    label = {"label_col": "y", "task_type": "classification", "missing_values": {"?"}}
    described = with_table(table, labels=[label | {"classes": np.array(["b", "a"])}])
    columns = StoredGraph(squall.construct(described, tmp_path)).columns["n"]
    assert columns["x"].tolist() == np.eye(3).tolist()
    assert columns["y"].ravel().tolist() == [1, -(2**31), 0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[5, 1, 2]], columns=["index", "x", "x"]), "2 columns named 'x'"),
        ({"index": pd.Series([5, 6]), "x": pd.Series([2, 1], [1, 0])}, "different orders"),
        ({"index": [5, 6], "x": [1]}, "differ in length"),
    ],
    ids=["twice", "order", "length"],
)
def test_columns_that_do_not_fit_together_are_refused(table, message, tmp_path):
    with pytest.raises(squall.InputError, match=message):
        squall.construct(with_table(table), tmp_path)

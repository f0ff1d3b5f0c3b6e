"""Each transform beside the same formula in NumPy, in memory and spilled."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import assert_rejected, construct
from scipy.special import erfinv
from stored import StoredGraph

ROWS = 20_000


def write_table(folder, seed):
    rng = np.random.default_rng(seed)
    data = {
        "x": rng.normal(3 + seed, 2, ROWS),
        "v": rng.uniform(1, 9, (ROWS, 3)),
        "few": rng.integers(-5, 30, ROWS),
        "word": rng.choice(["b", "a", "10", "9", "é", *["new"] * seed], ROWS),
    }
    table = pa.table(
        {"id": np.arange(ROWS)} | {name: values.tolist() for name, values in data.items()}
    )
    (folder / "nodes").mkdir(parents=True)
    pq.write_table(table[:777], folder / "nodes" / "0.parquet")
    pq.write_table(table[777:], folder / "nodes" / "1.parquet", row_group_size=3000)
    pq.write_table(pa.table({"a": [0], "b": [1]}), folder / "edges.parquet")
    return data


def gauss(ranks, count, epsilon=1e-6):
    return erfinv(np.clip(2 * ranks / (count - 1) - 1, epsilon - 1, 1 - epsilon))


def buckets(x, low, high, count, window):
    width, places = (high - low) / count, np.arange(count)
    first = (np.maximum(x - window / 2, low) - low) // width
    last = (np.minimum(x + window / 2, high) - low) // width
    hot = (places >= first[:, None]) & (places <= last[:, None])
    hot[x <= low, 0] = hot[x >= high, -1] = True
    return hot


def ranks(values):
    return np.argsort(np.argsort(values, axis=0, kind="stable"), axis=0)


# The column, the transform, and what it gives for `x` once fitted to `seen`.
CASES = {
    "scaled": (
        "v",
        {"name": "max_min_norm"},
        lambda x, seen: np.clip((x - seen.min(0)) / np.ptp(seen, axis=0), 0, 1),
    ),
    "bounded": (
        "x",
        {"name": "max_min_norm", "min_bound": 0, "max_val": 5},
        lambda x, _: np.clip(x / 5, 0, 1),
    ),
    "shares": ("v", {"name": "standard"}, lambda x, seen: x / seen.sum(0)),
    "given_sum": ("x", {"name": "standard", "sum": 4}, lambda x, _: x / 4),
    "gauss": ("v", {"name": "rank_gauss"}, lambda x, _: gauss(ranks(x), ROWS)),
    "gauss_ties": (
        "few",
        {"name": "rank_gauss", "epsilon": 0.01},
        lambda x, _: gauss(ranks(x), ROWS, 0.01),
    ),
    "gauss_distinct": (
        "few",
        {"name": "rank_gauss", "uniquify": True},
        lambda x, _: gauss(x + 5, 35),
    ),
    "buckets": (
        "few",
        {"name": "bucket_numerical", "range": [0, 21], "bucket_cnt": 7},
        lambda x, _: buckets(x, 0, 21, 7, 0),
    ),
    "window": (
        "x",
        {"name": "bucket_numerical", "range": [1, 6], "bucket_cnt": 4, "slide_window_size": 1.5},
        lambda x, _: buckets(x, 1, 6, 4, 1.5),
    ),
    "words": ("word", {"name": "to_categorical"}, lambda x, seen: x[:, None] == np.unique(seen)),
    "numbers_as_words": (
        "few",
        {"name": "to_categorical"},
        lambda x, seen: x.astype(str)[:, None] == np.unique(seen.astype(str)),
    ),
    "half": (
        "v",
        {"name": "no-op", "truncate_dim": 2, "out_dtype": "float16"},
        lambda x, _: x[:, :2].astype(np.float16),
    ),
    "bytes": ("x", {"name": "no-op", "out_dtype": "int8"}, lambda x, _: x.astype(np.int8)),
}


def assert_transformed(file, data, seen):
    columns = StoredGraph(file).columns["_N"]
    for name, (column, _, formula) in CASES.items():
        expected = np.asarray(formula(data[column], seen[column]), float).reshape(ROWS, -1)
        np.testing.assert_allclose(columns[name], expected, rtol=1e-6, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("limit", ["1M", "1G"])
def test_transforms_and_their_reuse_on_new_data(limit, tmp_path):
    old, new = write_table(tmp_path / "old", 0), write_table(tmp_path / "new", 1)
    parquet = {"format": {"name": "parquet"}}
    features = [
        {"feature_col": column, "feature_name": name, "transform": transform}
        for name, (column, transform, _) in CASES.items()
    ]
    spec = {
        "nodes": [
            {"node_type": "n", "node_id_col": "id", "files": "nodes", "features": features}
            | parquet
        ],
        "edges": [
            {
                "relation": ["n", "e", "n"],
                "source_id_col": "a",
                "dest_id_col": "b",
                "files": "edges.parquet",
            }
            | parquet
        ],
    }
    (tmp_path / "old" / "graph.json").write_text(json.dumps(spec))
    fitted = tmp_path / "new" / "graph.json"
    file = construct(
        tmp_path / "old" / "graph.json",
        tmp_path / "a",
        memory_limit=limit,
        num_parts=2,
        output_conf_file=fitted,
    )
    assert_transformed(file, old, old)
    assert fitted.read_text() == (tmp_path / "a" / "data_transform_new.json").read_text()
    assert_transformed(construct(fitted, tmp_path / "b", memory_limit=limit), new, old)


@pytest.mark.parametrize(
    ("transform", "fragments"),
    [
        ({"name": "bert_hf", "bert_model": "b"}, ["'bert_hf'", "pretrained model"]),
        ({"name": "max_min_norm", "min_val": 60}, ["age", "60"]),
        ({"name": "standard", "sum": 0}, ["age", "sum"]),
        ({"name": "bucket_numerical", "bucket_cnt": 3}, ["range"]),
    ],
    ids=str,
)
def test_a_transform_that_cannot_work_is_rejected(transform, fragments, tables):
    tables.people["features"][0]["transform"] = transform
    assert_rejected(tables.attempt(), *fragments)

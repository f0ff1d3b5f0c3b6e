"""Each transform beside the same formula in NumPy, in memory and spilled."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import assert_rejected, construct
from scipy.special import erfinv
from scipy.stats import rankdata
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


def gauss(x, seen, epsilon=1e-6):
    """Equal values share their mean rank, and new ones lie between their neighbours."""
    values, places = np.unique(seen, return_index=True)
    shares = 2 * (rankdata(seen)[places] - 1) / (len(seen) - 1) - 1
    return np.interp(x, values, erfinv(np.clip(shares, epsilon - 1, 1 - epsilon)))


def buckets(x, low, high, count, window):
    width, places = (high - low) / count, np.arange(count)
    first = (np.maximum(x - window / 2, low) - low) // width
    last = (np.minimum(x + window / 2, high) - low) // width
    hot = (places >= first[:, None]) & (places <= last[:, None])
    hot[x <= low, 0] = hot[x >= high, -1] = True
    return hot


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
    "gauss": (
        "v",
        {"name": "rank_gauss"},
        lambda x, seen: np.transpose([gauss(x[:, j], seen[:, j]) for j in range(3)]),
    ),
    "gauss_ties": (
        "few",
        {"name": "rank_gauss", "epsilon": 0.01},
        lambda x, seen: gauss(x, seen, 0.01),
    ),
    "gauss_distinct": (
        "few",
        {"name": "rank_gauss", "uniquify": True},
        lambda x, seen: gauss(x, np.unique(seen)),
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
        # The manual gives this bound for a column with more values than its curve has points.
        bound = 0.007 if name == "gauss" else 1e-12
        np.testing.assert_allclose(columns[name], expected, rtol=1e-6, atol=bound, err_msg=name)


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
        ({"name": "bert_hf"}, ["bert_model"]),
        ({"name": "max_min_norm", "min_val": 60}, ["age", "60"]),
        ({"name": "standard", "sum": 0}, ["age", "sum"]),
        ({"name": "bucket_numerical", "bucket_cnt": 3}, ["range"]),
        ({"name": "max_min_norm", "out_dtype": "int8"}, ["int8", "fractions"]),
        ({"name": "rank_gauss", "inputs": [[2, 1]], "outputs": [[0, 1]]}, ["rising"]),
        ({"name": "to_categorical", "impute": "mean"}, ["most_frequent, or a category"]),
    ],
    ids=str,
)
def test_a_transform_that_cannot_work_is_rejected(transform, fragments, tables):
    tables.people["features"][0]["transform"] = transform
    assert_rejected(tables.attempt(), *fragments)


def feature_x(tables, values, kind="csv", **keys):
    tables.replace_people(values, kind, features=[{"feature_col": "x"} | keys])


def built_x(tables, **options):
    return tables.build(**options).columns["person"]["x"].tolist()


def categories(**keys):
    return {"transform": {"name": "to_categorical"} | keys}


def test_rank_gauss_gives_a_value_one_result_in_any_row_and_on_any_day(tables):
    values = np.random.default_rng(0).lognormal(size=6000).round(3)
    values[::2] = 0
    feature_x(tables, values.tolist(), transform={"name": "rank_gauss"})
    first = dict(zip(values, built_x(tables), strict=True))
    assert built_x(tables) == [first[value] for value in values]
    tables.next_day(sorted(values)[-50:])
    assert built_x(tables) == [first[value] for value in sorted(values)[-50:]]


@pytest.mark.parametrize(
    ("impute", "fill"),
    [("mean", [4, 25]), ("median", [2.5, 20]), ("most_frequent", [1, 20]), (-2, [-2, -2])],
)
def test_gaps_are_imputed_and_new_data_gets_the_same_values(impute, fill, tables):
    rows = [None, [1, 20], [1, None], [4, 20], [10, 10], [None, 50]]
    feature_x(tables, rows, "parquet", impute=impute)
    assert built_x(tables) == [fill, [1, 20], [1, fill[1]], [4, 20], [10, 10], [fill[0], 50]]
    tables.next_day([None, None], "parquet")
    assert built_x(tables) == [fill, fill]


def test_declared_values_are_gaps_and_scaling_follows_imputation(tables):
    keys = {"impute": "mean", "transform": {"name": "standard"}}
    feature_x(tables, [1, "?", -999, 3, "NA"], missing_values=["?", -999], **keys)
    np.testing.assert_allclose(built_x(tables), [[0.1], [0.2], [0.2], [0.3], [0.2]])


def test_a_category_is_imputed(tables):
    feature_x(
        tables, ["b", "a", "", "b", "?"], impute="most_frequent", missing_values="?", **categories()
    )
    assert built_x(tables) == [[0, 1], [1, 0], [0, 1], [0, 1], [0, 1]]
    tables.next_day(["a", "a", "", "new"])
    assert built_x(tables) == [[1, 0], [1, 0], [0, 1], [0, 0]]


def test_a_short_json_list_is_padded_only_when_asked(tables):
    feature_x(tables, [[1, 2], [3]], "json")
    assert_rejected(tables.attempt(), "row 2", '"impute": 0')
    tables.people["features"][0]["impute"] = 0
    assert built_x(tables) == [[1, 2], [3, 0]]


def test_values_that_were_not_validated_are_counted(tables):
    feature_x(tables, [1, "", "inf"])
    (person, _) = tables.build(no_feature_validate=True).manifest["node_types"]
    assert person["columns"][0]["not_finite"] == 2


@pytest.mark.parametrize(
    ("today", "tomorrow"),
    [
        ([1, 20], ["1.0", "20.00"]),
        ([False, True], ["FALSE", "True"]),
        ([0.00001, 2.5], ["1e-05", "2.50"]),
        (["caf\u00e9", "new york"], ["cafe\u0301", "new\u00a0york"]),
        (["blue", "red"], ["Blue", "RED"]),
        (["02134", "10001"], ["2134.0", "10001"]),
        ([False, True], ["0", "1"]),
    ],
    ids=str,
)
def test_a_category_keeps_its_column_however_the_next_file_spells_it(today, tomorrow, tables):
    feature_x(tables, today, "parquet", **categories())
    assert built_x(tables) == [[1, 0], [0, 1]]
    tables.next_day([*tomorrow, "7"])
    assert built_x(tables) == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("values", "places"),
    [
        (["1", "1.0", "NA", "2.1", "2.10"], [0, 0, None, 1, 2]),
        (["\u00e9", "e\u0301", "\\N", "NA", "f"], [2, 2, None, 0, 1]),
        (["a", "NaT", "Nat", "b"], [1, None, 0, 2]),
    ],
    ids=["numbers", "words", "no-time"],
)
def test_spellings_of_one_value_are_one_category_and_markers_are_none(values, places, tables):
    feature_x(tables, values, **categories())
    assert built_x(tables) == [[int(place == j) for j in range(3)] for place in places]


def test_a_mapping_that_fits_no_row_and_a_list_without_its_separator_are_rejected(tables):
    feature_x(tables, ["a|b", "b|c"] * 50, **categories(mapping={"a": 0, "b": 1}))
    assert_rejected(tables.attempt(), "'a|b'", "100 values")
    feature_x(tables, ["['a', 'b']", "['b']"], **categories())
    assert_rejected(tables.attempt(), "row 1", "separator")


def test_a_table_without_rows_keeps_its_fitted_transform(tables):
    tables.visits["features"][0]["transform"] = {"name": "max_min_norm"}
    (before,) = tables.build().manifest["relations"][0]["columns"]
    tables.use_fitted_description()
    tables.write("visits.csv", "who,where,hours\n")
    assert tables.build().manifest["relations"][0]["columns"] == [
        before | {"content_hash": "0" * 16}
    ]


def test_a_whole_number_in_a_description_may_be_a_float_or_text(tables):
    buckets = {"name": "bucket_numerical", "range": [0, 4]}
    for count in (2.0, "2"):
        feature_x(tables, [1, 3], transform=buckets | {"bucket_cnt": count})
        assert built_x(tables) == [[1, 0], [0, 1]]
    feature_x(tables, [1, 3], transform=buckets | {"bucket_cnt": 2.5})
    assert_rejected(tables.attempt(), "bucket_cnt", "whole number")


def test_booleans_as_words_and_as_digits_are_two_categories(tables):
    feature_x(tables, ["True", "0", "1", "false"], **categories())
    assert built_x(tables) == [[0, 1], [1, 0], [0, 1], [1, 0]]

"""The types and layouts that pandas, Spark, Arrow and h5py give Parquet and HDF5 files."""

import datetime
import uuid
from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import assert_rejected

DAY = 24 * 60 * 60
DAYS = [datetime.datetime(1970, 1, 2), datetime.datetime(9999, 1, 1)]
SECONDS = [DAY, 253370764800]
SPARK_VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def parquet(one, columns, **options):
    pq.write_table(pa.table(columns), one.path("n.parquet"), **options)
    return "n.parquet"


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pa.array(DAYS, pa.timestamp("ms")), SECONDS),
        (pa.array(DAYS, pa.timestamp("us")).cast(pa.timestamp("us", "Asia/Tokyo")), SECONDS),
        (pa.array([day.date() for day in DAYS]), SECONDS),
        (pa.array([1500, -2000], pa.duration("ms")), [1.5, -2]),
        (pa.array([datetime.time(0, 1), datetime.time(12)]), [60, DAY / 2]),
        (pa.array([Decimal("1.50"), Decimal("-2.25")]), [1.5, -2.25]),
        (
            pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8.0).reshape(2, 2, 2)),
            [[0, 1, 2, 3], [4, 5, 6, 7]],
        ),
        (
            pa.array([(1, None, None, [1, 2, 3]), (0, 3, [2], [7])], SPARK_VECTOR),
            [[1, 2, 3], [0, 0, 7]],
        ),
    ],
    ids=["timestamp", "zone", "date", "duration", "time", "decimal", "tensor", "spark-vector"],
)
def test_types_that_hold_numbers(column, values, one):
    assert one.read(parquet(one, {"id": [1, 2], "x": column}), "x", name="parquet")["x"] == values


def test_sparks_timestamps_past_the_year_2262(one):
    file = parquet(one, {"id": [1, 2], "x": DAYS}, use_deprecated_int96_timestamps=True)
    assert one.read(file, "x", name="parquet")["x"] == SECONDS


def test_wide_sparse_vectors_are_filled_in_slices(one):
    vectors = pa.array([(0, 100_000, [row], [row + 1]) for row in range(7)], SPARK_VECTOR)
    feature = {"feature_col": "x", "truncate_dim": 7}
    read = one.read(parquet(one, {"id": range(7), "x": vectors}), feature, name="parquet")
    assert read == {"id": list(range(7)), "x": np.diag(range(1, 8)).tolist()}
    wrong = pa.array([(0, 2, [2], [1])], SPARK_VECTOR)
    assert_rejected(
        one.attempt(parquet(one, {"id": [1], "x": wrong}), "x", name="parquet"), "index"
    )


@pytest.mark.parametrize("store_schema", [False, True])
def test_uuids_are_text(store_schema, one):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2**128 - 16)]
    column = pa.array([id_.bytes for id_ in ids], pa.uuid())
    file = parquet(one, {"id": column}, store_schema=store_schema)
    assert one.read(file, name="parquet")["id"] == [str(id_) for id_ in ids]


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_a_time_as_an_id_does_not_depend_on_its_unit(unit, one):
    file = parquet(one, {"id": pa.array(DAYS[:1], pa.timestamp(unit))})
    assert one.read(file, name="parquet")["id"] == ["1970-01-02 00:00:00"]


def test_lists_of_dictionary_values_in_several_row_groups(one):
    tags = pa.ListArray.from_arrays([0, 2, 3, 4], pa.array(list("abca")).dictionary_encode())
    file = parquet(one, {"id": [1, 2, 3], "t": tags}, row_group_size=1)
    feature = {"feature_col": "t", "transform": {"name": "to_categorical"}}
    assert one.read(file, feature, name="parquet")["t"] == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(9, 0, -4, name="id"), pd.RangeIndex(3), pd.Index([7, 3, 4])],
    ids=["named-range", "range", "unnamed"],
)
def test_a_data_frames_index_is_a_column(index, one):
    pd.DataFrame({"x": [1, 2, 3]}, index).to_parquet(one.path("n.parquet"), row_group_size=2)
    options = {"name": "parquet", "id_column": index.name or "index"}
    assert one.read("n.parquet", "x", **options) == {"id": list(index), "x": [1, 2, 3]}
    assert one.read("n.parquet", **options) == {"id": list(index)}


def test_hdf5_with_lzf_links_arrays_and_lists(one):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.integers(0, 50, (200, 8)), rng.integers(1, 90, 8), axis=1).astype("f")
    with h5py.File(one.path("other.h5"), "w") as file:
        file.create_dataset("packed", data=values, compression="lzf", shuffle=True, chunks=(64, 9))
    with h5py.File(one.path("n.h5"), "w") as file:
        ids = [f"n{i % 5}-{i}" for i in range(200)]
        file.create_dataset("id", data=ids, dtype=h5py.string_dtype(), compression="lzf")
        file["far"] = h5py.ExternalLink("other.h5", "packed")
        file.create_dataset("group/arrays", (200,), np.dtype(("i2", (2,))))[:] = values[:, :2]
        file["near"] = h5py.SoftLink("/group/arrays")
        file["alias"] = h5py.SoftLink("/group")
        lists = file.create_dataset("lists", (200,), h5py.vlen_dtype("f4"))
        for row in range(200):
            lists[row] = values[row, -3:]
        file["lost"] = h5py.ExternalLink("gone.h5", "packed")
    through = {"feature_col": "alias/arrays", "feature_name": "through"}
    assert one.read("n.h5", "far", "near", through, "lists", name="hdf5") == {
        "id": ids,
        "far": values.tolist(),
        "near": values[:, :2].tolist(),
        "through": values[:, :2].tolist(),
        "lists": values[:, -3:].tolist(),
    }
    assert_rejected(one.attempt("n.h5", "lost", name="hdf5"), "'lost'", "missing")


def test_a_virtual_dataset_needs_all_its_sources(one):
    def write_source(name, values):
        with h5py.File(one.path(name), "w") as file:
            file["x"] = np.array(values, "f")

    write_source("a.h5", [1, 2])
    write_source("b.h5", [0, 3, 4])
    whole, partial = h5py.VirtualLayout((4,), "f"), h5py.VirtualLayout((4,), "f")
    whole[:2] = partial[:2] = h5py.VirtualSource("a.h5", "x", (2,))
    whole[2:] = h5py.VirtualSource("b.h5", "x", (3,))[1:]
    with h5py.File(one.path("n.h5"), "w") as file:
        file["id"] = range(4)
        file.create_virtual_dataset("x", whole)
        file.create_virtual_dataset("gap", partial)
    assert one.read("n.h5", "x", name="hdf5")["x"] == [1, 2, 3, 4]
    assert_rejected(one.attempt("n.h5", "gap", name="hdf5"), "'gap'", "2 values")
    write_source("b.h5", [0, 3])
    assert_rejected(one.attempt("n.h5", "x", name="hdf5"), "'b.h5'")
    one.path("a.h5").unlink()
    assert_rejected(one.attempt("n.h5", "x", name="hdf5"), "'a.h5'", "missing")


def test_older_files_may_lack_a_column_that_is_imputed(one):
    pq.write_table(pa.table({"id": [1]}), one.path("t/0.parquet"))
    pq.write_table(pa.table({"id": [2], "x": [[3, 4]]}), one.path("t/1.parquet"))
    imputed = {"feature_col": "x", "impute": 0}
    assert one.read("t", imputed, name="parquet")["x"] == [[0, 0], [3, 4]]
    assert_rejected(one.attempt("t", "x", name="parquet"), "no column 'x'")
    assert_rejected(one.attempt("t", imputed | {"feature_col": "y"}, name="parquet"), "no column")


def test_the_fields_of_hdf5_records_are_columns(one):
    fields = [("id", h5py.string_dtype()), ("x", ">i2"), ("v", "f4", (2,)), ("s", "S3")]
    with h5py.File(one.path("n.h5"), "w") as file:
        file["t"] = np.array([("a", 1, (2, 3), b"7"), ("b", 4, (5, 6), b"8")], fields)
    read = one.read("n.h5", "x", "t/v", "s", name="hdf5")
    assert read == {"id": ["a", "b"], "x": [1, 4], "t/v": [[2, 3], [5, 6]], "s": [7, 8]}

"""Which files a description's names stand for, and in what order."""

import json
import os

import pandas as pd
import pytest
from program import assert_rejected


def write_ids(one, ids_by_name):
    for name, id_ in ids_by_name.items():
        one.write(name, f"id\n{id_}\n")


def test_names_keep_their_order_and_shards_are_sorted_by_number(one):
    write_ids(one, {"z.csv": 0, "t/part-2.csv": 1, "t/part-10.csv": 2, "a.csv": 3})
    one.write("t/_SUCCESS", "")
    one.write("t/.part-2.csv.crc", "x")
    for shards in ("t", "t/*", "t\\part-*.csv"):
        assert one.read(["z.csv", shards, "a.csv"])["id"] == [0, 1, 2, 3]


def test_partitioned_folders_give_their_rows_and_their_columns(one):
    frame = pd.DataFrame({"id": [1, 2, 3], "day": [2, 10, 10], "shop": ["a/b", "a/b", None]})
    frame.to_parquet(one.path("t"), partition_cols=["day", "shop"])
    frame[:1].assign(id=4, day=7, shop="c").to_parquet(one.path("t/more.parquet"))
    shops = {"name": "to_categorical", "mapping": {"a/b": 0, "c": 1}}
    features = ["day", {"feature_col": "shop", "transform": shops}]
    read = one.read("t", *features, name="parquet")
    assert sorted(zip(read["id"], read["day"], read["shop"], strict=True)) == [
        (1, 2, [1, 0]),
        (2, 10, [1, 0]),
        (3, 10, [0, 0]),
        (4, 7, [0, 1]),
    ]


def test_a_files_own_column_beats_its_folders(one):
    assert one.read(one.write("x=5/n.csv", "id,x\na,1\n"), "x")["x"] == [1]


def test_other_folders_beside_files_are_read_only_when_asked_for(one):
    write_ids(one, {"t/2024/1/a.csv": 1, "t/2024/2/a.csv": 2})
    assert one.read("t")["id"] == [1, 2]
    write_ids(one, {"t/_b.csv": 3, "t/c.csv": 4})
    assert_rejected(one.attempt("t"), "t/2024", "**")
    assert one.read("t/**")["id"] == [1, 2, 3, 4]
    assert sorted(one.read("t/**/*.csv")["id"]) == [1, 2, 3, 4]
    assert one.read("t/*.csv")["id"] == [3, 4]


def test_a_name_that_means_two_files_is_refused(one, tmp_path):
    write_ids(one, {"n.csv": 1, "january/n.csv": 2, "january/only.csv": 3})
    january = tmp_path / "january"
    assert_rejected(one.attempt("n.csv", cwd=january), str(january / "n.csv"), f"{tmp_path}/n.csv")
    assert one.read("only.csv", cwd=january)["id"] == [3]
    assert one.read("n.csv", cwd=tmp_path)["id"] == [1]


def test_a_table_that_is_not_all_there_is_refused(one):
    write_ids(one, {"t/a.csv": 1, "u/a.csv": 1, "u/_temporary/0/b.csv": 2})
    one.path("t/b.csv").symlink_to("gone.csv")
    assert_rejected(one.attempt("t"), "b.csv", "missing")
    assert_rejected(one.attempt("u"), "not finished")
    os.mkfifo(one.path("pipe"))
    assert_rejected(one.attempt("pipe"), "a pipe")


def write_delta(one, *commits):
    for id_, name in enumerate(["old", "kept one", "new", "uncommitted"]):
        pd.DataFrame({"id": [id_]}).to_parquet(one.path(f"t/day=1/{name}.parquet"))
    first = [{"protocol": {"minReaderVersion": 1}}, add("old"), add("kept%20one")]
    second = [add("new"), {"remove": {"path": "day=1/old.parquet"}}]
    for version, actions in enumerate([first, second, *commits]):
        one.write(f"t/_delta_log/{version:020}.json", "\n".join(map(json.dumps, actions)))


def add(name, **more):
    return {"add": {"path": f"day=1/{name}.parquet"} | more}


def test_a_delta_table_gives_its_live_rows(one):
    write_delta(one)
    for files in ("t", "t/day=1", "t/*/*.parquet"):
        assert one.read(files, name="parquet")["id"] == [1, 2]
    one.path(f"t/_delta_log/{0:020}.json").unlink()
    assert_rejected(one.attempt("t", name="parquet"), "Delta", "version 0")


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (add("new", deletionVector={"cardinality": 1}), "deletion vectors"),
        (add("lost"), "lost.parquet"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        ({"protocol": {"readerFeatures": ["catalogManaged"]}}, "catalogManaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_delta_table_whose_files_are_not_its_rows_is_refused(action, cause, one):
    write_delta(one, [action])
    assert_rejected(one.attempt("t", name="parquet"), "Delta", cause)


@pytest.mark.parametrize(
    ("marker", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")]
)
def test_other_tables_with_a_history_are_refused(marker, kind, one):
    pd.DataFrame({"id": [1]}).to_parquet(one.path("t/data/a.parquet"))
    one.write(f"t/{marker}", "{}")
    assert_rejected(one.attempt("t/data", name="parquet"), kind)


def test_databricks_replaced_and_uncommitted_files_are_left_out(one):
    names = [f"part-0-tid-{job}-a-c000.csv" for job in range(4)]
    write_ids(one, {f"t/{name}": job for job, name in enumerate(names)})
    for job in (1, 2, 3):
        one.write(f"t/_started_{job}", "")
    one.write("t/_committed_1", json.dumps({"added": [names[1]], "removed": []}))
    one.write("t/_committed_2", json.dumps({"added": [names[2]], "removed": [names[1]]}))
    assert one.read("t")["id"] == one.read("t/*.csv")["id"] == [0, 2]
    one.write("t/_committed_2", "[1]")
    assert_rejected(one.attempt("t"), "damaged")


def test_a_streams_uncommitted_files_are_left_out(one):
    write_ids(one, {f"t/day=1/part-{id_}.csv": id_ for id_ in range(3)})
    for log, id_ in (("9.compact", 0), ("10", 2)):
        entry = {"path": f"s3a://b/t/day=1/part-{id_}.csv", "action": "add"}
        one.write(f"t/_spark_metadata/{log}", f"v1\n{json.dumps(entry)}")
    assert one.read("t")["id"] == [0, 2]


def test_backups_are_skipped_and_what_may_be_a_copy_is_refused(one):
    write_ids(one, {"t/n.csv": 1, "t/n.csv.bak": 2, "t/n.csv~": 3})
    assert one.read("t")["id"] == one.read("t/n*")["id"] == [1]
    write_ids(one, {"t/n - Copy.csv": 4})
    assert_rejected(one.attempt("t"), "a copy of 'n.csv'")


def test_only_the_tables_own_folders_give_columns(one):
    write_ids(one, {"x=5/t/y=6/n.csv": 1})
    for files in ("x=5/t", "x=5/t/*/*.csv", "x=5/t/y=6", str(one.path("x=5/t/y=6/n.csv"))):
        assert one.read(files, "y")["y"] == [6]
        assert_rejected(one.attempt(files, "x"), "no column 'x'")


def test_a_key_that_comes_late_in_json_beats_its_folders(one):
    file = one.write("x=9/n.json", '{"id": 1}\n{"id": 2, "x": 5}\n')
    assert one.read(file, {"feature_col": "x", "impute": 0}, name="json")["x"] == [0, 5]


def test_a_table_without_ids_lines_up_only_with_one_that_is_partitioned_alike(one):
    for name, text in {
        "t/k=0": "id\n2",
        "t/k=1": "id\n1",
        "u/k=0": "x\n20",
        "u/k=1": "x\n10",
    }.items():
        one.write(f"{name}/a.csv", text)
    more = {"node_type": "n", "format": {"name": "csv"}, "features": [{"feature_col": "x"}]}
    one.more_nodes = [more | {"files": "u"}]
    assert one.read("t") == {"id": [2, 1], "x": [20, 10]}
    one.more_nodes = [more | {"files": one.write("x.csv", "x\n10\n20\n")}]
    assert_rejected(one.attempt("t"), "line up", "KEY=VALUE")

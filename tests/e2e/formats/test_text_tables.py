"""CSV and JSON as programs write them and people type them: read rightly, or refused."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from program import assert_rejected

PIECE = 1 << 20


def test_text_is_utf8_unless_a_mark_or_the_format_says_otherwise(one):
    text = "id\nKraków\nŁódź\n"
    expected = {"id": ["Kraków", "Łódź"]}
    file = one.write("n.csv", text.encode("cp1250"))
    assert_rejected(one.attempt(file), "n.csv", "line 2", "format.encoding")
    assert one.read(file, encoding="windows-1250") == expected
    assert_rejected(one.attempt(file, encoding="utf-8//IGNORE"), "encoding", "unknown")
    assert one.read(one.write(file, text.encode("utf-16")), encoding="latin-1") == expected
    assert_rejected(one.attempt(one.write(file, "id\n1\n".encode("utf-16-le"))), "format.encoding")
    assert_rejected(one.attempt(one.write(file, text.encode()[:-2])), "format.encoding")


def test_a_description_in_another_encoding_is_refused(tables):
    tables.write("other.json", '{"nodes": "Bürger"}', "cp1252")
    assert_rejected(tables.attempt(conf_file=tables.folder / "other.json"), "line 1", "UTF-8")


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
        out.writestr("n.csv", data)
    return archive.getvalue()


def with_arrow(codec):
    return lambda data: pa.compress(data, codec, asbytes=True)


@pytest.mark.parametrize(
    "pack",
    [gzip.compress, bz2.compress, lzma.compress, with_arrow("zstd"), with_arrow("lz4"), zipped],
    ids=["gzip", "bzip2", "xz", "zstd", "lz4", "zip"],
)
def test_compressed_text_is_read_whole_or_refused(pack, one):
    data = pack(b"id,x\n" + b"".join(b"%d,5\n" % i for i in range(300)))
    assert one.read(one.write("n", data), "x") == {"id": list(range(300)), "x": [5] * 300}
    assert_rejected(one.attempt(one.write("n", data[:-9]), "x"), "/n")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ('x,id\n1, "a, b"\n2,  "c" \n3,"d "\n', ["a, b", "c", "d "]),
        ('id,x\n"12\\"",1\nb,2\n"14\\"",3\n', ['12"', "b", '14"']),
        ('id,x\n"a\\\\b\\"",1\nb\\c,2\nc,3\n', ['a\\b"', "b\\c", "c"]),
        ('id,x\n"C:\\",1\n"a\\\\b",2\n"""",3\n', ["C:\\", "a\\\\b", '"']),
        ('id\tx\n"Almost\t1\n"Whole"\t2\n12" disc\t3\n', ['"Almost', '"Whole"', '12" disc']),
        ('id,x\n"Big" Al,1\nb,2\nc"d,3\n', ['"Big" Al', "b", 'c"d']),
        ('id,x\r\n"a\r\nb",1\r\n"a\nb",2\r\n"a\rb",3\r\n', ["a\r\nb", "a\nb", "a\rb"]),
        ("id,x\n7\u00a0,1\n\u200b8,\u00a02\n9\0\0,3\n\x1a", [7, 8, 9]),
        ('"id","x"\na,1\n\ufeff"id","x"\nb,2\nID, x\nc,3\n', ["a", "b", "c"]),
        ("# A graph\n# Nodes: 3\n# id\tx\na b\t1\n# id\tx\nb\t2\nc\t3\n", ["a b", "b", "c"]),
        ("# id x\n7\t1\n# more here\n8   2\n 9 3 \n", [7, 8, 9]),
        ("The id x report\n\nid;x\n7;1\n8;2\n9;3\n", [7, 8, 9]),
    ],
    ids=[
        "spaces-around-quotes",
        "backslash-quotes",
        "backslash-backslashes",
        "standard-backslashes",
        "tabs-without-quoting",
        "text-after-a-quote",
        "line-breaks-kept",
        "invisible-padding",
        "repeated-header",
        "comment-header",
        "comment-header-spaces",
        "title-that-names-the-columns",
    ],
)
def test_dialects(text, ids, one):
    assert one.read(one.write("n.csv", text), "x") == {"id": ids, "x": [1, 2, 3]}


@pytest.mark.parametrize(
    ("text", "fragments"),
    [
        ('id,x\n"a,1\n"b",2\nc,3\n', ["row 1", "quote", "format.quoting"]),
        ('id\tt\tx\na\t"Almost\t1\nb\t12"\t2\n', ["1 rows", "2 if", "format.quoting"]),
        ("id,x\na,1\nx,id\n2,b\n", ["row 2", "order of columns"]),
        ("a,1\nid,x\nb,2\n", ["line 2", "'a,1'"]),
        ('id,x\n"a\\\\b,c",1\n', ["'id'", "backslashes", "format.quoting"]),
        ("id,x\na,1.5\nb,2024-05-01\n", ["row 2", "a date among numbers"]),
        ("id,x\na,1\n#REF!,2\n", ["row 2", "spreadsheet"]),
        ("x," + "y" * (18 << 20) + ",id\n", ["longer than 16 MiB"]),
        ("id,x\na,1\n" + "y" * (18 << 20) + ",2\n", ["row 2", "longer than 16 MiB"]),
    ],
    ids=[
        "lost-quote",
        "two-readings",
        "other-header",
        "header-in-the-middle",
        "backslashes",
        "date",
        "error",
        "header",
        "row",
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(text, fragments, one):
    assert_rejected(one.attempt(one.write("n.csv", text), "x"), "n.csv", *fragments)


def test_quoting_can_be_named(one):
    file = one.write("n.csv", 'id\tt\tx\na\t"Almost\t1\nb\t12"\t2\n')
    assert one.read(file, "x", quoting="none") == {"id": ["a", "b"], "x": [1, 2]}
    assert one.read(file, "x", quoting="doubled") == {"id": ["a"], "x": [2]}
    assert_rejected(one.attempt(file, name="json", quoting="none"), "quoting", "CSV")


def test_a_row_that_equals_a_header_of_numbers_is_data(one):
    assert one.read(one.write("n.csv", "0,1\n0,1\n2,3\n"), "1", id_column="0")["id"] == [0, 2]


@pytest.mark.parametrize("shift", range(0, 12, 3))
def test_cells_that_span_pieces_of_the_file(shift, one):
    ids = [f'é{i}\r\n"\\' for i in range(3)]
    rows = "".join('"' + id_.replace("\\", "\\\\").replace('"', '\\"') + '",\r\n' for id_ in ids)
    text = 'id,t\r\n"a",' + "y" * (PIECE - 13 - shift) + "\r\n" + rows
    assert one.read(one.write("n.csv", text))["id"] == ["a", *ids]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('id,x\na,"1,200.5"\nb,"15,000"\nc,\u22122\n', [1200.5, 15000, -2]),
        ('id,x\na,"1,200"\nb,35\nc,"1,234,567"\n', [1200, 35, 1234567]),
        ("id;w;x\na;1;1.200\nb;2;35\nc;2,5;15.000\n", [1200, 35, 15000]),
        ("id;w;x\na;0.5;1.200\nb;2;35\nc;2;15.000\n", [1.2, 35, 15]),
        ("id;x\na;1.200\nb;1\u202f234,5\nc;-0,25\n", [1200, 1234.5, -0.25]),
        ("id\tx\na\t1.200\nb\t35\nc\t2.125\n", [1.2, 35, 2.125]),
        (
            "id,x\na,1970-01-02\nb,1970/01/01 00:01:00.5 UTC\nc,1970-01-01T01:00+01\n",
            [86400, 60.5, 0],
        ),
        ('id,x\na,"[1, 2]"\nb,"[3.5, 4]"\nc,"[5, 6]"\n', [[1, 2], [3.5, 4], [5, 6]]),
    ],
    ids=str,
)
def test_numbers_as_they_are_spelled(text, values, one):
    assert one.read(one.write("n.csv", text), "x")["x"] == values


def test_a_number_with_two_readings_needs_the_decimal_mark(one):
    file = one.write("n.csv", "id;x\na;1.200\nb;35\n")
    assert_rejected(one.attempt(file, "x"), "row 1", "'1.200'", "format.decimal")
    assert one.read(file, "x", decimal=",")["x"] == [1200, 35]
    assert one.read(file, "x", decimal=".")["x"] == [1.2, 35]
    one.write(file, 'id,x\na,"1,5"\n')
    assert_rejected(one.attempt(file, "x"), "'1,5'", "format.decimal", "separator")
    assert one.read(file, "x", decimal=",")["x"] == [1.5]


def test_a_decimal_comma_far_down_decides_for_the_first_rows(one):
    file = one.write("n.csv", f"id;t;x\na;;1.200\nb;{'y' * PIECE};3\nc;{'y' * PIECE};0,5\n")
    assert one.read(file, "x")["x"] == [1200, 3, 0.5]


def test_lists_of_categories_as_pandas_writes_them(one):
    pd.DataFrame({"id": [1, 2, 3], "t": [["a", "b, c"], ["b, c"], []]}).to_csv(one.path("n.csv"))
    feature = {"feature_col": "t", "transform": {"name": "to_categorical", "separator": ","}}
    assert one.read("n.csv", feature, id_column="index") == {
        "id": [0, 1, 2],
        "t": [[1, 1], [0, 1], [0, 0]],
    }


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('y\n1\n""\n3\n', [1, np.nan, 3]),
        ("y\n1\n\n3\n\n", [1, np.nan, 3]),
        ("y\r\n1\r\n2\r\n\r\n\r\n", [1, 2, np.nan]),
        ("y\n\n1\n\n2\n\n3\n\n", [1, 2, 3]),
        ("y,z\n1,1\n,\n3,3\n,\n", [1, np.nan, 3]),
    ],
    ids=repr,
)
def test_blank_rows_are_missing_values_where_a_table_without_ids_needs_them(text, labels, one):
    label = {"label_col": "y", "task_type": "regression"}
    more = {"node_type": "n", "format": {"name": "csv"}, "files": one.write("y.csv", text)}
    one.more_nodes.append(more | {"labels": [label]})
    np.testing.assert_equal(one.read(one.write("n.csv", "id\na\n\nb\nc\n"))["y"], labels)


def test_json_records_that_differ(one):
    lines = ['{"id": 1, "x": 2, "far": -Infinity}', '{"ID": 2, "X": -3, "far": Infinity}']
    file = one.write("n.json", "\n".join(lines))
    twice = {"feature_col": "X", "feature_name": "again"}
    assert one.read(file, "x", twice, name="json") == {"id": [1, 2], "x": [2, -3], "again": [2, -3]}


def test_spark_vectors_in_json(one):
    vectors = [{"type": 1, "values": [1, 2]}, {"type": 0, "size": 2, "indices": [1], "values": [7]}]
    records = [{"x": vector, "id": row} for row, vector in enumerate(vectors)]
    assert one.read(one.write("n.json", json.dumps(records)), "x", name="json")["x"] == [
        [1, 2],
        [0, 7],
    ]
    pd.DataFrame({"id": [1, 2]}).to_json(one.path("n.json"))
    assert_rejected(one.attempt("n.json", name="json"), "'id'", "orient='records'")


def test_sparks_parts_may_be_empty_or_leave_out_a_null_column(one):
    one.write("c/part-00000.csv", "")
    one.write("c/part-00001.csv", "id\n1\n")
    assert one.read("c")["id"] == [1]
    assert_rejected(one.attempt(one.write("n.csv", "")), "is empty")
    one.write("j/part-00000.json", '{"id": 1}\n')
    one.write("j/part-00001.json", '{"id": 2, "t": "a"}\n')
    feature = {"feature_col": "t", "transform": {"name": "to_categorical"}}
    assert one.read("j", feature, name="json")["t"] == [0, 1]
    assert_rejected(one.attempt("j", feature | {"feature_col": "u"}, name="json"), "no column 'u'")


def test_json_with_thousands_of_keys(one):
    names = [f"gene_{i}" for i in range(5000)]
    file = one.write("n.json", json.dumps({"id": 1} | {n: i for i, n in enumerate(names)}))
    wide = {"feature_col": names, "feature_name": "x"}
    assert one.read(file, wide, name="json")["x"] == [list(range(5000))]

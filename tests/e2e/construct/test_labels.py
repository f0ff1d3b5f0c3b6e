"""Classes, missing labels and splits, and the keys of a description that concern them."""

import pytest
from program import assert_rejected

NONE = -(2**31)
LABEL = {"label_col": "x", "task_type": "classification", "split_pct": [1, 0, 0]}


def label_x(tables, values, kind="csv", **keys):
    tables.replace_people(values, kind, labels=[LABEL | keys])
    return tables.people["labels"][0]


def built(tables):
    """The names of the classes, the labels, and the rows that are trained on."""
    graph = tables.build()
    names = graph.manifest["node_types"][0]["columns"][0].get("class_names")
    return names, graph.columns["person"]["x"].tolist(), graph.splits["person"]["train_mask"]


def test_na_is_a_class_in_a_typed_file_and_ambiguous_in_csv(tables):
    label_x(tables, ["EU", "NA", None], "parquet")
    assert built(tables) == (["EU", "NA"], [[0], [1], [NONE]], [0, 1])
    label = label_x(tables, ["EU", "NA", "\\N", "NA"])
    assert_rejected(tables.attempt(), "row 2", "'NA' (2 in all)", "missing_values", "classes")
    label["classes"] = ["NA", "EU"]
    assert built(tables) == (["NA", "EU"], [[1], [0], [NONE], [0]], [0, 1, 3])


@pytest.mark.parametrize(
    "values", [["a", "unknown", "b"], [0, "unknown", 1], [0, -1.0, 1]], ids=str
)
def test_declared_values_are_no_label(values, tables):
    label_x(tables, values, missing_values=["unknown", -1])
    assert built(tables)[1:] == ([[0], [NONE], [1]], [0, 2])


def test_classes_that_differ_only_in_case_must_be_listed(tables):
    label = label_x(tables, ["Échec", "ok", "échec", "e\u0301chec"])
    assert_rejected(tables.attempt(), "'Échec'", "'échec'", "classes")
    label["classes"] = ["ok", "échec"]
    assert built(tables)[1] == [[1], [0], [1], [1]]
    label["classes"] = ["ok", "échec", "Échec"]
    assert built(tables)[1] == [[2], [0], [1], [1]]


def test_a_huge_class_number_is_rejected_unless_it_is_listed(tables):
    label = label_x(tables, [5, 2_000_000_000])
    assert_rejected(tables.attempt(), "row 2", "1048575")
    label["classes"] = [2_000_000_000, 5]
    assert built(tables)[1] == [[1], [0]]


@pytest.mark.parametrize(
    ("kind", "values", "keys", "names"),
    [
        ("csv", ["jazz|folk", "folk", "", "soul"], {"separator": "|"}, ["folk", "jazz", "soul"]),
        ("parquet", [["jazz", "folk"], ["folk"], None, ["soul"]], {}, ["folk", "jazz", "soul"]),
        ("json", [[9, 2], [2], None, [10]], {}, ["2", "9", "10"]),
    ],
    ids=str,
)
def test_a_row_may_list_its_classes(kind, values, keys, names, tables):
    label_x(tables, values, kind, **keys)
    assert built(tables) == (names, [[1, 1, 0], [1, 0, 0], [NONE] * 3, [0, 0, 1]], [0, 1, 3])
    tables.next_day(values[3:], kind)
    assert built(tables) == (names, [[0, 0, 1]], [0])


def test_an_empty_list_has_none_of_the_classes_and_classes_may_name_a_vector(tables):
    label_x(tables, [["a", "b"], []], "parquet")
    assert built(tables) == (["a", "b"], [[1, 1], [0, 0]], [0, 1])
    label_x(tables, ["1;1", "0;0"], separator=";", classes=["a", "b"])
    assert built(tables) == (["a", "b"], [[1, 1], [0, 0]], [0, 1])


def test_a_partly_known_row_is_in_a_split_and_a_short_one_is_rejected(tables):
    label_x(tables, ["nan;1", "0;1", "nan;nan"], separator=";")
    assert built(tables)[1:] == ([[NONE, 1], [0, 1], [NONE, NONE]], [0, 1])
    label_x(tables, [[0, 1, 1], [1, 0]], "json")
    assert_rejected(tables.attempt(), "row 2", "fewer")


@pytest.mark.parametrize("mask", ["train_mask", "is_train"])
def test_masks_are_the_splits_of_a_label_that_asks_for_none(mask, tables):
    del tables.people["labels"][0]["split_pct"]
    more = {"node_type": "person", "masks": [mask]}
    tables.spec["nodes"].append(more | tables.save("masks.csv", {mask: [1, 0, 0, 1]}))
    assert tables.build().splits["person"] == {mask: [0, 3]}


def list_splits(tables, label, **members):
    for split, lines in members.items():
        tables.write(f"{split}.json", lines)
    label["custom_split_filenames"] = {split: f"{split}.json" for split in members}


def test_only_a_listed_test_split_may_lack_labels_and_no_node_is_in_two(tables):
    label = label_x(tables, [0, 1, "", ""])
    list_splits(tables, label, train="0\n1\n", test="2\n")
    assert tables.build().splits["person"]["test_mask"] == [2]
    list_splits(tables, label, train="0\n2\n3\n")
    assert_rejected(tables.attempt(), "row 3", "train_mask", "2 such")
    list_splits(tables, label, train="0\n1\n", test="2\n1\n0\n")
    assert_rejected(tables.attempt(), "test.json, row 2", "two splits", "2 such")


def test_a_pair_in_two_splits_needs_an_edge_for_each_that_nothing_tells_apart(tables):
    label = {"task_type": "link_prediction"}
    tables.visits["labels"] = [label]
    list_splits(tables, label, train='["zoë", 10]\n["7", 10]\n', test='["zoë", 10]\n')
    assert_rejected(tables.attempt(), "test.json, row 1", "two splits", "masks")
    del tables.visits["features"]
    splits = tables.build().splits["person,visits,place"]
    assert splits == {"train_mask": [0, 2], "val_mask": [], "test_mask": [3]}
    list_splits(tables, label, train='["7", 10]\n', valid='["7", 10]\n')
    assert_rejected(tables.attempt(), "valid.json, row 1", "two splits")


def test_a_feature_records_the_label_that_it_was_made_from(tables):
    features = [
        {"feature_col": "x", "transform": {"name": "to_categorical"}},
        {"feature_col": ["id", "X"], "feature_name": "joined"},
        {"feature_col": "id"},
    ]
    tables.replace_people([1, 0, 1], features=features, labels=[LABEL])
    for name, values in {"copy": [1.0, 0.0, 1.0], "other": [1, 1, 1]}.items():
        more = {"node_type": "person", "features": [{"feature_col": "x", "feature_name": name}]}
        tables.spec["nodes"].append(more | tables.save(f"{name}.csv", {"x": values}))
    columns = tables.build().manifest["node_types"][0]["columns"]
    assert [(column["name"], column["width"]) for column in columns].count(("x", 2)) == 1
    leaking = {column["name"] for column in columns if "person:x" in column.get("made_from", [])}
    assert leaking == {"x", "joined", "copy"}


def test_one_column_serves_a_regression_and_a_classification(tables):
    regression = LABEL | {"task_type": "regression", "mask_field_names": ["a", "b", "c"]}
    tables.replace_people([3, 1], labels=[regression, LABEL])
    assert tables.build().manifest["node_types"][0]["columns"][0]["classes"] == [1, 3]
    tables.replace_people(["u", "v"], labels=[LABEL, regression])
    assert_rejected(tables.attempt(), "holds names")


@pytest.mark.parametrize(
    ("change", "fragment"),
    [
        ({"labels": [LABEL | {"task_type": "regression", "classes": ["1", "0"]}]}, "no effect"),
        ({"labels": [LABEL | {"custom_split_filenames": {}}]}, "name the files"),
        (
            {"labels": [LABEL, LABEL | {"classes": ["1", "0"], "mask_field_names": list("abc")}]},
            "two labels",
        ),
        (
            {
                "features": [
                    {"feature_col": "x", "truncate_dim": 1, "transform": {"name": "to_categorical"}}
                ]
            },
            "no effect",
        ),
        (
            {
                "features": [
                    {
                        "feature_col": "x",
                        "out_dtype": "int8",
                        "transform": {"name": "no-op", "out_dtype": "float16"},
                    }
                ]
            },
            "another value",
        ),
    ],
    ids=str,
)
def test_a_key_that_would_be_ignored_is_rejected(change, fragment, tables):
    tables.replace_people([0, 1], **change)
    assert_rejected(tables.attempt(), fragment)


def test_gsprocessings_keys_take_effect_or_are_rejected(tables):
    def data(name, **columns):
        return {"format": "csv", "files": [tables.save(name, columns)["files"]]}

    arguments = {"imputer": "median", "normalizer": "min-max"}
    feature = {"column": "age", "transformation": {"name": "numerical", "kwargs": arguments}}
    feature["data"] = data("ages.csv", n=[1, 2, 3], age=[10, "", 30])
    nodes = {"column": "n", "data": data("n.csv", n=[1, 2, 3]), "features": [feature]}
    ends = {"source": {"column": "a", "type": "n"}, "dest": {"column": "b", "type": "n"}}
    edges = ends | {"relation": {"type": "r"}, "data": data("e.csv", a=[1], b=[2])}
    tables.spec = {"version": "gsprocessing-v1.0", "graph": {"nodes": [nodes], "edges": [edges]}}
    assert tables.build().columns["_N"]["age"].ravel().tolist() == [0, 0.5, 1]
    arguments["normaliser"] = arguments.pop("normalizer")
    assert_rejected(tables.attempt(), "'normaliser'", "'normalizer'")


@pytest.mark.parametrize(
    "cells",
    [
        ["['a', 'é']", "['é']", "[]"],
        ["('a', 'é')", "('é',)", "()"],
        ["{'a', 'é'}", "{'é'}", "set()"],
        ["['a' 'é']", "[np.str_('é')]", "[]"],
        ['["a","\\u00e9"]', "['\\xe9']", "[]"],
        ["[a, é]", "[é]", "[]"],
        ["{a,é}", '{"é"}', "{}"],
    ],
    ids=["list", "tuple", "set", "numpy", "escapes", "spark", "postgres"],
)
def test_printed_lists_give_their_items(cells, tables):
    label_x(tables, [*cells, ""], separator=",")
    assert built(tables) == (["a", "é"], [[1, 1], [0, 1], [0, 0], [NONE] * 2], [0, 1, 2])
    label_x(tables, cells)
    assert_rejected(tables.attempt(), "row 1", "separator")


def test_a_name_in_brackets_and_the_letter_f_are_names(tables):
    label_x(tables, ["(none listed)", "[a]|[b]"], separator="|")
    assert built(tables)[0] == ["(none listed)", "[a]", "[b]"]
    label_x(tables, ["[deleted]", "f", "(0, 5]"])
    assert built(tables)[0] == ["(0, 5]", "[deleted]", "f"]


def test_a_split_in_a_text_file_of_any_name(tables):
    label = label_x(tables, [0, 1, 0])
    tables.write("train.txt", "0\n2\n")
    label["custom_split_filenames"] = {"train": "train.txt"}
    assert built(tables)[2] == [0, 2]
    label["custom_split_filenames"]["column"] = "0"
    assert_rejected(tables.attempt(), "a header or an id")
    tables.write("train.txt", "who\n1\n")
    label["custom_split_filenames"]["column"] = "who"
    assert built(tables)[2] == [1]

"""An id is one node however it is spelled, and what is no id becomes no node."""

import numpy as np
import pytest
from program import assert_rejected

RELATION = "person,visits,place"


def visit(tables, places, kind="csv", people=None):
    columns = {"who": people or ["bo"] * len(places), "where": places}
    tables.visits |= tables.save(f"visits.{kind}", columns | {"hours": list(range(len(places)))})


def list_places(tables, ids, kind="csv"):
    entry = {"node_type": "place", "node_id_col": "id"}
    tables.spec["nodes"][1:] = [entry | tables.save(f"places.{kind}", {"id": ids})]


@pytest.mark.parametrize("has_table", [False, True])
@pytest.mark.parametrize(
    ("kind", "places"),
    [
        ("csv", ["11.0", "", "12.0"]),
        ("csv", [11, "NA", 12]),
        ("csv", [11, "\\N", "1.2E1"]),
        ("parquet", [11, None, 12]),
        ("parquet", [11.0, float("nan"), 12.0]),
        ("json", [11, "NA", 12]),
    ],
    ids=str,
)
def test_an_edge_without_an_end_is_rejected_or_skipped(kind, places, has_table, tables):
    visit(tables, places, kind)
    if has_table:
        list_places(tables, [11, 12])
    assert_rejected(tables.attempt(), "row 2", "1 of rows 1 to 3", "--skip-nonexist-edges")
    graph = tables.build(skip_nonexist_edges=True)
    assert [int(id_) for id_ in graph.ids["place"]] == [11, 12]
    assert [int(place) for _, place in graph.edges[RELATION]] == [11, 12]
    assert graph.columns[RELATION]["hours"].ravel().tolist() == [0, 2]


def test_na_is_an_id_where_a_typed_file_a_table_or_the_description_says_so(tables):
    visit(tables, ["DE", "NA"], "parquet")
    assert tables.build().ids["place"] == ["DE", "NA"]
    visit(tables, ["DE", "NA", "-"])
    assert_rejected(tables.attempt(), "row 2", "'NA'")
    tables.visits["missing_values"] = ["-"]
    assert tables.build(skip_nonexist_edges=True).ids["place"] == ["DE", "NA"]
    del tables.visits["missing_values"]
    list_places(tables, ["NA", "DE", "-"])
    assert len(tables.build().edges[RELATION]) == 3


@pytest.mark.parametrize(
    "forms",
    [("e\u0302\u0323", "\u00ea\u0323", "\u1ec7"), ("a\u00a0b", "a b", "a\u202fb")],
    ids=["accents", "spaces"],
)
def test_unicode_forms_are_one_node_in_the_users_own_spelling(forms, tables):
    visit(tables, list(forms))
    assert tables.build().ids["place"] == [forms[0]]
    list_places(tables, ["x", forms[0]])
    assert tables.build().edges[RELATION] == [("bo", forms[0])] * 3
    list_places(tables, ["x", *forms])
    assert_rejected(tables.attempt(), "row 3", "another Unicode form")


def test_ids_written_as_floats(tables):
    visit(tables, [7])
    list_places(tables, ["7.0", "x"], "parquet")
    assert tables.build().edges[RELATION] == [("bo", "7.0")]
    list_places(tables, ["7", "7.0"])
    assert_rejected(tables.attempt(), "come twice")
    list_places(tables, [7, 2**53])
    tables.write("visits.csv", "who;where;hours\nbo;7.000;1\n")
    assert_rejected(tables.attempt(), "'7.000'")
    visit(tables, [f"{2**53}.0"])
    assert_rejected(tables.attempt(), "lost digits")


@pytest.mark.parametrize("places", [["a", "b", "Grand Total"], [*range(12), "Yhteensä"]], ids=str)
def test_a_row_of_totals_is_no_node(places, tables):
    visit(tables, places)
    assert_rejected(tables.attempt(), f"row {len(places)}", "totals")
    visit(tables, [places[-1], *places])
    assert places[-1] in tables.build().ids["place"]
    list_places(tables, places)
    tables.spec["nodes"][1]["files"] = ["places.csv", tables.save("z.csv", {"id": ["z"]})["files"]]
    assert_rejected(tables.attempt(), "places.csv", "totals")


@pytest.mark.parametrize("name", ["Persons", "customer"])
def test_a_node_type_under_two_names_is_rejected(name, tables):
    tables.visits["relation"][0] = name
    assert_rejected(tables.attempt(), "'person'", f"'{name}'", "Spell them alike")
    visit(tables, [1], people=["someone"])
    tables.visits["relation"][0] = "robot"
    assert tables.build().ids["robot"] == ["someone"]


def test_a_further_table_of_nodes_is_joined_by_id(tables):
    def further(name, columns, **keys):
        entry = {"node_type": "person", "node_id_col": "id"} | keys
        return entry | tables.save(name, columns)

    label = {"label_col": "y", "task_type": "regression", "split_pct": [0, 0, 0]}
    heights = {"id": ["7", "zoë", "bo", "007"], "h": [4, 1, 3, 2]}
    tables.spec["nodes"] += [
        further("h.csv", heights, features=[{"feature_col": "h"}]),
        further(
            "y.csv", {"id": ["bo", "007"], "y": [3, 2], "m": [1, 0]}, labels=[label], masks="m"
        ),
    ]
    graph = tables.build(num_parts=2)
    assert graph.columns["person"]["h"].ravel().tolist() == [1, 2, 3, 4]
    np.testing.assert_equal(graph.columns["person"]["y"].ravel(), [np.nan, 2, 3, np.nan])
    assert graph.splits["person"]["m"] == [2]
    tables.save("h.csv", {"id": ["7", "zoë", "bo"], "h": [4, 1, 3]})
    assert_rejected(tables.attempt(), "no row for 1", "'007'")
    tables.save("h.csv", heights | {"id": ["7", "zoë", "bo", "7"]})
    assert_rejected(tables.attempt(), "row 4", "come before")


@pytest.mark.parametrize("has_table", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "who;where;hours\nbo;100000,0;1\nbo;7,0;1\n",
        "who,where,hours\nbo,100000.000,0.500\nbo,7.000,1.000\n",
        "who,where,hours\nbo,1e+05,1\nbo,7,1\n",
        f"who,where,hours\nbo,{1e5:.18e},1\nbo,{7:.18e},1\n",
    ],
    ids=["decimal-comma", "three-decimals", "r", "savetxt"],
)
def test_whole_numbers_are_one_node_in_any_format_for_floats(text, has_table, tables):
    visit(tables, [7, 100000])
    tables.write("more.csv", text)
    tables.visits["files"] = ["visits.csv", "more.csv"]
    if has_table:
        list_places(tables, [7, 100000])
    assert [place for _, place in tables.build().edges[RELATION]] == [7, 100000, 100000, 7]


@pytest.mark.parametrize(
    ("places", "ids"),
    [
        (["7.0", "guest", "7", "007"], ["007", "7", "guest"]),
        (["2024-01-31", "2024-01-31 00:00:00", "2024-01-31T00:00:00.000Z"], ["2024-01-31"]),
    ],
    ids=["numbers-among-words", "times"],
)
def test_spellings_of_one_value_are_one_node(places, ids, tables):
    visit(tables, places)
    assert tables.build().ids["place"] == ids


@pytest.mark.parametrize(
    ("places", "fragment"),
    [
        (["250", "250.0", "250.1"], "two spellings"),
        (["1,234", "1234"], "two spellings"),
        (["1.2345678901234568E18"], "rounded"),
        (["1.23457e+06"], "rounded"),
        (["#SPILL!"], "spreadsheet"),
    ],
    ids=str,
)
def test_an_id_that_may_be_another_is_rejected(places, fragment, tables):
    visit(tables, places)
    assert_rejected(tables.attempt(), fragment)

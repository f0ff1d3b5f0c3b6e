"""What a description or a flag has wrong is refused before any table is read."""

import json

import pytest
from people import PEOPLE
from program import assert_rejected, attempt

LINK = {"task_type": "link_prediction"}
BACKWARDS = {"name": "max_min_norm", "min_val": 5, "max_val": 1}


@pytest.fixture
def flawed(tables):
    """Reading the first table would end in another error."""
    tables.write("people.csv", PEOPLE + "bo,20,a,1\n")
    return tables


@pytest.mark.parametrize(
    ("change", "fragment"),
    [
        ({"features": [{"feature_col": "hours"}] * 2}, "already has a feature"),
        ({"labels": [LINK, LINK]}, "already has a split"),
        ({"features": [{"feature_col": "hours", "transform": BACKWARDS}]}, "less than max_val"),
    ],
    ids=["features", "splits", "range"],
)
def test_a_description_that_contradicts_itself(change, fragment, flawed):
    flawed.visits |= change
    assert_rejected(flawed.attempt(), fragment)


def test_a_reverse_relation_that_is_there_already(flawed):
    flawed.spec["edges"].append(flawed.visits | {"relation": ["place", "visits-rev", "person"]})
    assert_rejected(flawed.attempt(add_reverse_edges=True), "already hold")


def test_an_assignment_without_a_column_or_a_file(flawed):
    flawed.write("parts.csv", "id,part\n")
    assert_rejected(flawed.attempt(assignment=flawed.folder / "parts.csv"), "'node_type'")
    flawed.write("parts/person.txt", "0\n")
    assert_rejected(flawed.attempt(assignment=flawed.folder / "parts"), "place.txt")


def test_a_misspelt_label_field(flawed):
    flawed.write("graph.json", json.dumps(flawed.spec))
    places = {"filepath": flawed.folder, "output": flawed.folder / "out"}
    result = attempt("partition", dataset="people", nlabel_field="person:gruop", **places)
    assert_rejected(result, "--nlabel-field", "'gruop'", "'group'")

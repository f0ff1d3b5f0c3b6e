"""Titles, second headers and footers are told from rows, and no row is taken for one of them."""

import pytest
from program import assert_rejected

NUMBERED = "id,x\n" + "".join(f"{i},1\n" for i in range(12))


@pytest.mark.parametrize(
    "text",
    [
        "ann,b,1\ncy,a,\nid,t,x\ntom,a,3\n",
        "cy,a,\nid,t,x\ntom,a,3\n",
        "1,2\n\nid,x\n5,6\n",
        "a,2\nb,3\n\nid,x\nc,6\n",
        "id,t\na,b\nid,t,x\nc,d,1\n",
        "1 2\n# id x\n3 4\n",
    ],
    ids=repr,
)
def test_rows_above_the_header_are_refused(text, one):
    assert_rejected(one.attempt(one.write("n.csv", text), "x"), "looks like a row")


@pytest.mark.parametrize(
    "text",
    [
        "Report,\nAuthor,Ann\nMonth,May\n\nid,x\n7,1\n8,2\n",
        "Keys,,Values,\nid,t,x,y\n7,a,1,0\n8,b,2,0\n",
        "id,x\n--,-\n7,1\nid,x\n--,-\n8,2\n",
        "id,x\n7,1\nI_D,X\n8,2\n",
    ],
    ids=repr,
)
def test_notes_rules_and_respelt_headers_are_skipped(text, one):
    assert one.read(one.write("n.csv", text), "x") == {"id": [7, 8], "x": [1, 2]}


def test_a_row_that_may_be_the_header_or_data_is_refused(one):
    one.write("link.csv", "A,B\nc,b\na,b\n")
    assert_rejected(one.attempt(one.write("n.csv", "id\na\nc\n")), "row 2", "the header again")


@pytest.mark.parametrize(
    "text",
    [
        "id,x\na,1\nb,2\nTotal,3\nMean,1.5\n",
        "id,x\na,1\nAll,1\n",
        NUMBERED + "Total,12\nPer head,1\n",
        NUMBERED + "Subtotal,12\n12,1\n",
    ],
    ids=["two-footers", "margins", "any-word-after-totals", "subtotal"],
)
def test_totals_are_no_nodes_unless_the_column_is_text(text, one):
    assert_rejected(one.attempt(one.write("n.csv", text)), "totals", "text_columns")
    ids = [line.split(",")[0] for line in text.splitlines()[1:]]
    assert one.read("n.csv", text_columns=["id"])["id"] == ids
    assert_rejected(one.attempt("n.csv", text_columns=["di"]), "text_columns", "'di'")


def test_a_firm_called_total_is_a_node(one):
    assert one.read(one.write("n.csv", "id\nShell\nTotal\nBP\n"))["id"] == ["Shell", "Total", "BP"]

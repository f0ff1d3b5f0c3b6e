import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import assert_rejected, attempt, construct, info, squall
from stored import StoredGraph

PEOPLE = "id,age,tags,group\nzoë,20,b|a,1\n007,30,,0\nbo,60,c,\n7,40,a,2\n"
VISITS = "who,where,hours\nzoë,10,1.5\n007,-3,2\n7,10,0.25\nzoë,10,4\n"


class Tables:
    """Two CSV files and their description, for a test to change and build."""

    def __init__(self, folder):
        self.folder = folder
        self.write("people.csv", PEOPLE)
        self.write("visits.csv", VISITS)
        self.people = {
            "node_type": "person",
            "node_id_col": "id",
            "format": {"name": "csv"},
            "files": ["people.csv"],
            "features": [
                {"feature_col": "age", "transform": {"name": "max_min_norm"}},
                {"feature_col": "tags", "transform": {"name": "to_categorical", "separator": "|"}},
            ],
            "labels": [
                {"label_col": "group", "task_type": "classification", "split_pct": [1, 0, 0]}
            ],
        }
        self.visits = {
            "relation": ["person", "visits", "place"],
            "source_id_col": "who",
            "dest_id_col": "where",
            "format": {"name": "csv"},
            "files": "visits.csv",
            "features": [{"feature_col": "hours"}],
        }
        self.spec = {"nodes": [self.people], "edges": [self.visits]}

    def write(self, name, text, encoding="utf-8"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text.encode(encoding))

    def attempt(self, **options):
        self.write("spec.json", json.dumps(self.spec))
        files = {"conf_file": self.folder / "spec.json", "output_dir": self.folder / "out"}
        return attempt("construct", **files | {"graph_name": "g"} | options)

    def build(self, **options):
        result = self.attempt(**options)
        assert result.returncode == 0, result.stderr
        return StoredGraph(self.folder / "out" / "g.json")


@pytest.fixture
def tables(tmp_path):
    return Tables(tmp_path)


def test_the_graph_holds_what_the_tables_say(tables):
    graph = tables.build(num_parts=2, add_reverse_edges=True)
    assert graph.ids == {"person": ["zoë", "007", "bo", "7"], "place": [-3, 10]}
    visits = [("zoë", 10), ("007", -3), ("7", 10), ("zoë", 10)]
    assert graph.edges == {
        "person,visits,place": visits,
        "place,visits-rev,person": [(b, a) for a, b in visits],
    }
    people = graph.columns["person"]
    assert people["age"].ravel().tolist() == [0, 0.25, 1, 0.5]
    assert people["tags"].tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0]]
    assert people["group"][[0, 1, 3], 0].tolist() == [1, 0, 2]
    assert graph.splits["person"] == {"train_mask": [0, 1, 3], "val_mask": [], "test_mask": []}
    assert graph.columns["person,visits,place"]["hours"].ravel().tolist() == [1.5, 2, 0.25, 4]


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace(",", "\t"), "utf-16"),
        (lambda text: text.replace(",", ";").replace(".", ","), "cp1252"),
        (lambda text: "Export of May\n\n" + text.replace("\n", "\n\n") + ",,\n", "utf-8"),
        (
            lambda text: (
                text.replace(",", ", ").replace("id", "ID").replace("who", '"Who"').strip()
            ),
            "utf-8",
        ),
        (lambda text: text.replace(",1\n", ",1.0\n").replace("c,\n", "c,NA\n"), "utf-8"),
    ],
    ids=[
        "bom-crlf",
        "utf-16-tabs",
        "decimal-commas",
        "title-blank-rows",
        "spaces-case",
        "data-frame",
    ],
)
def test_csv_as_people_save_it_gives_the_clean_files_graph(change, encoding, tables):
    expected = tables.build().content()
    tables.write("people.csv", change(PEOPLE), encoding)
    tables.write("visits.csv", change(VISITS), encoding)
    assert tables.build().content() == expected


@pytest.mark.parametrize(
    "files", ["parts", "parts/*.parquet", ["parts/1.parquet", "parts/0.parquet"]]
)
def test_several_parquet_files_give_the_same_graph_as_one_csv(files, tables):
    expected = tables.build().content()
    tables.write("parts/_SUCCESS", "")
    rows = pa.table(
        {"who": ["zoë", "007", "7", "zoë"], "where": [10, -3, 10, 10], "hours": [1.5, 2, 0.25, 4]}
    )
    pq.write_table(rows[:1], tables.folder / "parts" / "0.parquet")
    pq.write_table(rows[1:], tables.folder / "parts" / "1.parquet")
    tables.visits |= {"format": {"name": "parquet"}, "files": files}
    assert tables.build().content() == expected


def test_transform_options_and_a_second_table_of_a_type(tables):
    tables.write("more.csv", "v,w\n1;2,9\n3;4,8\n5;6,7\n7;8,6\n")
    joined = {"feature_col": ["w", "v"], "feature_name": "f", "separator": ";", "truncate_dim": 2}
    more = {"node_type": "person", "format": {"name": "csv"}, "files": "more.csv"}
    tables.spec["nodes"].insert(0, more | {"features": [joined | {"out_dtype": "float16"}]})
    tables.people["features"][0]["transform"] |= {"min_val": 10, "max_bound": 50}
    tables.people["features"][1]["transform"]["mapping"] = {"c": 0, "a": 1}
    columns = tables.build().columns["person"]
    assert (columns["f"].dtype, columns["f"].tolist()) == (
        np.float16,
        [[9, 1], [8, 3], [7, 5], [6, 7]],
    )
    assert columns["age"].ravel().tolist() == [0.25, 0.5, 1, 0.75]
    assert columns["tags"].tolist() == [[0, 1], [0, 0], [1, 0], [0, 1]]


def test_custom_splits_by_node_and_by_pair(tables):
    tables.write("train.json", '"zoë"\n\n7\n')
    pq.write_table(pa.table({"id": ["007", "7"]}), tables.folder / "test.parquet")
    files = {"train": "train.json", "test": "test.parquet", "column": "id"}
    tables.people["labels"][0]["custom_split_filenames"] = files
    tables.write("pairs.json", '["zoë", 10]\n')
    tables.visits["labels"] = [
        {"task_type": "link_prediction", "custom_split_filenames": {"valid": "pairs.json"}}
    ]
    splits = tables.build(num_parts=2).splits
    assert splits["person"] == {"train_mask": [0, 3], "val_mask": [], "test_mask": [1]}
    assert splits["person,visits,place"]["val_mask"] == [0, 3]


def test_a_homogeneous_graph_is_renamed_and_doubled(tables):
    tables.write("visits.csv", "who,where,hours\nbo,7,1\n7,007,2\n")
    tables.visits["relation"][2] = "person"
    tables.visits["labels"] = [{"task_type": "link_prediction", "split_pct": [1, 0, 0]}]
    graph = tables.build(add_reverse_edges=True)
    assert graph.edges == {"_N,_E,_N": [("bo", "7"), ("7", "007"), ("7", "bo"), ("007", "7")]}
    assert graph.splits["_N,_E,_N"]["train_mask"] == [0, 1]


def test_edges_with_unknown_ends_are_skipped_only_when_asked(tables):
    tables.write("visits.csv", VISITS.replace("007,", "008,"))
    assert_rejected(
        tables.attempt(), "visits.csv", "row 2", "'who'", "'008'", "--skip-nonexist-edges"
    )
    graph = tables.build(skip_nonexist_edges=True)
    assert graph.columns["person,visits,place"]["hours"].ravel().tolist() == [1.5, 0.25, 4]


@pytest.mark.parametrize(
    ("old", "new", "fragments"),
    [
        ("bo,", "007,", ["row 3", "'007'", "come before"]),
        ("bo,", ",", ["row 3", "empty"]),
        (",30,", ",old,", ["row 2", "'age'", "'old'"]),
        (",30,", ",,", ["row 2", "'age'", "--no-feature-validate"]),
        (",2\n", ",2.5\n", ["row 4", "'group'", "2.5"]),
        (",age,", ",agee,", ["'age'", "'agee'"]),
        (",c,", ",c,1,2,", ["people.csv"]),
    ],
)
def test_a_wrong_table_is_rejected_and_the_earlier_graph_stays(old, new, fragments, tables):
    before = tables.build().content()
    tables.write("people.csv", PEOPLE.replace(old, new))
    assert_rejected(tables.attempt(), "people.csv", *fragments)
    assert StoredGraph(tables.folder / "out" / "g.json").content() == before


@pytest.mark.parametrize(
    ("change", "fragments"),
    [
        ({"node_id_column": "id"}, ["nodes[0]", "'node_id_column'", "'node_id_col'"]),
        ({"files": ["peple.csv"]}, ["peple.csv", "'people.csv'"]),
        ({"format": {"name": "hdf5"}}, ["people.csv", "HDF5"]),
        ({"format": {"name": "parquet"}}, ["people.csv"]),
        ({"node_type": "../up"}, ["'../up'"]),
        (
            {"features": [{"feature_col": "age", "transform": {"name": "max_min"}}]},
            ["'max_min'", "'max_min_norm'"],
        ),
        (
            {
                "labels": [
                    {"label_col": "group", "task_type": "classification", "split_pct": [1, 1, 0]}
                ]
            },
            ["split_pct"],
        ),
    ],
    ids=str,
)
def test_a_wrong_description_is_rejected(change, fragments, tables):
    tables.people |= change
    assert_rejected(tables.attempt(), *fragments)
    assert not (tables.folder / "out").exists()


def test_building_again_replaces_the_graph_but_never_another_file(tables):
    tables.build(num_parts=2)
    assert len(tables.build().files) == 1
    assert [path.is_dir() for path in (tables.folder / "out").iterdir()].count(True) == 1
    assert_rejected(tables.attempt(output_dir=tables.folder, graph_name="spec"), "left alone")


def test_content_and_random_splits_depend_on_the_seed_and_not_the_partitioning(
    shop, one_part, five_parts, tmp_path
):
    graph = StoredGraph(one_part)
    assert StoredGraph(five_parts).content() == graph.content()
    splits = graph.splits["user"]
    assert [len(members) for members in splits.values()] == [180, 60, 60]
    assert len({row for members in splits.values() for row in members}) == 300
    assert StoredGraph(construct(shop / "graph.json", tmp_path, seed=1)).splits["user"] != splits


def test_partitions_are_balanced_and_metis_cuts_fewer_edges_than_chance(tmp_path):
    squall("generate", "mag", tmp_path, scale=0.005)
    cuts = {}
    for method in ("metis", "random"):
        file = construct(
            tmp_path / "graph.json",
            tmp_path / method,
            num_parts=4,
            part_method=method,
            add_reverse_edges=True,
        )
        summary, graph = info(file), StoredGraph(file)
        for kind in ("nodes", "edges", "train"):
            loads = np.array([part[kind] for part in summary["parts"]])
            assert np.abs(loads / loads.mean() - 1).max() <= 0.03
        cut = [
            graph.part_of[name.split(",")[0]][a] != graph.part_of[name.split(",")[2]][b]
            for name, edges in graph.edges.items()
            for a, b in edges
        ]
        assert summary["edge_cut"] == pytest.approx(np.mean(cut))
        assert summary["num_edges"] == {name: len(edges) for name, edges in graph.edges.items()}
        cuts[method] = summary["edge_cut"]
    assert cuts["metis"] < 0.85 * cuts["random"]


def test_a_file_named_twice_and_ids_with_a_point_change_nothing(tables):
    expected = tables.build().content()
    tables.write("visits.csv", VISITS.replace("7,10,", "7,10.0,"))
    tables.visits["files"] = ["visits.csv", "./visit*.csv"]
    assert tables.build().content() == expected


def test_a_node_type_that_no_relation_has_gets_a_warning(tables):
    tables.visits["relation"][0] = "persons"
    assert "node type 'person'. Is 'persons' meant" in tables.attempt().stderr

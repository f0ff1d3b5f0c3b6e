import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from program import ROOT, assert_rejected, attempt, construct, squall
from stored import StoredGraph

SETS = sorted(file.parent.name for file in ROOT.parent.glob("shared/datasets/*/graph.json"))


def write_random_graph(folder, rng):
    """One to three types, with ids and columns of every kind, and relations that may be empty."""

    def table(name, count, **columns):
        columns |= {
            "f": rng.normal(size=(count, rng.integers(1, 4))).tolist(),
            "y": rng.choice(["a", "b, c", None], count).tolist(),
        }
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
        feature = {
            "feature_col": "f",
            "out_dtype": rng.choice(["float16", "float32", "float64", "int8"]),
        }
        label = {"label_col": "y", "task_type": "classification", "split_pct": [0.5, 0.2, 0.1]}
        extras = (
            {"features": [feature], "labels": [label]} if count > 9 and rng.random() < 0.7 else {}
        )
        return {"format": {"name": "parquet"}, "files": f"{name}.parquet"} | extras

    ids, spec = {}, {"nodes": [], "edges": []}
    for name in "abc"[: rng.integers(1, 4)]:
        numbers = rng.permutation(300)[: rng.integers(8, 300)]
        ids[name] = [
            np.arange(len(numbers)),
            numbers * 10**16 - 5,
            np.char.add('0"é,\n', numbers.astype(str)),
        ][rng.integers(3)]
        spec["nodes"].append(
            {"node_type": name, "node_id_col": "id"} | table(name, len(numbers), id=ids[name])
        )
    for index in range(rng.integers(1, 4)):
        (source, dest), count = rng.choice(list(ids), 2), rng.choice([0, 1, 50, 2000])
        ends = {
            "s": rng.choice(ids[source], count),
            "d": ids[dest][(rng.random(count) ** 4 * len(ids[dest])).astype(int)],
        }
        relation = {
            "relation": [source, f"r{index}", dest],
            "source_id_col": "s",
            "dest_id_col": "d",
        }
        spec["edges"].append(relation | table(index, count, **ends))
    (folder / "graph.json").write_text(json.dumps(spec))


@pytest.mark.parametrize("seed", range(16))
def test_any_graph_survives_repartitioning_export_and_construction(seed, tmp_path):
    rng = np.random.default_rng(seed)
    write_random_graph(tmp_path, rng)
    reverses = {"add_reverse_edges": True} if seed % 4 < 2 else {}
    first = construct(
        tmp_path / "graph.json", tmp_path / "first", num_parts=rng.integers(1, 6), **reverses
    )
    method = rng.choice(["metis", "stream", "random"])
    squall(
        "partition",
        part_config=first,
        output=tmp_path / "second",
        num_parts=rng.integers(1, 6),
        part_method=method,
    )
    squall(
        "export",
        part_config=tmp_path / "second" / "g.json",
        output_dir=tmp_path / "tables",
        output_format=["parquet", "csv"][seed % 2],
        memory_limit="1M",
    )
    last = construct(tmp_path / "tables" / "graph.json", tmp_path / "last", memory_limit="1M")
    assert StoredGraph(last).content() == StoredGraph(first).content()


@pytest.mark.parametrize("ids", [["a\r\nb", "a\nb"], ["src", "dst"], ["id", 'a,"b\\']], ids=repr)
def test_awkward_ids_survive_an_export_as_csv(ids, tmp_path):
    pq.write_table(pa.table({"a": ids, "b": ids[::-1]}), tmp_path / "edges.parquet")
    edges = {"relation": ["n", "r", "n"], "source_id_col": "a", "dest_id_col": "b"}
    edges |= {"format": {"name": "parquet"}, "files": "edges.parquet"}
    (tmp_path / "graph.json").write_text(json.dumps({"edges": [edges]}))
    first = construct(tmp_path / "graph.json", tmp_path / "first")
    squall("export", part_config=first, output_dir=tmp_path / "tables", output_format="csv")
    last = construct(tmp_path / "tables" / "graph.json", tmp_path / "last")
    assert StoredGraph(last).content() == StoredGraph(first).content()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize(
    "ids",
    [["=1+1", "'=a", "@SUM(A1)"], ["1", "2", "3"], ["1.0", "2.0", "3.0"], ["I D", "BP", "Total"]],
    ids=repr,
)
def test_text_and_missing_labels_survive_an_export(ids, kind, tables):
    columns = {"id": ids, "=y": ["-a", "@b", None], "tags": [["a", "b"], None, ["b"]]}
    labels = [
        {"label_col": name, "task_type": "classification", "split_pct": [0, 0, 0]}
        for name in ("=y", "tags")
    ]
    nodes = {"node_type": "person", "node_id_col": "id", "labels": labels}
    tables.spec["nodes"] = [nodes | tables.save("people.parquet", columns)]
    tables.visits |= tables.save("visits.parquet", {"who": ids, "where": ids, "hours": [1, 2, 3]})
    first, back = tables.build(), tables.folder / "back"
    squall("export", part_config=tables.folder / "out/g.json", output_dir=back, output_format=kind)
    for file in back.rglob("*.csv"):
        assert not re.search(r"(^|,)[-=@]", file.read_text(), re.MULTILINE)
    assert tables.build(conf_file=back / "graph.json").content() == first.content()


def test_export_leaves_other_peoples_tables_alone(one_part, shop):
    assert_rejected(attempt("export", part_config=one_part, output_dir=shop), "left alone")


def read_input(folder, entry):
    names = [entry["files"]] if isinstance(entry["files"], str) else entry["files"]
    read = pq.read_table if entry["format"]["name"] == "parquet" else pyarrow.csv.read_csv
    return pa.concat_tables(
        read(file) for file in sorted(file for name in names for file in folder.glob(name))
    )


def numbers(column):
    values = column.combine_chunks()
    flat = values.flatten() if hasattr(values, "flatten") else values
    return flat.to_numpy(zero_copy_only=False).reshape(len(column), -1)


@pytest.mark.parametrize("name", SETS)
def test_a_public_set_builds_and_export_returns_its_rows(name, shared, tmp_path):
    folder = shared / "datasets" / name
    file = construct(folder / "graph.json", tmp_path / "graph", num_parts=3, add_reverse_edges=True)
    squall("export", part_config=file, output_dir=tmp_path)
    given, written = (
        json.loads((place / "graph.json").read_text()) for place in (folder, tmp_path)
    )
    for kind, key, id_keys in (
        ("nodes", "node_type", ["node_id_col"]),
        ("edges", "relation", ["source_id_col", "dest_id_col"]),
    ):
        for entry in given[kind]:
            (ours,) = [other for other in written[kind] if other[key] == entry[key]]
            rows, back = read_input(folder, entry), read_input(tmp_path, ours)
            assert len(back) == len(rows)
            for id_key in set(id_keys) & entry.keys():
                assert (
                    back[ours[id_key]]
                    .cast(pa.string())
                    .equals(rows[entry[id_key]].cast(pa.string()))
                )
            plain = [
                (label["label_col"],) * 2
                for label in entry.get("labels", [])
                if "label_col" in label
            ]
            plain += [
                (f["feature_col"], f.get("feature_name", f["feature_col"]))
                for f in entry.get("features", [])
                if "transform" not in f
            ]
            for columns, stored in plain:
                expected = np.hstack(
                    [numbers(rows[column]) for column in np.atleast_1d(columns).tolist()]
                )
                np.testing.assert_array_equal(
                    numbers(back[stored]).astype("f"), expected.astype("f")
                )

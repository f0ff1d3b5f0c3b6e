import ast
import json
import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from program import ROOT, Run, assert_rejected, attempt, info, squall
from stored import StoredGraph

SAMPLES = ROOT / "tests" / "samples" / "dgl"


def imported(file, output, **options):
    squall("import", part_config=file, output_dir=output, **options)
    return StoredGraph(output / file.name)


@pytest.fixture
def ring(tmp_path):
    return shutil.copytree(SAMPLES / "ring", tmp_path / "ring") / "ring.json"


def by_global_id(ranges, mapping):
    """The type and the original id of each of DGL's global ids."""
    items = {}
    for name, runs in ranges.items():
        ids = [id_ for start, end in runs for id_ in range(start, end)]
        items |= {
            id_: (name.replace(":", ","), original)
            for id_, original in zip(ids, mapping[name], strict=True)
        }
    return items


@pytest.mark.parametrize("limit", ["1M", "1G"])
def test_graphstorms_partitions_give_what_dgl_reads_from_them(limit, shared, tmp_path):
    folder = shared / "fixtures" / "graphstorm-rgcn"
    graph = imported(folder / "part2" / "tiny.json", tmp_path, memory_limit=limit)
    dump = json.loads((folder / "part2_expected.json").read_text())
    layout = json.loads((folder / "part2" / "tiny.json").read_text())
    nodes = by_global_id(layout["node_map"], dump["part2/node_mapping.pt"])
    mapping = {
        ":".join(ast.literal_eval(key)): ids for key, ids in dump["part2/edge_mapping.pt"].items()
    }
    edges = by_global_id(layout["edge_map"], mapping)
    for name, ids in graph.ids.items():
        raw = pq.read_table(folder / "part2" / "raw_id_mappings" / name).sort_by("new")
        assert ids == raw["orig"].to_pylist()

    seen = 0
    for part in range(2):
        local = dump[f"part2/part{part}/graph.dgl"]
        raw = [graph.ids[name][row] for name, row in map(nodes.get, local["ndata"]["_ID"])]
        for id_, node, own in zip(
            raw, local["ndata"]["_ID"], local["ndata"]["inner_node"], strict=True
        ):
            assert (graph.part_of[nodes[node][0]][id_] == part) == bool(own)
        for source, dest, edge, own in zip(
            local["src"],
            local["dst"],
            local["edata"]["_ID"],
            local["edata"]["inner_edge"],
            strict=True,
        ):
            name, row = edges[edge]
            assert graph.edges[name][row] == (raw[source], raw[dest])
            seen += own
        for kind, items in (("node", nodes), ("edge", edges)):
            for key, values in dump[f"part2/part{part}/{kind}_feat.dgl"].items():
                name, column = key.split("/")
                rows = [items[id_][1] for id_ in range(*layout[f"{kind}_map"][name][part])]
                name = name.replace(":", ",")
                stored = (
                    np.isin(rows, graph.splits[name][column])
                    if "mask" in column
                    else graph.columns[name][column][rows]
                )
                np.testing.assert_array_equal(stored.ravel(), np.ravel(values))
    assert seen == sum(map(len, graph.edges.values())) == layout["num_edges"]
    assert all("reverse" in relation for relation in graph.manifest["relations"])


@pytest.mark.parametrize("config", ["nc.yaml", "lp.yaml"])
def test_an_imported_graph_trains(config, shared, tmp_path):
    folder = shared / "fixtures" / "graphstorm-rgcn"
    imported(folder / "part2" / "tiny.json", tmp_path)
    run = Run(
        "train",
        cf=folder / config,
        part_config=tmp_path / "tiny.json",
        simulate_hosts=2,
        num_epochs=8,
        node_feat_name="paper:feat",
    )
    assert np.mean(run.losses[-3:]) < 0.8 * np.mean(run.losses[:3])


@pytest.mark.parametrize("form", ["coo", "csr", "csc"])
def test_a_homogeneous_graph_from_dgl_alone(form, ring, tmp_path):
    ring.write_text(ring.read_text().replace("graph.dgl", f"{form}.dgl"))
    graph = imported(ring, tmp_path)
    assert graph.edges == {"_N,_E,_N": [(i % 12, (i + 1 + i // 12) % 12) for i in range(24)]}
    columns = graph.columns["_N"]
    assert columns["feat"].tolist() == [[i, -i] for i in range(12)]
    assert columns["labels"].ravel().tolist() == [i % 3 for i in range(12)]
    assert graph.splits["_N"] == {"train_mask": list(range(6))}
    assert graph.columns["_N,_E,_N"]["weight"].ravel().tolist() == [i / 2 for i in range(24)]
    assert (
        "label labels: classes 0 to 2" in squall("info", part_config=tmp_path / "ring.json").stdout
    )


def test_gconstructs_graph_is_the_one_that_squall_builds(tmp_path):
    theirs = imported(SAMPLES / "shop" / "shop.json", tmp_path / "theirs")
    squall(
        "construct",
        conf_file=SAMPLES / "shop" / "data_transform_new.json",
        output_dir=tmp_path,
        graph_name="g",
        cwd=SAMPLES / "shop_tables",
    )
    ours = StoredGraph(tmp_path / "g.json")
    assert (theirs.ids, theirs.edges) == (ours.ids, ours.edges)
    assert {name: of for name, of in theirs.splits.items() if of} == ours.splits
    for name, columns in ours.columns.items():
        for column, values in columns.items():
            np.testing.assert_allclose(
                theirs.columns[name][column], values, atol=1e-5, err_msg=column
            )


@pytest.mark.parametrize(
    "save",
    [
        lambda ids: torch.stack([ids, ids], 1)[:, 1],
        lambda ids: {"_N": torch.cat([ids, ids]).int()[12:]},
        lambda ids: {"_N": ids.numpy()},
    ],
    ids=["strided", "offset", "numpy"],
)
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_mapping_however_torch_saves_it(save, protocol, ring, tmp_path):
    expected = imported(ring, tmp_path).content()
    file = ring.parent / "node_mapping.pt"
    torch.save(save(torch.load(file)), file, pickle_protocol=protocol)
    assert imported(ring, tmp_path).content() == expected


def test_the_distributed_pipelines_mappings_or_none(ring, tmp_path):
    expected = imported(ring, tmp_path)
    for file in ring.parent.glob("*.pt"):
        file.unlink()
    assert imported(ring, tmp_path).content() == expected.content()
    for file in ring.parent.glob("*/orig_*"):
        file.unlink()
    assert imported(ring, tmp_path).columns["_N"]["dgl_id"].ravel().tolist() == list(range(12))
    assert info(tmp_path / "ring.json")["num_edges"] == {"_N,_E,_N": 24}


def test_a_pickle_is_never_run(ring, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save(Maker(), ring.parent / "node_mapping.pt")
    assert_rejected(
        attempt("import", part_config=ring, output_dir=tmp_path), "node_mapping.pt", "mkdir"
    )
    assert not (tmp_path / "made").exists()


def test_a_mapping_that_repeats_an_id_is_rejected(ring, tmp_path):
    torch.save(torch.zeros(24, dtype=torch.long), ring.parent / "edge_mapping.pt")
    assert_rejected(
        attempt("import", part_config=ring, output_dir=tmp_path), "edge_mapping.pt", "once"
    )


@pytest.mark.parametrize(
    "name",
    [
        "ring.json",
        "node_mapping.pt",
        "part1/graph.dgl",
        "part0/node_feat.dgl",
        "part1/edge_feat.dgl",
    ],
)
def test_a_truncated_file_is_named(name, ring, tmp_path):
    file = ring.parent / name
    data = file.read_bytes()
    for size in (0, 30, len(data) // 2, len(data) - 100):
        file.write_bytes(data[:size])
        assert_rejected(attempt("import", part_config=ring, output_dir=tmp_path / "out"), name)
    assert not (tmp_path / "out").exists()

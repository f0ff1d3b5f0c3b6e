"""Every command here is given a --url on loopback, so none can reach OGB's own server."""

import zipfile

import numpy as np
import pytest
from ogb_sets import OgbSet, serve
from program import assert_rejected, attempt, construct, squall
from stored import StoredGraph

NAMES = ["ogbn-arxiv", "ogbn-products", "ogbn-mag", "ogbn-papers100M"]


def assert_holds(graph, truth):
    names = {
        info["input_name"]: info["name"]
        for kind in ("node_types", "relations")
        for info in graph.manifest[kind]
    }
    for name, count in truth.counts.items():
        assert graph.ids[names[name]] == list(range(count))
    for relation, ends in truth.edges.items():
        assert graph.edges[names[",".join(relation)]][: ends.shape[1]] == list(
            zip(*ends, strict=True)
        )
    columns, splits = graph.columns[names[truth.target]], graph.splits[names[truth.target]]
    np.testing.assert_array_equal(columns["feat"], truth.feat)
    np.testing.assert_array_equal(columns["year"], truth.year)
    np.testing.assert_array_equal(columns["labels"], np.nan_to_num(truth.labels, nan=-(2**31)))
    assert list(splits.values()) == [sorted(ids) for ids in truth.split.values()]


@pytest.mark.parametrize("layout", ["save", "save_as_text"])
@pytest.mark.parametrize("name", NAMES)
def test_a_download_becomes_tables_and_a_graph(name, layout, tmp_path):
    truth = OgbSet(name)
    with serve(getattr(truth, layout)(tmp_path / "server")) as server:
        squall(
            "dataset",
            name,
            output_dir=tmp_path / "tables",
            filepath=tmp_path / "ogb",
            url=server.url,
        )
        squall("partition", "-d", name, output=tmp_path, filepath=tmp_path / "ogb", url=server.url)
    assert server.starts == [0]
    assert_holds(StoredGraph(construct(tmp_path / "tables" / "graph.json", tmp_path)), truth)
    graph = StoredGraph(tmp_path / f"{name}.json")
    assert_holds(graph, truth)
    assert len(graph.files) == 4
    assert sum(map(len, graph.edges.values())) == 4000 * len(truth.edges)
    assert any(",rev-" in relation for relation in graph.edges) == (name != "ogbn-products")


@pytest.fixture
def arxiv(tmp_path):
    """A server, and a function that runs `dataset` against it."""
    with serve(OgbSet("ogbn-arxiv").save(tmp_path / "server")) as server:
        flags = {"output_dir": tmp_path / "out", "url": server.url}
        yield server, lambda **options: attempt("dataset", "ogbn-arxiv", **flags | options)


def test_a_download_goes_on_after_each_break_and_in_the_next_run(arxiv, tmp_path):
    server, run = arxiv
    server.piece, server.allowance = 3000, 7000
    assert_rejected(run(), server.url, "403")
    assert server.starts == [0, 3000, 6000, 7000]
    server.piece = server.allowance = 1 << 30
    assert run().returncode == 0
    assert server.starts[4:] == [7000]
    assert not list((tmp_path / "out").glob("*.zip*"))
    assert_holds(
        StoredGraph(construct(tmp_path / "out" / "graph.json", tmp_path)), OgbSet("ogbn-arxiv")
    )


@pytest.mark.parametrize("change", ["file", "no ranges"])
def test_a_download_starts_again_if_it_must(change, arxiv, tmp_path):
    server, run = arxiv
    server.allowance = 5000
    assert run().returncode == 2
    truth = OgbSet("ogbn-arxiv", seed=int(change == "file"))
    if change == "file":
        server.data = truth.save(tmp_path / "newer").read_bytes()
    server.takes_ranges, server.allowance = change == "file", 1 << 30
    assert run().returncode == 0
    assert_holds(StoredGraph(construct(tmp_path / "out" / "graph.json", tmp_path)), truth)


def test_an_archive_or_its_folder_needs_no_download(arxiv, tmp_path):
    server, run = arxiv
    archive = next((tmp_path / "server").rglob("*.zip"))
    for place in (archive, archive.with_suffix("")):
        assert run(filepath=place).returncode == 0
    assert archive.exists()
    assert server.starts == []


def test_wrong_sources_are_rejected(arxiv, tmp_path):
    server, run = arxiv
    assert_rejected(run(url=server.url + "x"), "404")
    assert_rejected(
        attempt("dataset", "ogbn-arxive", output_dir=tmp_path, url=server.url), "'ogbn-arxiv'"
    )
    with zipfile.ZipFile(tmp_path / "up.zip", "w") as archive:
        archive.writestr("raw/../../made", "")
    assert_rejected(run(filepath=tmp_path / "up.zip"), "up.zip", "leads out")
    server.data = server.data[:2000] + b"x" * 50 + server.data[2050:]
    assert_rejected(run(), "arxiv.zip", "damaged")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["arxiv.zip"]


def test_an_edge_to_no_node_is_rejected(arxiv, tmp_path):
    truth = OgbSet("ogbn-arxiv")
    truth.edges["node", "interacts", "node"][1, 7] = 400
    assert_rejected(arxiv[1](filepath=truth.save_as_text(tmp_path / "bad")), "edge.csv.gz", "400")


def test_edge_pct_splits_the_main_relation(tmp_path):
    with serve(OgbSet("ogbn-mag").save(tmp_path / "server")) as server:
        squall("dataset", "--edge_pct", "0.3", savepath=tmp_path / "mag", url=server.url)
    splits = StoredGraph(construct(tmp_path / "mag" / "graph.json", tmp_path)).splits
    assert [len(rows) for rows in splits["author,writes,paper"].values()] == [400, 200, 1400]

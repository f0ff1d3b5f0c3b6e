"""Every command here is given a --url on loopback, so none can reach OGB's own server."""

import base64
import gzip
import shutil
import zipfile

import numpy as np
import pytest
from ogb_sets import OgbSet, make_certificate, serve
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
    graph = StoredGraph(construct(tmp_path / "mag" / "graph.json", tmp_path))
    sizes, pairs = graph.count_pairs("author,writes,paper")
    assert sizes == [pairs * tenths // 10 for tenths in (2, 1, 7)]


def test_a_busy_server_is_asked_again(arxiv):
    server, run = arxiv
    server.statuses = [429, 408]
    assert run().returncode == 0


def test_secrets_in_the_address_reach_only_the_server(arxiv, tmp_path):
    server, run = arxiv
    url = server.url.replace("//", "//ann:hunter2@") + "?key=hunter3"
    server.allowance = 5000
    results = [run(url=url), run(url=url.replace("hunter2", "hunter/2"))]
    assert [result.returncode for result in results] == [2, 2]
    assert b"hunter" not in b"".join(file.read_bytes() for file in (tmp_path / "out").iterdir())
    assert server.logins[0] == "Basic " + base64.b64encode(b"ann:hunter2").decode()
    with serve(next((tmp_path / "server").rglob("*.zip"))) as other:
        server.statuses, server.other_url = [302], other.url
        results.append(run(url=url))
    assert (results[-1].returncode, other.logins) == (0, [None])
    assert not any("hunter" in result.stdout + result.stderr for result in results)


def test_https_trusts_the_certificates_that_the_environment_names(tmp_path):
    file = make_certificate(tmp_path / "server.pem")
    with serve(OgbSet("ogbn-arxiv").save(tmp_path / "server"), file) as server:
        flags = {"output_dir": tmp_path / "out", "url": server.url}
        assert_rejected(attempt("dataset", "ogbn-arxiv", **flags), "SSL_CERT_FILE")
        env = {"SSL_CERT_FILE": str(file), "CURL_CA_BUNDLE": ""}
        squall("dataset", "ogbn-arxiv", env=env, **flags)


def test_another_programs_download_is_left_alone(arxiv, tmp_path):
    (tmp_path / "arxiv.zip.part").write_text("mine")
    assert_rejected(arxiv[1](filepath=tmp_path), "arxiv.zip.part", "left alone")


@pytest.mark.parametrize("folder", ["raw", "ogbn_arxiv/raw"])
def test_an_empty_raw_folder_does_not_block_the_download(folder, arxiv, tmp_path):
    (tmp_path / "ogb" / folder).mkdir(parents=True)
    assert arxiv[1](filepath=tmp_path / "ogb").returncode == 0


def test_one_set_does_not_pass_for_another(arxiv, tmp_path):
    named = next((tmp_path / "server").rglob("*.zip"))
    unnamed = OgbSet("ogbn-arxiv").save_as_text(tmp_path / "text")
    flags = {"output_dir": tmp_path / "out", "url": arxiv[0].url}
    with_top_folder = shutil.make_archive(tmp_path / "top", "zip", named.parent, named.stem)
    arxiv[0].data = (tmp_path / with_top_folder).read_bytes()
    for place in (tmp_path / "new", named, named.with_suffix(""), unnamed, unnamed.with_suffix("")):
        assert_rejected(attempt("dataset", "ogbn-products", filepath=place, **flags), "products")
    assert_rejected(attempt("dataset", filepath=unnamed, **flags), "author,writes,paper")


def test_an_archive_is_not_passed_over_for_what_another_left(arxiv, tmp_path):
    for seed in (0, 1):
        shutil.copy(OgbSet("ogbn-arxiv", seed).save_as_text(tmp_path / str(seed)), tmp_path)
        result = arxiv[1](filepath=tmp_path / "set.zip")
    assert_rejected(result, "holds other files")


@pytest.mark.parametrize(
    ("file", "content", "fragment"),
    [
        ("relations/paper___cites___paper/edge.csv.gz", "0,1\n", "says that there are 2000"),
        ("relations/paper___cites___paper/num-edge-list.csv.gz", f"{10**13}\n", "disk space"),
        ("relations/paper___cites___paper", None, "cites"),
        ("node-feat", None, "incomplete"),
        ("../split/time/paper/test.csv.gz", "\n".join(map(str, range(400))), "is also in"),
    ],
    ids=["edges", "space", "relation", "features", "splits"],
)
def test_a_set_that_is_not_whole_is_rejected(file, content, fragment, arxiv, tmp_path):
    folder = OgbSet("ogbn-mag").save_as_text(tmp_path / "text").with_suffix("")
    if content is None:
        shutil.rmtree(folder / "raw" / file)
    else:
        (folder / "raw" / file).write_bytes(gzip.compress(content.encode()))
    flags = {"filepath": folder, "output_dir": tmp_path / "out", "url": arxiv[0].url}
    assert_rejected(attempt("dataset", **flags), fragment)

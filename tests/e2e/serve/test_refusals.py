"""A request that cannot be answered rightly gets one error that names the cause, and so does a
server that cannot start."""

import json

import pyarrow.parquet as pq
import pytest
from additions import description_of
from market import BUYS, KNOWS
from market_jobs import JOBS
from program import assert_rejected, attempt, construct, squall
from servers import Server

USER = {"node_type": "user", "id": "new", "features": {"feat": [1, 0, 0]}}


def with_features(**features):
    return {"ids": ["new"], "nodes": [USER | {"features": features}]}


def with_edge(**edge):
    return {"ids": ["u1"], "edges": [{"relation": BUYS, "src": "u1", "dst": 7} | edge]}


@pytest.fixture(scope="module")
def server(market, models):
    with Server(models("nodes"), market.graph) as server:
        yield server


@pytest.mark.parametrize(
    ("status", "fragment", "body"),
    [
        (400, "lacks 'ids'", {}),
        (400, "unknown key 'idz'", {"idz": ["u1"]}),
        (400, "text or a whole number for an id, not '1.5'", {"ids": [1.5]}),
        (404, "no 'user' node 'nobody'", {"ids": ["u1", "nobody"]}),
        (400, "no node type 'usr'", {"node_type": "usr", "ids": []}),
        (400, "no prediction for nodes of 'item'", {"node_type": "item", "ids": [7]}),
        (400, "no prediction for pairs", {"pairs": [["u1", 7]]}),
        (400, "has the 'user' node 'u1' already", {"ids": [], "nodes": [USER | {"id": "u1"}]}),
        (400, "'new' twice", {"ids": [], "nodes": [USER, USER]}),
        (400, "node_type is required", {"ids": [], "nodes": [{"id": "new"}]}),
        (400, "lack 'feat'", with_features()),
        (400, "no column 'faet'", with_features(faet=[1, 0, 0])),
        (400, "it gives 2 numbers", with_features(feat=[1, 0])),
        (400, "empty or NaN", with_features(feat=[1, None, 0])),
        (400, "column 'feat'", with_features(feat=["one", 0, 0])),
        (400, "holds an object", with_features(feat={"x": 1})),
        (400, "does not fit in float32", with_features(feat=[1e300, 0, 0])),
        (400, "no 'item' node '8'", with_edge(dst=8)),
        (400, "no relation 'user,sells,item'", with_edge(relation="user,sells,item")),
        (400, "Send each edge once", with_edge(relation="item,buys-rev,user", src=7, dst="u1")),
    ],
)
def test_a_wrong_request(server, status, fragment, body):
    server.assert_refuses(status, fragment, "/predict", **body)


@pytest.mark.parametrize(
    ("body", "fragment"),
    [
        (b"", "not valid JSON"),
        (b'{"ids": ["\xff"]}', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"ids": [], "ids": []}', "twice"),
        (b"[" * 100000, "deeper than 64"),
    ],
    ids=["empty", "not UTF-8", "list", "repeated key", "deep"],
)
def test_a_body_that_is_no_request(server, body, fragment):
    response = server.post("/predict", data=body)
    assert response.status_code == 400
    assert fragment in response.json()["error"]


def test_a_small_request_cannot_take_much_memory(server):
    nodes = [USER | {"id": i, "features": {"feat": [0] * (i or 10000)}} for i in (0, 1)]
    nodes += [nodes[1] | {"id": i} for i in range(2, 1000)]
    server.assert_refuses(413, "would hold 10000000 numbers", "/predict", ids=[], nodes=nodes)


def test_questions_for_other_models(server, market, models):
    server.assert_refuses(400, "not trained for link_prediction", "/score", pairs=[])
    server.assert_refuses(400, "not trained for link_prediction", "/recommend", ids=[])
    with Server(models("links"), market.graph) as links:
        links.assert_refuses(400, "predicts no labels", "/predict", ids=[])
        links.assert_refuses(400, "relation is required", "/score", pairs=[])
        many = {"relation": BUYS, "ids": ["u1"] * 500, "top_k": 10000}
        links.assert_refuses(413, "Ask for fewer", "/recommend", **many)
        assert links.ask("/score", relation=BUYS, pairs=[]) == {"pairs": [], "scores": []}
        assert links.ask("/recommend", relation=BUYS, ids=[])["recommendations"] == []
    with Server(models("types"), market.graph) as types:
        types.assert_refuses(400, "node_type is required", "/predict", ids=[])


def test_a_list_that_changes_too_much_is_pointed_to_stored_candidates(market, models):
    body = with_edge() | {"relation": BUYS}
    with Server(models("links"), market.graph, max_edges=80) as server:
        server.assert_refuses(413, "set stored_candidates", "/recommend", **body)
        assert server.ask("/recommend", **body, stored_candidates=True)["ids"] == ["u1"]


def test_no_ids_and_repeated_ids(server):
    assert server.ask("/predict", ids=[]) == {"ids": [], "predictions": [], "classes": []}
    assert server.ask("/embed", node_type="user", ids=[]) == {"ids": [], "embeddings": []}
    answer = server.ask("/embed", node_type="item", ids=[7, 14, "7"])
    assert answer["ids"] == [7, 14, 7]
    assert answer["embeddings"][0] == answer["embeddings"][2] != answer["embeddings"][1]


def test_a_pair_needs_the_one_edge_whose_features_are_read(market, tmp_path):
    task, options = JOBS["edge-features"]
    squall("train", **market.job(task), **options, save_model_path=tmp_path)
    edge = {"relation": BUYS, "src": "new", "dst": 7, "features": {"feat": [0, 1, 0]}}
    body = {"pairs": [["new", 7]], "nodes": [USER]}
    with Server(tmp_path, market.graph) as server:
        assert len(server.ask("/predict", **body, edges=[edge])["predictions"]) == 1
        server.assert_refuses(400, "has 0 edges", "/predict", **body)
        server.assert_refuses(400, "has 2 edges", "/predict", **body, edges=[edge, edge])


def test_no_edge_passes_through_untrained_weights(market, tmp_path):
    description = description_of(market.graph)
    for entry in description["nodes"] + description["edges"]:
        name = entry.get("node_type") or ",".join(entry["relation"])
        entry["files"] = str(market.folder / f"{name}.parquet")
    pq.write_table(pq.read_table(entry["files"]).slice(0, 0), tmp_path / "none.parquet")
    entry |= {"files": "none.parquet", "labels": [], "features": [], "masks": []}
    (tmp_path / "graph.json").write_text(json.dumps(description))
    graph = construct(tmp_path / "graph.json", tmp_path / "graph")
    squall("train", **market.job("nodes", part_config=graph), save_model_path=tmp_path / "model")
    with Server(tmp_path / "model", graph) as server:
        assert server.ask("/predict", **with_edge())["ids"] == ["u1"]
        server.assert_refuses(400, "untrained", "/predict", **with_edge(relation=KNOWS, dst="u2"))


@pytest.mark.parametrize(
    ("options", "fragment"),
    [
        ({"num_trainers": 2}, "one process"),
        ({"simulate_hosts": 2}, "one process"),
        ({"device": "cuda"}, "runs on the CPU"),
        ({"metrics_file": "metrics.jsonl"}, "/metrics"),
        ({"save_prediction_path": "out"}, "would be ignored"),
        ({"socket": "socket"}, "one or the other"),
        ({"host": "0.0.0.0"}, "Give a token"),
        ({"token_file": "absent"}, "token_file"),
        ({"env": {"SQUALL_TOKEN": "short"}}, "at least 16"),
        ({"restore_model_path": "absent"}, "does not exist"),
        ({"memory_limit": "1M"}, "memory_limit"),
    ],
)
def test_a_server_that_cannot_start(options, fragment, market, models, tmp_path):
    job = {"restore_model_path": models("nodes"), "part_config": market.graph, "port": 0}
    assert_rejected(attempt("serve", cwd=tmp_path, **job | options), fragment)


def test_a_port_that_is_taken(server, market, models):
    job = {"restore_model_path": models("nodes"), "part_config": market.graph}
    assert_rejected(attempt("serve", port=server.url.split(":")[-1], **job), "already in use")

"""/invocations predicts on the graph that is sent, and on nothing else."""

import hashlib
import json

import numpy as np
import pytest
from additions import as_request, description_of, new_rows, rebuild
from market import BUYS, KNOWS
from program import assert_same_results, read_results, squall
from servers import Server

FEATURES = {"node_feat_name": ["user:feat", "item:feat"]}


@pytest.fixture(scope="module")
def model(market, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    squall("train", **market.job("types"), **FEATURES, eval_fanout="1,1", save_model_path=folder)
    return folder


@pytest.fixture(scope="module")
def server(model, market):
    with Server(model, market.graph) as server:
        yield server


@pytest.fixture(scope="module")
def rows(market):
    """The ids are those of stored nodes too, which must not matter."""
    tables = market.folder
    return {
        "user": new_rows(tables, "user", id=["u9", "u8", "u7"]),
        "item": new_rows(tables, "item", id=[21, 14]),
        BUYS: new_rows(
            tables, BUYS, a=["u9", "u8", "u7", "u9"], b=[21, 21, 21, 14], **{"not": [[21]] * 4}
        ),
        KNOWS: new_rows(tables, KNOWS, a=["u8", "u7"], b=["u9", "u9"], **{"not": [["u9"]] * 2}),
    }


@pytest.fixture
def invocation(market, rows):
    sent = as_request(description_of(market.graph), rows)
    nodes = [
        {"node_type": node["node_type"], "node_id": node["id"], "features": dict(node["features"])}
        for node in sent["nodes"]
    ]
    edges = [
        {"edge_type": edge["relation"], "src_node_id": edge["src"], "dest_node_id": edge["dst"]}
        for edge in sent["edges"]
    ]
    return {
        "version": "gs-realtime-v0.1",
        "gml_task": "node_classification",
        "graph": {"nodes": nodes, "edges": edges},
        "targets": [{key: nodes[i][key] for key in ("node_type", "node_id")} for i in (3, 0, 4, 2)],
    }


def test_targets_of_two_types_with_every_edge_and_its_reverse(
    server, model, market, rows, invocation, tmp_path
):
    body = json.dumps(invocation).encode()
    response = server.post("/invocations", data=body, headers={"Content-Type": "application/json"})
    answer = response.json()
    assert [*answer] == ["status_code", "request_uid", "message", "error", "data"]
    assert (response.status_code, answer["status_code"], answer["error"]) == (200, 200, "")
    assert answer["request_uid"] == hashlib.sha256(body).hexdigest()[-16:]
    graph = rebuild(market.graph, market.folder, rows, tmp_path / "sent", keeps_stored=False)
    job = {"restore_model_path": model, "part_config": graph, "eval_fanout": "-1,-1"}
    squall("infer", **job, save_prediction_path=tmp_path / "out")
    results = answer["data"]["results"]
    assert [result["node_id"] for result in results] == [21, "u9", 14, "u7"]
    for result in results:
        expected = read_results(tmp_path / "out" / result["node_type"], "pred")[result["node_id"]]
        np.testing.assert_allclose(result["prediction"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("status", "code", "spoil"),
    [
        (400, 400, lambda body: body["targets"][0].pop("node_id")),
        (400, 400, lambda body: body.update(version="gs-realtime-v9")),
        (400, 401, lambda body: body["targets"].clear()),
        (400, 401, lambda body: body.pop("targets")),
        (400, 403, lambda body: body["targets"][0].update(node_type="shop")),
        (404, 404, lambda body: body["targets"][1].update(node_id="u1")),
        (400, 404, lambda body: body["graph"]["nodes"][0]["features"].pop("feat")),
        (400, 411, lambda body: body.pop("graph")),
        (400, 411, lambda body: body["graph"]["edges"][0].update(src_node_id="u1")),
        (400, 411, lambda body: body["graph"]["nodes"][0]["features"].update(feat="text")),
        (400, 421, lambda body: body.pop("gml_task")),
        (400, 421, lambda body: body.update(gml_task="node_regression")),
    ],
)
def test_the_codes_of_errors(server, invocation, status, code, spoil):
    spoil(invocation)
    response = server.post("/invocations", invocation)
    answer = response.json()
    assert (response.status_code, answer["status_code"]) == (status, code), answer
    assert (answer["message"], answer["data"], len(answer["request_uid"])) == ("", {}, 16)
    assert answer["error"]


@pytest.mark.parametrize(("body", "kind"), [("{", "application/json"), ("{}", "text/csv")])
def test_a_body_that_is_not_read_has_no_uid(server, body, kind):
    answer = server.post("/invocations", data=body, headers={"Content-Type": kind}).json()
    assert (answer["status_code"], answer["request_uid"]) == (400, "")


def test_ping(server):
    assert server.get("/ping").json()["status"] == "ok"


def test_a_learnable_row_travels_as_a_feature(market, models, invocation):
    invocation["targets"] = [{"node_type": "user", "node_id": "u9"}]
    items = [node for node in invocation["graph"]["nodes"] if node["node_type"] == "item"]
    with Server(models("nodes"), market.graph) as server:

        def predict(row):
            for item in items:
                item["features"]["gs_learnable_embedding"] = row
            answer = server.post("/invocations", invocation).json()
            return answer["data"]["results"][0]["prediction"] if answer["data"] else answer["error"]

        assert server.post("/invocations", invocation).json()["status_code"] == 404
        assert "list of 8 numbers" in predict([1, 2])
        first, other, again = (predict([value] * 8) for value in (0, 1, 0))
        assert_same_results({0: again}, {0: first})
        assert np.abs(np.subtract(first, other)).max() > 1e-3

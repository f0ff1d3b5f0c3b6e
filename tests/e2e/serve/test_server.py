"""The server as a process: who may ask, what it shows, and how it reloads and ends."""

import contextlib
import html.parser
import os
import select
import signal
import socket
import stat
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from additions import new_rows, rebuild
from market import BUYS, USERS
from program import assert_same_results
from prometheus_client.parser import text_string_to_metric_families
from servers import Server

TOKEN = "a-token-for-these-tests"
BODY = b'{"ids": ["u1"]}'


@pytest.fixture
def server(market, models):
    with Server(models("nodes"), market.graph) as server:
        yield server


def metrics_of(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def start_request(server):
    """A connection on which the server has read the headers of a request, and waits for BODY."""
    connection = connect(server)
    headers = f"Host: localhost\r\nContent-Length: {len(BODY)}\r\nExpect: 100-continue\r\n"
    connection.sendall(f"POST /predict HTTP/1.1\r\n{headers}\r\n".encode())
    with connection.makefile("rb") as lines:
        assert [lines.readline(), lines.readline()] == [b"HTTP/1.1 100 Continue\r\n", b"\r\n"]
    return connection


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def point(link, target):
    fresh = link.with_name("fresh")
    fresh.symlink_to(target)
    fresh.replace(link)


def test_it_listens_only_on_loopback(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [one.laddr.ip for one in sockets if one.status == "LISTEN"] == ["127.0.0.1"]


def test_a_page_of_another_site_cannot_ask(server):
    def status(**headers):
        return server.post("/predict", data=BODY, headers=headers).status_code

    assert status() == status(Origin=server.url) == status(Host="localhost:1") == 200
    assert status(Origin="https://example.com") == status(Origin="null") == 403
    assert status(Host="example.com") == status(Host="127.0.0.1.example.com") == 403


def test_a_token_guards_all_but_the_health_and_the_description(market, models):
    with Server(models("nodes"), market.graph, env={"SQUALL_TOKEN": TOKEN}) as server:
        paths = server.get("/openapi.json").json()["paths"]
        statuses = {
            path: server.http.request(next(iter(methods)), server.url + path).status_code
            for path, methods in paths.items()
        }
        public = {path for path, status in statuses.items() if status != 401}
        assert public == {"/", "/health", "/ping", "/openapi.json"}
        for token, status in ((TOKEN, 200), (TOKEN[:-1], 401), (TOKEN + "x", 401)):
            headers = {"Authorization": f"Bearer {token}", "Host": "models.example.com"}
            assert server.post("/predict", data=BODY, headers=headers).status_code == status
        assert TOKEN not in server.log()


def test_a_socket_is_private_and_is_taken_over_from_a_dead_server(market, models, tmp_path):
    path = tmp_path / "socket"
    with Server(models("nodes"), market.graph, socket=path):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.exists()
    with Server(models("nodes"), market.graph, socket=path) as server:
        server.process.terminate()
        assert server.process.wait(60) == 143
    assert not path.exists()


def test_other_paths_methods_and_bodies(server):
    assert "/predict" in server.post("/predikt").json()["error"]
    wrong = server.get("/predict")
    assert (wrong.status_code, wrong.headers["Allow"]) == (405, "POST")
    assert server.post("/predict", files={"ids": "u1"}).status_code == 415
    assert server.post("/predict", data=iter([BODY[:4], BODY[4:]])).json()["ids"] == ["u1"]
    # That is the type which curl sends unless it is told otherwise.
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.post("/predict", data=BODY + b" " * 10000, headers=form).status_code == 200
    assert server.post("/reload", {"restore_model_path": "/"}).status_code == 400


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(market, models):
    with Server(models("nodes"), market.graph, max_body_size="1M") as server:
        assert server.post("/predict", data=BODY.ljust(1 << 20)).status_code == 200
        for data in (BODY.ljust((1 << 20) + 1), iter([BODY, b" " * (1 << 20)])):
            response = server.post("/predict", data=data)
            assert response.status_code == 413
            assert "max_body_size" in response.json()["error"]


def test_a_full_queue_gives_503_and_stays_healthy(market, models):
    with Server(models("nodes"), market.graph, max_queue=2) as server:
        with start_request(server) as first, start_request(server) as second:
            wait_for(lambda: metrics_of(server)["squall_requests_in_progress",] == 2)
            busy = server.post("/predict", data=BODY)
            assert (busy.status_code, busy.headers["Retry-After"]) == (503, "1")
            assert server.get("/health").status_code == 200
            for connection in (first, second):
                connection.sendall(BODY)
                assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert server.post("/predict", data=BODY).status_code == 200


def test_metrics_count_requests_under_a_few_labels(server):
    for ids in (["u1"], ["u2"], ["nobody"]):
        server.post("/predict", {"ids": ids})
    server.get('/a"b')
    metrics = metrics_of(server)
    counts = {key[1:]: value for key, value in metrics.items() if key[0] == "squall_requests_total"}
    assert counts == {("/predict", "200"): 2, ("/predict", "404"): 1, ("other", "404"): 1}
    assert metrics["squall_request_seconds_bucket", "/predict", "+Inf"] == 3
    assert metrics["squall_batches_total",] == 3


def test_openapi_names_the_keys_that_are_taken_and_given(market, models):
    with Server(models("several"), market.graph) as server:
        document = server.get("/openapi.json").json()

        def keys(content):
            name = content["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
            return set(document["components"]["schemas"][name]["properties"])

        bodies = {
            "/predict": [{"ids": ["u1"]}, {"pairs": [["u1", 7]]}],
            "/embed": [{"node_type": "user", "ids": ["u1"]}],
            "/score": [{"relation": BUYS, "pairs": [["u1", 7]]}],
            "/recommend": [{"relation": BUYS, "ids": ["u1"]}],
        }
        for path, some in bodies.items():
            operation = document["paths"][path]["post"]
            given = set().union(*(server.ask(path, **body) for body in some))
            assert given == keys(operation["responses"]["200"])
            errors = [server.post(path, body | {"?": 1}).json()["error"] for body in some]
            for key in keys(operation["requestBody"]):
                assert any(key in error for error in errors), errors

        tags = []
        parser = html.parser.HTMLParser()
        parser.handle_starttag = lambda _, attributes: tags.append(dict(attributes))
        parser.feed(server.get("/").text)
        anchors = {f"#{tag['id']}" for tag in tags if "id" in tag}
        assert {tag["href"] for tag in tags if "href" in tag} - anchors == {"openapi.json"}


def test_sigterm_lets_a_request_finish(server):
    server.get("/health")
    with start_request(server) as connection:
        server.process.terminate()
        process = psutil.Process(server.process.pid)
        wait_for(lambda: all(one.status != "LISTEN" for one in process.net_connections()))
        connection.sendall(BODY)
        response = connection.recv(4096)
    assert response.startswith(b"HTTP/1.1 200")
    assert b"Connection: close" in response
    assert b'"predictions"' in response
    assert server.process.wait(60) == 143
    assert "warning" not in server.log()


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.url.split(":")[-1])), 60)


def post(path, length, headers=b""):
    return b"POST %s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n" % (
        path,
        headers + b"Content-Type: application/json\r\n",
        length,
    )


def test_sigterm_answers_those_that_wait_to_be_accepted(server):
    server.get("/health")
    server.process.send_signal(signal.SIGSTOP)
    connections = [connect(server) for _ in range(200)]
    for connection in connections:
        connection.sendall(post(b"/predict", len(BODY)) + BODY)
    server.process.terminate()
    server.process.send_signal(signal.SIGCONT)
    for connection in connections:
        with connection:
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
    assert server.process.wait(60) == 143


def test_the_body_of_a_malformed_request_is_no_request(server):
    inner = post(b"/reload", 0, b"Connection: close\r\n")
    with connect(server) as connection, connection.makefile("rb") as answers:
        connection.sendall(post(b"/predict", len(inner), b"X: %s\r\n" % (b"x" * 9000)))
        assert answers.readline().startswith(b"HTTP/1.1 400")
        connection.sendall(inner)
        assert b"HTTP/1.1 200" not in answers.read()


def test_large_bodies_share_a_budget_and_slow_ones_lose_their_place(server):
    most = 8 << 20
    with contextlib.ExitStack() as stack:
        slow, *large = [stack.enter_context(connect(server)) for _ in range(6)]
        slow.sendall(post(b"/predict", 1000))
        for connection in large:
            connection.sendall(post(b"/predict", most) + b" " * (most - 1))
        while not select.select([slow], [], [], 0.5)[0]:
            for connection in large:
                if select.select([connection], [], [], 0)[0]:
                    large = [] if connection.recv(4096).startswith(b"HTTP/1.1 503") else large
            slow.sendall(b" ")
        assert slow.recv(4096).startswith(b"HTTP/1.1 408")
    assert large == []
    assert server.ask("/predict", ids=["u1"])["predictions"]


def test_a_stalled_request_does_not_hold_up_the_end(market, models):
    with Server(models("nodes"), market.graph, stop_timeout=1) as server, start_request(server):
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 130
        assert "stop_timeout" in server.log()


def test_a_reload_takes_a_new_graph_or_model_and_a_failed_one_keeps_the_old(
    market, models, tmp_path
):
    model, graph = tmp_path / "model", tmp_path / "graph"
    point(model, models("nodes"))
    point(graph, market.graph.parent)
    rows = {"user": new_rows(market.folder, "user", id=["late"])}
    later = rebuild(market.graph, market.folder, rows, tmp_path / "later")
    with Server(model, graph / "g.json") as server:
        point(graph, later.parent)
        server.assert_refuses(404, "'late'", "/predict", ids=["late"])
        assert server.post("/reload").json()["node_types"]["user"]["count"] == USERS + 1
        first = server.ask("/predict", ids=["late"])

        point(model, tmp_path / "absent")
        failed = server.post("/reload")
        assert failed.status_code == 409
        assert "old model stays" in failed.json()["error"]
        assert server.ask("/predict", ids=["late"]) == first

        point(model, models("nodes", seed=1))
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: server.get("/health").json()["generation"] == 3)
        assert server.ask("/predict", ids=["late"]) != first
        assert metrics_of(server)["squall_failed_reloads_total",] == 1


def load_requests():
    new = {"nodes": [{"node_type": "user", "id": "new", "features": {"feat": [1, 0, 0]}}]}
    for i in range(12):
        users = [f"u{i + j}" for j in range(1 + i % 3)]
        edges = [{"relation": BUYS, "src": "new", "dst": 7 * i}]
        yield "/predict", {"ids": users}, "predictions"
        yield "/predict", {"ids": ["new"], "edges": edges} | new, "predictions"
        yield "/predict", {"pairs": [[user, 7] for user in users]}, "predictions"
        yield "/embed", {"node_type": "user", "ids": users}, "embeddings"
        yield "/score", {"relation": BUYS, "pairs": [[user, 7] for user in users]}, "scores"
        yield "/recommend", {"relation": BUYS, "ids": users, "top_k": 2 + i % 2}, "scores"


def test_no_answer_is_wrong_or_dropped_under_load_with_swaps(market, models, tmp_path):
    """SQUALL_TEST_SWAPS makes it longer, and `pytest -n0 -s` shows its memory."""
    versions = [models("several"), models("several", seed=1)]
    asked, expected = list(load_requests()), []
    for version in versions:
        with Server(version, market.graph) as server:
            expected.append([server.by_id(path, key, **body) for path, body, key in asked])
    point(tmp_path / "model", versions[0])
    done, answered = threading.Event(), Counter()

    def matches(actual, wanted):
        return [*actual] == [*wanted] and all(
            np.allclose(actual[item], wanted[item], rtol=1e-4, atol=1e-4) for item in wanted
        )

    def client(server, seed):
        rng, http = np.random.default_rng(seed), server.client()
        while not done.is_set():
            index = rng.integers(len(asked))
            path, body, key = asked[index]
            if rng.random() < 0.2:
                data = [b"{", b"\xff" * 50, b"[" * 999, b'{"ids": ["nobody"]}'][rng.integers(4)]
                assert http.post(server.url + path, data=data, timeout=60).status_code in (400, 404)
                answered[seed, "malformed"] += 1
                continue
            answer = http.post(server.url + path, json=body, timeout=60).json()
            items = answer["ids"] if "ids" in answer else map(tuple, answer["pairs"])
            actual = dict(zip(items, answer[key], strict=True))
            (version,) = [i for i in (0, 1) if matches(actual, expected[i][index])]
            answered[seed, version] += 1

    def total():
        return sum(answered.copy().values())

    memory = []
    with Server(tmp_path / "model", market.graph) as server, ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client, server, seed) for seed in range(8)]
        try:
            for swap in range(int(os.environ.get("SQUALL_TEST_SWAPS", "6"))):
                goal = total() + 400
                wait_for(lambda goal=goal: total() > goal or any(one.done() for one in clients))
                memory.append(psutil.Process(server.process.pid).memory_info().rss >> 20)
                point(tmp_path / "model", versions[(swap + 1) % 2])
                assert server.post("/reload").status_code == 200
                path, body, key = asked[0]
                assert_same_results(server.by_id(path, key, **body), expected[(swap + 1) % 2][0])
        finally:
            done.set()
        for one in clients:
            one.result()
        metrics = metrics_of(server)
    print(f"{total()} answers. Resident MiB before each swap: {memory}")
    assert len(answered) == 8 * 3
    assert metrics["squall_batches_total",] < metrics["squall_batched_requests_total",]
    assert max(memory[len(memory) // 2 :]) < memory[2] + 32

"""Requests a second and their latencies, with each server on one core and the clients on another.

A client keeps its connection, and asks about one random paper as soon as it has its last answer.
Both servers sample with the fanouts of training.
"""

import itertools
import json
import os
import random
import selectors
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import yaml
from construction import clear
from engines import ONE_THREAD, PROGRAMS, TUNED, Command, peer_python, pinned, squall_graph
from workloads import SQUALL, Trial

Body = dict[str, Any]


@contextmanager
def serving(command: Command, trial: Trial, title: str) -> Iterator[int]:
    """Gives the server's port."""
    start, env = time.monotonic(), os.environ | ONE_THREAD | TUNED
    with subprocess.Popen(
        [*pinned(1), *command], cwd=trial.tables, env=env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            said = server.stdout.readline() if server.stdout else ""
            if not said.startswith("Serving on "):
                raise SystemExit(f"error: {title}'s server did not start")
            print(f"{title} is ready in {time.monotonic() - start:.1f} s", flush=True)
            yield int(said.split(":")[-1])
        finally:
            server.kill()


class Client:
    """It works on bare sockets, since an HTTP library would be slower than the server."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.received, self.since = b"", 0.0

    def send(self, request: bytes) -> None:
        self.received, self.since = b"", time.perf_counter()
        self.socket.sendall(request)

    def receive(self) -> bytes | None:
        """Gives the body once it is whole."""
        self.received += (more := self.socket.recv(1 << 16))
        head, gap, body = self.received.partition(b"\r\n\r\n")
        if not more or (gap and not head.startswith(b"HTTP/1.1 200")):
            raise SystemExit(f"error: a request failed: {self.received!r}")
        length = int(head.split(b"Content-Length: ")[1].split(b"\r")[0]) if gap else -1
        return body if len(body) == length else None


def as_request(path: str, body: Body) -> bytes:
    text = json.dumps(body)
    headers = f"Host: localhost\r\nContent-Length: {len(text)}\r\n"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n{text}".encode()


def load(
    port: int, requests: list[bytes], clients: int, seconds: float
) -> tuple[list[float], list[bytes]]:
    """Gives the latency of each answer that came in time, and some of the answers."""
    latencies: list[float] = []
    bodies, queue, end = [], itertools.cycle(requests), time.perf_counter() + seconds
    with selectors.DefaultSelector() as selector:
        for _ in range(clients):
            client = Client(port)
            selector.register(client.socket, selectors.EVENT_READ, client)
            client.send(next(queue))
        while selector.get_map():
            for key, _ in selector.select():
                client = key.data
                if (body := client.receive()) is None:
                    continue
                if (now := time.perf_counter()) > end:
                    selector.unregister(client.socket)
                    client.socket.close()
                    continue
                if len(latencies) % 50 == 0:
                    bodies.append(body)
                latencies.append(now - client.since)
                client.send(next(queue))
    return latencies, bodies


def measure(title: str, port: int, path: str, bodies: list[Body], seconds: float) -> list[Body]:
    """Prints a line for each number of clients, and gives some of the answers."""
    requests = [as_request(path, body) for body in bodies]
    answers: list[Body] = []
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    load(port, requests[::-1], 1, 1)
    for clients in (1, 32):
        latencies, some = load(port, requests, clients, seconds)
        answers += map(json.loads, some)
        p50, p99 = 1000 * np.percentile(latencies, [50, 99])
        rate = len(latencies) / seconds
        print(
            f"  {title:<28} {clients:>2} clients {rate:>7.0f}/s",
            f" p50 {p50:7.2f} ms  p99 {p99:7.2f} ms",
            flush=True,
        )
    os.sched_setaffinity(0, cores)
    if not all(abs(sum(answer["predictions"][0]) - 1) < 1e-3 for answer in answers):
        raise SystemExit("error: an answer does not hold probabilities")
    return answers


def new_paper(papers: list[int]) -> Body:
    """It has features of its own, and cites ten stored papers."""
    features = {"feat": [round(random.gauss(0, 1), 4) for _ in range(128)]}
    cited = random.sample(papers, 10)
    return {
        "ids": [-1],
        "nodes": [{"node_type": "paper", "id": -1, "features": features}],
        "edges": [{"relation": "paper,cites,paper", "src": -1, "dst": paper} for paper in cited],
    }


def compare_serving(trial: Trial, seconds: float, *, with_pyg: bool) -> None:
    random.seed(0)
    model, output = trial.folder / "served-model", trial.folder / "predictions"
    sections = yaml.safe_load(trial.config.read_text())["gsf"].values()
    fanout = next(section["fanout"] for section in sections if "fanout" in section)
    common: Command = ["--part-config", squall_graph(trial, 1), "--logging-level", "warning"]
    restored: Command = [*common, "--restore-model-path", model, "--eval-fanout", fanout]
    clear(model)
    clear(output)
    training: Command = ["--cf", trial.config, "--max-steps", "20", "--no-validation", "true"]
    subprocess.run([SQUALL, "train", *common, *training, "--save-model-path", model], check=True)
    subprocess.run([SQUALL, "infer", *restored, "--save-prediction-path", output], check=True)
    written = pq.read_table(sorted(output.glob("paper/*.parquet"))).to_pandas().set_index("nid")
    papers = written.index.tolist()
    stored = [{"ids": [random.choice(papers)]} for _ in range(50000)]

    with serving([SQUALL, "serve", *restored, "--port", "0"], trial, "Squall") as port:
        for answer in measure("a stored paper", port, "/predict", stored, seconds):
            if not np.allclose(
                answer["predictions"][0], written["pred"][answer["ids"][0]], 0, 1e-4
            ):
                raise SystemExit("error: a served answer is not infer's")
        added = [new_paper(papers) for _ in range(5000)]
        measure("a new paper with ten edges", port, "/predict", added, seconds)
    if not with_pyg:
        return
    with serving(
        [peer_python("pyg"), PROGRAMS / "serve_pyg.py", trial.config], trial, "PyG"
    ) as port:
        measure("a stored paper", port, "/predict", stored, seconds)
        measure("the same, from a table", port, "/lookup", stored, seconds)

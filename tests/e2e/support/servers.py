"""Squall's server, those of environment-servers.yml that ./dev test installs, and free ports."""

import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import requests
from program import command

SERVERS = Path(__file__).resolve().parents[3] / ".env-servers" / "bin"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


class Server:
    """`squall serve`, on a free port of loopback, until the `with` block ends."""

    def __init__(self, model, graph, env=None, **options):
        place = {} if "socket" in options else {"port": 0}
        line = command("serve", restore_model_path=model, part_config=graph, **place | options)
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            line, stdout=subprocess.PIPE, stderr=self._log, text=True, env=os.environ | (env or {})
        )
        said = self.process.stdout.readline()
        assert said.startswith("Serving on "), self.log()
        self.url = said.split()[-1]
        self.http = self.client()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.kill()
        self.process.communicate()
        self._log.close()

    @staticmethod
    def client():
        session = requests.Session()
        session.trust_env = False
        return session

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def get(self, path, **keywords):
        return self.http.get(self.url + path, timeout=60, **keywords)

    def post(self, path, body=None, **keywords):
        return self.http.post(self.url + path, json=body, timeout=60, **keywords)

    def ask(self, path, **body):
        response = self.post(path, body)
        assert response.status_code == 200, response.text
        return response.json()

    def by_id(self, path, key, **body):
        """As `read_results` gives them."""
        answer = self.ask(path, **body)
        items = answer["ids"] if "ids" in answer else map(tuple, answer["pairs"])
        return {item: np.array(row) for item, row in zip(items, answer[key], strict=True)}

    def assert_refuses(self, status, fragment, path, **body):
        response = self.post(path, body)
        assert response.status_code == status, response.text
        assert fragment in response.json()["error"]

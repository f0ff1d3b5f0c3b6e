"""A server that answers as Hugging Face does, with the sample model under the name `acme/tiny`."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from library import BERT

NAME, COMMIT = "acme/tiny", "c0ffee" + "0" * 34


class Handler(BaseHTTPRequestHandler):
    """Weights are at another address, which the server has too under the name `localhost`."""

    def log_message(self, *_):
        pass

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, token = self.server, self.headers["Authorization"]
        hub.requests.append((self.command, self.path, token))
        if self.path == "/storage":
            return self.answer(200, body=hub.spoil(hub.files["model.safetensors"]))
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        if name != NAME or (hub.token and token != f"Bearer {hub.token}"):
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in ("main", hub.commit):
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": hub.commit}
        if file not in hub.files:
            return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})
        content = hub.files[file]
        if file != "model.safetensors":
            tag = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
            return self.answer(200, headers | {"ETag": f'W/"{tag}"'}, content)
        headers |= {"X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"'}
        headers |= {"X-Linked-Size": len(content)}
        return self.answer(302, headers | {"Location": f"http://localhost:{hub.port}/storage"})

    def do_HEAD(self):
        self.do_GET()


@contextmanager
def serve_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.files = {file.name: file.read_bytes() for file in BERT.iterdir()}
        hub.requests, hub.token, hub.commit, hub.spoil = [], None, COMMIT, bytes
        hub.port = hub.server_address[1]
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()

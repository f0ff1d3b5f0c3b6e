"""Small data sets in OGB's layouts, and a server that hands them out on loopback."""

import contextlib
import gzip
import http.server
import shutil
import ssl
import subprocess
import sys
import threading
import zlib

import numpy as np

# Importing ogb otherwise asks the network for its newest version.
sys.modules["outdated"] = None
from ogb.io import DatasetSaver  # noqa: E402

RELATIONS = [("author", "writes", "paper"), ("paper", "cites", "paper")]


class OgbSet:
    """`counts`, `edges`, `feat`, `labels` and `split` are the truth. Some labels are missing."""

    def __init__(self, name, seed=0):
        rng = np.random.default_rng(seed)
        self.name, self.typed = name, name == "ogbn-mag"
        self.target = "paper" if self.typed else "node"
        self.counts = {"author": 150, "paper": 400} if self.typed else {"node": 400}
        relations = RELATIONS if self.typed else [("node", "interacts", "node")]
        # One relation lies in memory by rows and the other by columns, and is saved so.
        self.edges = {
            (a, r, b): np.array(
                [rng.integers(self.counts[a], size=2000), rng.integers(400, size=2000)],
                order="CF"[i],
            )
            for i, (a, r, b) in enumerate(relations)
        }
        self.feat = np.array(rng.normal(size=(400, 6)), np.float32, order="CF"[self.typed])
        self.year = rng.integers(1990, 2020, (400, 1))
        self.labels = np.full((400, 1), np.nan)
        chosen = rng.permutation(400)[:300]
        self.labels[chosen, 0] = self.feat[chosen, :4].argmax(1)
        self.split = dict(
            zip(("train", "valid", "test"), np.split(chosen, [200, 250]), strict=True)
        )

    def _of_target(self, values):
        return {self.target: values} if self.typed else values

    def save(self, folder):
        """With OGB's own saver. Returns the archive."""
        (folder / "mapping").mkdir(parents=True)
        (folder / "mapping" / "README.md").write_text("Invented.")
        saver = DatasetSaver(self.name, self.typed, 1, str(folder / "saved"))
        if self.typed:
            graph = {
                "edge_index_dict": self.edges,
                "num_nodes_dict": self.counts,
                "node_feat_dict": {"paper": self.feat},
            }
        else:
            graph = {
                "edge_index": self.edges["node", "interacts", "node"],
                "num_nodes": 400,
                "node_feat": self.feat,
            }
        saver.save_graph_list([graph | {"node_year": self._of_target(self.year)}])
        saver.save_target_labels(self._of_target(self.labels))
        saver.save_split({name: self._of_target(ids) for name, ids in self.split.items()}, "time")
        saver.copy_mapping_dir(str(folder / "mapping"))
        saver.save_task_info("multiclass classification", "acc", 4)
        saver.get_meta_dict()
        saver.zip()
        return next(folder.rglob("*.zip"))

    def save_as_text(self, folder):
        """As ogbn-arxiv, -products and -mag are published. Returns the archive."""
        top, own = folder / "set", self.target if self.typed else ""

        def write(name, rows, header=""):
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            with gzip.open(top / f"{name}.csv.gz", "wt") as file:
                np.savetxt(file, rows, "%.9g", ",", header=header, comments="")

        if self.typed:
            write("raw/num-node-dict", [[*self.counts.values()]], ",".join(self.counts))
            write("raw/triplet-type-list", [], "\n".join(map(",".join, self.edges)))
            write("raw/nodetype-has-label", [], "author,paper\nFalse,True")
        else:
            write("raw/num-node-list", [400])
        for relation, ends in self.edges.items():
            place = f"raw/relations/{'___'.join(relation)}" if self.typed else "raw"
            write(f"{place}/edge", ends.T)
            write(f"{place}/num-edge-list", [ends.shape[1]])
        write(f"raw/{own and 'node-feat/paper'}/node-feat", self.feat)
        write(f"raw/{own and 'node-feat/paper'}/node_year", self.year)
        write(f"raw/{own and 'node-label/paper'}/node-label", self.labels)
        for name, ids in self.split.items():
            write(f"split/time/{own}/{name}", ids)
        return folder / shutil.make_archive(folder / "set", "zip", folder, "set")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, data = self.server, self.server.data
        tag = f'"{zlib.crc32(data)}"'
        resumes = server.takes_ranges and self.headers["If-Range"] == tag
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) if resumes else 0
        server.starts.append(start)
        server.logins.append(self.headers["Authorization"])
        if server.statuses:
            self.send_response(server.statuses.pop(0))
            self.send_header("Location", server.other_url)
            self.send_header("Content-Length", 0)
            self.end_headers()
            return
        if self.path.split("?")[0] != "/set.zip" or server.allowance == 0:
            self.send_error(404 if server.allowance else 403)
            return
        self.send_response(206 if resumes else 200)
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(data) - start)
        self.end_headers()
        piece = data[start : start + min(server.piece, server.allowance)]
        server.allowance -= len(piece)
        self.wfile.write(piece)

    def log_message(self, *_):
        pass


def make_certificate(file):
    """Writes a key and a self-signed certificate for 127.0.0.1, as `serve` takes them."""
    line = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", file, "-out", file]
    subprocess.run([*line.split(), *more], check=True, capture_output=True)
    return file


@contextlib.contextmanager
def serve(archive, certificate=None):
    """It hangs up after `piece` bytes of each answer, and refuses after `allowance` in all.

    Its first answers are the `statuses`, and a redirection among them leads to `other_url`.
    """
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.data, server.starts, server.takes_ranges = archive.read_bytes(), [], True
        server.piece = server.allowance = 1 << 40
        server.url = f"http://127.0.0.1:{server.server_port}/set.zip"
        server.statuses, server.logins, server.other_url = [], [], server.url
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()

"""Usage: serve_pyg.py CONFIG. The workload's RGCN behind Python's own HTTP server.

/predict samples and encodes for each request. /lookup only decodes a row of a table, as a server
would that had computed all embeddings ahead. The weights are untrained, which costs the same.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
from run_pyg import encode, job, loader
from torch_geometric.sampler import NodeSamplerInput

table = torch.randn(job.counts[job.target], job.width)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # The headers and the body then go out together.
    wbufsize = -1

    def do_POST(self) -> None:
        ids = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["ids"]
        with torch.inference_mode():
            if self.path == "/lookup":
                embeddings = table[ids]
            else:
                nodes = torch.tensor(ids)
                seeds = NodeSamplerInput(nodes, nodes, input_type=job.target)
                embeddings, _ = encode(
                    loader.filter_fn(loader.node_sampler.sample_from_nodes(seeds))
                )
            predictions = job.decoder(embeddings).softmax(1).tolist()
        body = json.dumps({"ids": ids, "predictions": predictions}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


ThreadingHTTPServer.request_queue_size = 1024
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"Serving on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()

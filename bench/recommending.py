"""Times exact lists beside FAISS's flat index, and a recommender's training beside PyG's."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import faiss
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq
from engines import PROGRAMS, TUNED, Command, isolated, peer_python
from watch import read_events
from workloads import SQUALL

LENGTH, WIDTH = 20, 64


def squall(*words: object) -> str:
    line = [str(word) for word in (SQUALL, *words)]
    return subprocess.run(line, check=True, capture_output=True, text=True).stderr


def construct(folder: Path, counts: dict[str, int], edges: pa.Table) -> Path:
    """The ids of each type count from zero."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    table = {"format": {"name": "parquet"}}
    for name, count in counts.items():
        pq.write_table(pa.table({"id": np.arange(count)}), folder / f"{name}.parquet")
    pq.write_table(edges, folder / "edges.parquet")
    nodes = [table | {"node_type": n, "node_id_col": "id", "files": f"{n}.parquet"} for n in counts]
    likes = table | {"relation": ["user", "likes", "item"], "files": "edges.parquet"}
    ends = {"source_id_col": "user", "dest_id_col": "item"}
    masks = {"masks": edges.column_names[2:]} if edges.num_columns > 2 else {}
    (folder / "graph.json").write_text(
        json.dumps({"nodes": nodes, "edges": [likes | ends | masks]})
    )
    output = ("--output-dir", folder / "graph", "--graph-name", "g", "--add-reverse-edges")
    squall("construct", "--conf-file", folder / "graph.json", *output)
    return folder / "graph" / "g.json"


def embeddings(folder: Path) -> npt.NDArray[np.float32]:
    values = pq.read_table(folder).sort_by("nid")["emb"].combine_chunks().flatten()
    return np.array(values, dtype=np.float32).reshape(-1, WIDTH)


def compare_top_k(folder: Path, shrink: float) -> None:
    users, items, known = 8192, int(1e6 / shrink), 50
    rng = np.random.default_rng(0)
    edges = {
        "user": np.arange(users).repeat(known),
        "item": rng.integers(items, size=users * known),
    }
    graph = construct(folder, {"user": users, "item": items}, pa.table(edges))
    squall(
        *("train", "--part-config", graph, "--task", "link_prediction", "--hidden-size", WIDTH),
        *("--model-encoder-type", "learnable_embed", "--lp-decoder-type", "dot_product"),
        *("--train-etype", "user,likes,item", "--batch-size", 1024, "--lr", 0.01),
        *("--max-steps", 1, "--save-embed-path", folder / "emb"),
    )
    queries, index = embeddings(folder / "emb" / "user"), faiss.IndexFlatIP(WIDTH)
    index.add(embeddings(folder / "emb" / "item"))
    job = ("recommend", "--part-config", graph, "--restore-model-path", folder / "emb" / "model")
    lists = ("--top-k", LENGTH, "--output-dir", folder / "lists")
    for threads in sorted({1, faiss.omp_get_max_threads()}):
        faiss.omp_set_num_threads(threads)
        ours, whole, theirs = [], [], []
        for _ in range(3):
            start = time.monotonic()
            scores = index.search(queries, LENGTH)[0]
            theirs.append(time.monotonic() - start)
            said = squall(*job, *lists, "--num-omp-threads", threads)
            whole.append(time.monotonic() - start - theirs[-1])
            ours.append(float(re.findall(r"sources in ([\d.]+) s", said)[0]))
        print(
            f"Top {LENGTH} of {items} for {users} users, threads {threads}:"
            f" FAISS {min(theirs):.2f} s,"
            f" Squall {min(ours):.2f} s ({min(theirs) / min(ours):.2f} times as fast),"
            f" and {min(whole):.2f} s from launch to exit",
            flush=True,
        )
    squall(*job, *lists, "--include-seen")
    written = np.reshape(pq.read_table(folder / "lists")["score"], (users, LENGTH))
    if not np.allclose(written, scores, atol=1e-4):
        raise SystemExit("error: the two did not find the same lists")


def recall_of_lists(folder: Path, test: pa.Table) -> float:
    listed = pq.read_table(folder).select(["src_nid", "dst_nid"]).rename_columns(["user", "item"])
    hits = np.bincount(listed.join(test, ["user", "item"], join_type="inner")["user"])
    wanted = np.bincount(test["user"])
    found = np.pad(hits, (0, len(wanted) - len(hits)))
    return float(np.mean(found[wanted > 0] / wanted[wanted > 0]))


def train_ours(source: Path, folder: Path) -> list[tuple[float, float]]:
    """After each epoch: the seconds of training so far, and the recall."""
    train, test = (
        pq.read_table(source / "edges" / f"{name}.parquet", columns=["user", "item"]).cast(
            pa.schema({"user": pa.int64(), "item": pa.int64()})
        )
        for name in ("train", "test")
    )
    is_test = np.arange(len(train) + len(test)) >= len(train)
    edges = pa.concat_tables([train, test])
    counts = {name: int(np.max(edges[name])) + 1 for name in ("user", "item")}
    edges = edges.append_column("train_mask", pa.array(~is_test))
    graph = construct(folder, counts, edges.append_column("test_mask", pa.array(is_test)))
    squall("init", "--part-config", graph, "--output", folder / "init.yaml")
    metrics, model, start = folder / "metrics.jsonl", folder / "model", time.monotonic()
    squall(
        "train", "--cf", folder / "init.yaml", "--save-model-path", model, "--metrics-file", metrics
    )
    whole = time.monotonic() - start
    lists = ("--top-k", LENGTH, "--hide-splits", "test_mask", "--output-dir", folder / "lists")
    squall("recommend", "--part-config", graph, "--restore-model-path", model, *lists)
    recall = recall_of_lists(folder / "lists", test)
    print(
        f"Squall's lists: recall {recall:.4f}, after {whole:.0f} s from launch to exit", flush=True
    )
    seconds = np.cumsum([step["seconds"] for step in read_events(metrics, "step")])
    return [
        (float(seconds[event["step"] - 1]), event[f"recall_at_{LENGTH}"])
        for event in read_events(metrics, "eval")
    ]


def compare_recommenders(source: Path, folder: Path, peer_seconds: float) -> None:
    """Neither time includes evaluation, and no setting depends on it."""
    ours = train_ours(source, folder)
    for seconds, recall in ours:
        print(f"Squall: {recall:.4f} after {seconds:.1f} s of training", flush=True)
    command: Command = [
        peer_python("pyg"),
        PROGRAMS / "run_pyg_lightgcn.py",
        source,
        str(peer_seconds),
    ]
    variables = [f"{name}={value}" for name, value in TUNED.items()]
    said = subprocess.check_output(isolated(["env", *variables, *command]), text=True)
    theirs = [json.loads(line) for line in said.splitlines()]
    for seconds, recall in theirs:
        print(f"PyG: {recall:.4f} after {seconds:.1f} s of training")
    their_seconds, goal = max(theirs, key=lambda point: point[1])
    reached = [seconds for seconds, recall in ours if recall >= goal]
    if not reached:
        raise SystemExit(f"Squall did not reach PyG's {goal:.4f}")
    print(f"Squall reaches PyG's {goal:.4f} {their_seconds / reached[0]:.1f} times sooner")

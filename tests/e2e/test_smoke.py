"""Runs each command once on a tiny graph, and checks what it gives. `./dev check` runs this file.

It must stay quick and need no test bed. The test of the command NAME is called `test_NAME`.
"""

import json
import re
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from library import BERT
from ogb_sets import OgbSet, serve
from program import (
    ROOT,
    SQUALL,
    Run,
    assert_rejected,
    assert_same_results,
    attempt,
    info,
    read_results,
    squall,
)
from servers import Server
from shop import ITEMS, KINDS, USERS
from stored import StoredGraph


def listed_commands():
    return re.findall(r"^  (\S+) ", squall("--help").stdout, re.MULTILINE)


def test_every_command_has_a_smoke_test():
    tested = {name.removeprefix("test_") for name in globals() if name.startswith("test_")}
    assert {name.replace("-", "_") for name in listed_commands()} == tested - {
        "every_command_has_a_smoke_test"
    }


@pytest.fixture(scope="module")
def trained(node_job, tmp_path_factory):
    """The folder of a job that ran on two simulated hosts."""
    folder = tmp_path_factory.mktemp("trained")
    outputs = {"save_model_path": "model", "save_embed_path": "emb", "save_prediction_path": "pred"}
    squall(
        "train", simulate_hosts=2, metrics_file="metrics.jsonl", cwd=folder, **outputs, **node_job
    )
    return folder


def final_event(folder):
    return json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])


def test_generate(tmp_path):
    squall("generate", "papers", tmp_path, scale=0.0001)
    nodes, edges = (pq.read_table(tmp_path / f"{name}.parquet") for name in ("node", "edge"))
    assert (len(nodes), len(edges)) == (11106, 161569)
    assert json.loads((tmp_path / "graph.json").read_text())["edges"][0]["files"] == [
        "edge.parquet"
    ]


def test_construct(tables):
    graph = tables.build(num_parts=2)
    assert len(graph.files) == 2
    assert graph.edges == {
        "person,visits,place": [("zoë", 10), ("007", -3), ("7", 10), ("zoë", 10)]
    }
    assert graph.columns["person"]["age"].ravel().tolist() == [0, 0.25, 1, 0.5]


def test_partition(five_parts, tmp_path):
    squall("partition", part_config=five_parts, num_parts=2, output=tmp_path)
    divided = StoredGraph(tmp_path / "g.json")
    assert len(divided.files) == 2
    assert divided.content() == StoredGraph(five_parts).content()


def test_import(tmp_path):
    ring = ROOT / "tests" / "samples" / "dgl" / "ring" / "ring.json"
    squall("import", part_config=ring, output_dir=tmp_path)
    edges = [(i % 12, (i + 1 + i // 12) % 12) for i in range(24)]
    assert StoredGraph(tmp_path / "ring.json").edges == {"_N,_E,_N": edges}


def test_export(five_parts, tmp_path):
    squall("export", part_config=five_parts, output_dir=tmp_path)
    spec = json.loads((tmp_path / "graph.json").read_text())
    (buys,) = [entry for entry in spec["edges"] if entry["relation"][1] == "buys"]
    table = pq.read_table([tmp_path / name for name in buys["files"]]).to_pydict()
    pairs = zip(table[buys["source_id_col"]], table[buys["dest_id_col"]], strict=True)
    assert list(pairs) == StoredGraph(five_parts).edges["user,buys,item"]


def test_dataset(tmp_path):
    truth = OgbSet("ogbn-arxiv")
    with serve(truth.save_as_text(tmp_path / "server")) as server:
        squall("dataset", "ogbn-arxiv", output_dir=tmp_path, url=server.url)
    (nodes,) = json.loads((tmp_path / "graph.json").read_text())["nodes"]
    table = pq.read_table([tmp_path / name for name in nodes["files"]])
    np.testing.assert_array_equal(table["feat"].to_pylist(), truth.feat)


def test_info(five_parts):
    facts = info(five_parts)
    assert facts["num_nodes"] == {"user": USERS, "item": ITEMS}
    assert facts["num_edges"]["user,buys,item"] == 2400


def test_init(five_parts, tmp_path):
    squall("init", part_config=five_parts, output=tmp_path / "job.yaml")
    task = yaml.safe_load((tmp_path / "job.yaml").read_text())["gsf"]["node_classification"]
    assert (task["label_field"], task["num_classes"]) == ("kind", KINDS)
    assert "valid for this graph" in squall("train", cf=tmp_path / "job.yaml", dry_run=True).stdout


def test_train(trained, shop):
    users = pq.read_table(shop / "user.parquet").to_pydict()
    kinds = dict(zip(users["id"], users["kind"], strict=True))
    predictions = read_results(trained / "pred" / "user", "pred")
    accuracy = np.mean([scores.argmax() == kinds[id_] for id_, scores in predictions.items()])
    assert accuracy > 0.7
    assert final_event(trained)["test"]["accuracy"] == pytest.approx(accuracy)


def test_infer(trained, node_job, tmp_path):
    run = Run(
        "infer", restore_model_path=trained / "model", save_prediction_path=tmp_path, **node_job
    )
    assert run.done["test"] == final_event(trained)["test"]
    assert_same_results(
        read_results(tmp_path / "user", "pred"), read_results(trained / "pred" / "user", "pred")
    )


def test_embed(trained, node_job, tmp_path):
    squall("embed", restore_model_path=trained / "model", save_embed_path=tmp_path, **node_job)
    embeddings = read_results(tmp_path / "user", "emb")
    assert len({row.tobytes() for row in embeddings.values()}) == USERS
    assert_same_results(embeddings, read_results(trained / "emb" / "user", "emb"))


def test_recommend(link_job, tmp_path):
    squall("train", save_model_path=tmp_path / "model", **link_job)
    flags = {"restore_model_path": tmp_path / "model", "part_config": link_job["part_config"]}
    squall("recommend", top_k=3, output_dir=tmp_path / "lists", **flags)
    lists = pq.read_table(tmp_path / "lists")
    assert lists["rank"].to_pylist() == [1, 2, 3] * USERS
    assert (np.diff(np.reshape(lists["score"], (-1, 3))) <= 0).all()


def test_serve(trained, five_parts):
    written = read_results(trained / "pred" / "user", "pred")
    with Server(trained / "model", five_parts) as server:
        assert_same_results(server.by_id("/predict", "predictions", ids=[*written]), written)


def test_report(trained, tmp_path):
    squall("report", trained / "metrics.jsonl", output=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<polyline" in page
    assert f"{final_event(trained)['test']['accuracy']:.4f}" in page


def test_launch(tmp_path):
    script = 'echo "$WORLD_SIZE" >"rank-$RANK"'
    squall("launch", "--simulate-hosts", 2, "--", "sh", "-c", script, cwd=tmp_path)
    written = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert written == {"rank-0": "2\n", "rank-1": "2\n"}


def test_kubernetes(node_job):
    job = ["train", "--cf", node_job["cf"], "--part-config", "s3://bucket/g.json"]
    flags = ["--name", "shop", "--image", "squall", "--pods", 3]
    said = squall("kubernetes", *flags, "--", *job, "--save-model-path", "s3://bucket/run").stdout
    objects = {one["kind"]: one for one in yaml.safe_load_all(said)}
    assert objects.keys() == {"Job", "Service", "Secret", "ConfigMap"}
    assert objects["Job"]["spec"]["completions"] == 3


def test_sagemaker():
    """It reads /opt/ml, so its jobs are tested in containers."""
    assert_rejected(attempt("sagemaker", "train"), "/opt/ml/input/config")


def test_doctor(five_parts):
    _, *hosts, _, verdict = squall(
        "doctor", simulate_hosts=2, part_config=five_parts
    ).stdout.splitlines()
    assert (len(hosts), verdict) == (2, "No faults.")


def test_completion():
    script = """source <("$0" completion bash); COMP_WORDS=(squall ""); COMP_CWORD=1
                _squall; echo "${COMPREPLY[@]}" """
    offers = subprocess.check_output(["bash", "-c", script, SQUALL], text=True).split()
    assert sorted(offers) == sorted([*listed_commands(), "--help", "--version"])


@pytest.fixture(scope="module")
def distilled(tmp_path_factory):
    """The folder of a student that has learned to tell two words apart."""
    folder = tmp_path_factory.mktemp("distilled")
    pairs = pa.table({"textual_feats": ["star", "cell"], "embeddings": [[1.0, 0.0], [0.0, 1.0]]})
    for split in ("train", "val"):
        (folder / split).mkdir()
        pq.write_table(pairs, folder / split / "pairs.parquet")
    job = {"distill_lm_models": f"model_name={BERT}", "lm_tune_lr": 0.01, "batch_size": 2}
    job |= {"max_distill_step": 60, "textual_data_path": ".", "save_model_path": "student"}
    squall("distill", **job, metrics_file="metrics.jsonl", cwd=folder)
    return folder


def test_distill(distilled):
    assert final_event(distilled)["val"]["rmse"] < 0.25


def test_export_lm(distilled):
    squall("export-lm", restore_model_path="student", output_dir="lm", cwd=distilled)
    (student,) = distilled.glob("student/checkpoint-*/lm/model.safetensors")
    assert (distilled / "lm" / "model.safetensors").read_bytes() == student.read_bytes()


def test_options():
    assert "\n| `hidden_size` | INT, 1 to 16384 | required, except" in squall("options").stdout

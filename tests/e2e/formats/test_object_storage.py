"""Every command with its files in S3, on a real server. The same job on a disk is the reference."""

import itertools
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster import started, wait_until
from mounts import small_disk, with_mounts
from object_store import KEY, SECRET, Objects, Relay, Server, variables
from program import (
    assert_rejected,
    assert_same_results,
    attempt,
    command,
    construct,
    info,
    read_results,
    squall,
)
from servers import Server as ModelServer

NUMBERS = itertools.count()
TABLES, GRAPH, RUN = "s3://bucket/shop", "s3://bucket/graph/g.json", "s3://bucket/run"
JOB = {"cf": f"{TABLES}/node_classification.yaml", "part_config": GRAPH, "num_omp_threads": 1}
OUTPUTS = {"save_model_path": "model", "save_prediction_path": "pred", "save_embed_path": "emb"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in variables(server.endpoint).items():
            patch.setenv(name, value)
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("scratch")))
        yield server


@pytest.fixture(scope="module")
def objects(server, shop):
    objects = Objects(server.endpoint)
    objects.upload(shop, TABLES, "*.*")
    build(f"{TABLES}/graph.json", "s3://bucket/graph", add_reverse_edges=True, num_parts=5)
    return objects


@pytest.fixture
def relay(server, objects):
    with Relay(server.endpoint) as relay:
        yield relay


@pytest.fixture
def place(objects):
    return f"s3://bucket/test {next(NUMBERS)}"


@pytest.fixture(scope="module")
def on_disk(node_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("on_disk")
    squall("train", **node_job, num_omp_threads=1, **outputs(folder))
    return folder


@pytest.fixture(scope="module")
def trained(objects):
    return squall("train", **JOB, **outputs(RUN), metrics_file=f"{RUN}/metrics.jsonl", verbose=True)


def outputs(folder):
    return {option: f"{folder}/{name}" for option, name in OUTPUTS.items()}


def build(conf_file, output_dir, **options):
    return squall(
        "construct", conf_file=conf_file, output_dir=output_dir, graph_name="g", **options
    )


def files_in(folder):
    files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def only(contents, *endings):
    chosen = {name: content for name, content in contents.items() if name.endswith(endings)}
    assert chosen
    return chosen


def downloads(relay, ending):
    return [one for one in relay.requests if one.startswith("GET") and one.endswith(ending)]


def kill_at(relay, words, nth, *line, **options):
    """Runs the command until it makes the nth request that has these words, which never arrives."""
    seen = itertools.count(1)

    def judge(request):
        if all(word in request for word in words.split()) and next(seen) >= nth:
            process.kill()
            return 503
        return None

    relay.judge = judge
    with started(command(*line, **options), env=os.environ | relay.variables) as process:
        assert process.wait(60) == -signal.SIGKILL
    relay.judge = lambda request: None


def test_a_graph_is_built_and_exported_as_on_a_disk(objects, five_parts, place, tmp_path):
    assert objects.contents("s3://bucket/graph") == files_in(five_parts.parent)
    assert info(GRAPH) == info(five_parts)
    squall("export", part_config=five_parts, output_dir=tmp_path)
    for _ in range(2):
        squall("export", part_config=GRAPH, output_dir=place)
        assert objects.contents(place) == files_in(tmp_path)
    objects.write(f"{place}/nodes/item.parquet", b"mine")
    result = attempt("export", part_config=GRAPH, output_dir=place)
    assert_rejected(result, f"{place}/nodes/item.parquet has been changed")


def test_a_server_starts_and_reloads_from_buckets(trained, on_disk):
    expected = read_results(on_disk / "pred" / "user", "pred")
    with ModelServer(f"{RUN}/model", GRAPH) as served:
        for _ in range(2):
            assert_same_results(served.by_id("/predict", "predictions", ids=[*expected]), expected)
            assert served.post("/reload").status_code == 200


def test_a_new_graph_replaces_the_old_one_and_its_cached_copy(relay, objects, place, tmp_path):
    objects.write(f"{place}/mine.json", b"{}")
    squall("partition", part_config=GRAPH, output=place, num_parts=2)
    old = objects.contents(place)
    read = {"part_config": f"{place}/g.json", "scratch_path": tmp_path / "scratch"}
    squall("export", **read, output_dir=tmp_path / "old")
    again = {"part_config": GRAPH, "output": place, "num_parts": 3}
    kill_at(relay, "PUT part-00002", 1, "partition", **again)
    assert old.items() < objects.contents(place).items()
    squall("partition", **again | {"num_parts": 1})
    assert len(only(objects.contents(place), ".squall")) == 1
    assert objects.read(f"{place}/mine.json") == b"{}"
    assert_rejected(attempt("partition", **again, graph_name="mine"), "mine.json exists")
    squall("export", **read, output_dir=tmp_path / "new")
    assert len(list(tmp_path.rglob("part-*.squall"))) == 1
    assert files_in(tmp_path / "new") == files_in(tmp_path / "old")


def test_folders_patterns_and_logs_choose_the_same_files_as_on_a_disk(relay, objects, tmp_path):
    def table(name, ids):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"a": ids, "b": ids}), tmp_path / "in" / name)

    table("nodes/part-2.parquet", [1, 2])
    table("nodes/part-10.parquet", [3, 4, 5])
    table("nodes/_unread.parquet", [6])
    table("edges/e1.parquet", [1])
    table("edges/unread.parquet", [2])
    table("delta/day=1/live.parquet", [3, 4])
    table("delta/day=1/unread.parquet", [5])
    log = tmp_path / "in/delta/_delta_log" / f"{0:020}.json"
    log.parent.mkdir()
    log.write_text(json.dumps({"add": {"path": "day=1/live.parquet"}}))
    parquet = {"format": {"name": "parquet"}}
    edges = parquet | {"relation": ["n", "to", "n"], "source_id_col": "a", "dest_id_col": "b"}

    def describe(file, start):
        file.parent.mkdir(exist_ok=True)
        nodes = parquet | {"node_type": "n", "node_id_col": "a", "files": f"{start}/nodes/"}
        files = [f"{start}/edges/e*.parquet", f"{start}/delta/day=1"]
        file.write_text(json.dumps({"nodes": [nodes], "edges": [edges | {"files": files}]}))
        return file

    expected = construct(describe(tmp_path / "in/conf/graph.json", ".."), tmp_path / "expected")
    uri = objects.upload(tmp_path / "in", "s3://bucket/lake")
    for conf_file in (f"{uri}/conf/graph.json", describe(tmp_path / "graph.json", uri)):
        graph = construct(conf_file, tmp_path / "actual", env=relay.variables)
        assert graph.read_text() == expected.read_text()
    assert downloads(relay, "live.parquet")
    assert not downloads(relay, "unread.parquet")


def test_a_run_is_as_on_a_disk(objects, trained, on_disk, tmp_path):
    stored, expected = objects.contents(RUN), files_in(on_disk)
    assert stored.keys() == expected.keys() | {"metrics.jsonl"}
    assert only(stored, ".squall", ".parquet") == only(expected, ".squall", ".parquet")
    assert json.loads(stored["metrics.jsonl"].splitlines()[-1])["event"] == "done"
    assert f"Predictions are in {RUN}/pred\n" in trained.stderr
    assert f"{RUN}/model".encode() in next(iter(only(stored, ".yaml").values()))
    everything = b"".join([trained.stderr.encode(), *stored.values()])
    assert not any(word.encode() in everything for word in (KEY, SECRET, ".squall-copies"))
    squall("report", f"{RUN}/metrics.jsonl", output=tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_new_tables_are_built_as_for_a_model_in_a_bucket(trained, shop, one_part, tmp_path):
    """Only the model says that there are reverse edges."""
    graph = construct(shop / "graph.json", tmp_path, restore_model_path=f"{RUN}/model")
    assert json.loads(graph.read_text())["identity"] == json.loads(one_part.read_text())["identity"]


def test_a_host_fetches_its_own_partitions_once(relay, trained, on_disk, five_parts, tmp_path):
    job = {"simulate_hosts": 2, "num_trainers": 2, "scratch_path": tmp_path}
    here = squall("infer", restore_model_path=on_disk / "model", part_config=five_parts)
    for _ in range(2):
        there = squall(
            "infer",
            restore_model_path=f"{RUN}/model",
            part_config=GRAPH,
            env=relay.variables,
            **job,
        )
        assert there.stdout == here.stdout
    fetched = [request.split("/")[-1] for request in downloads(relay, ".squall")]
    parts = [f"part-{part:05}.squall" for part in range(5)]
    assert sorted(fetched) == ["dense.squall", *parts, "rows-00000.squall"]
    assert [path.name for path in tmp_path.iterdir()] == [f"squall-cache-{os.getuid()}"]


@pytest.mark.parametrize("words", ["PUT rows-00000", "DELETE dense.squall"])
def test_a_killed_run_is_resumed_with_no_local_state(
    relay, objects, on_disk, place, tmp_path, words
):
    job = JOB | {"save_embed_path": place, "resume": True, "topk_model_to_save": 1}
    job |= {"metrics_file": f"{place}/model/metrics.jsonl"}
    kill_at(relay, words, 1, "train", **job)
    result = squall("train", **job, scratch_path=tmp_path)
    assert ("Resuming after" in result.stderr) == words.startswith("DELETE")
    stored = objects.contents(place)
    assert only(stored, ".parquet") == only(files_in(on_disk / "emb"), ".parquet")
    best = stored["model/best_checkpoint.txt"].decode().strip()
    arrays = [f"model/{best}/dense.squall", f"model/{best}/rows-00000.squall"]
    assert list(only(stored, ".squall")) == arrays
    assert [name for name in stored if "/." in f"/{name}"] == [".squall-results.json"]


def test_earlier_work_is_moved_aside_and_the_users_files_stay(objects, trained, place):
    earlier = objects.contents(RUN)
    mine = {"model/epoch-0/notes/a.txt": b"a", "pred/user/b.csv": b"b", "pred/.c": b"c"}
    for name, content in (earlier | mine).items():
        objects.write(f"{place}/{name}", content)
    job = JOB | outputs(place) | {"metrics_file": f"{place}/metrics.jsonl", "num_epochs": 1}
    result = squall("train", **job, seed=1)
    assert f"{place}/model/earlier-run-1" in result.stderr
    stored = objects.contents(place)
    asides = {"model": "earlier-run-1", "pred": "earlier-results-1", "emb": "earlier-results-1"}
    assert stored["metrics.earlier-1.jsonl"] == earlier.pop("metrics.jsonl")
    for name, content in earlier.items():
        folder, rest = name.split("/", 1)
        assert stored[f"{folder}/{asides[folder]}/{rest}"] == content, name
    assert "model/epoch-1/dense.squall" not in stored
    squall("train", **job, seed=2, overwrite=True)
    replaced = objects.contents(place)
    assert replaced.keys() == stored.keys()
    assert replaced["model/epoch-0/dense.squall"] != stored["model/epoch-0/dense.squall"]
    assert mine.items() < replaced.items()


@pytest.mark.parametrize(
    ("words", "nth"), [("PUT staged", 3), ("DELETE .parquet", 2), ("COPY .parquet", 2)]
)
def test_a_killed_writer_never_mixes_results(relay, objects, trained, place, words, nth):
    def job(epoch, **more):
        files = {"restore_model_path": f"{RUN}/model/epoch-{epoch}", "part_config": GRAPH}
        return files | {"save_prediction_path": place, "output_chunk_size": 20} | more

    squall("infer", **job(0))
    old = objects.contents(place)
    kill_at(relay, words, nth, "infer", **job(1))
    seen = objects.contents(place, hidden=False)
    if "staged" in words:
        assert old.items() < objects.contents(place).items()
        assert seen.items() < old.items()
    else:
        assert {old.get(name) == content for name, content in seen.items()} == {"DELETE" in words}
        assert ".squall-results.json" not in objects.names(place)
    # This job stops once it has put the folder in order.
    kill_at(relay, "PUT staged", 1, "infer", **job(2, output_format="csv"))
    after = objects.contents(place, hidden=False)
    assert after.keys() == old.keys() - {".squall-results.json"}
    same = {old[name] == content for name, content in only(after, ".parquet").items()}
    assert same == {"staged" in words}


def test_a_second_job_is_refused_until_the_first_has_lost_its_claim(relay, objects, place):
    job = JOB | {"save_model_path": place, "resume": True}
    line = command("train", **job, num_epochs=10**5, topk_model_to_save=1)
    env = os.environ | relay.variables

    def stop(request):
        if request.startswith("PUT") and "dense.squall" in request:
            first.send_signal(signal.SIGSTOP)

    with started(line, stderr=subprocess.PIPE, text=True, env=env) as first:
        wait_until(lambda: "best_checkpoint.txt" in objects.names(place))
        assert_rejected(attempt("train", **job), f"save_model_path '{place}' is in use")
        relay.judge = stop
        wait_until(lambda: psutil.Process(first.pid).status() == psutil.STATUS_STOPPED)
        assert "Resuming after" in squall("train", **job, topk_model_to_save=1).stderr
        stored = objects.contents(place)
        first.send_signal(signal.SIGCONT)
        errors = first.communicate(timeout=60)[1]
    assert first.returncode == 1
    assert "taken over by another job" in errors
    assert objects.contents(place) == stored


def test_what_somebody_else_writes_meanwhile_is_not_replaced(relay, objects, place):
    def judge(request):
        if "PUT" in request and "epoch-0/dense" in request:
            objects.write(f"{place}/epoch-1/dense.squall", b"mine")

    relay.judge = judge
    result = attempt("train", **JOB, save_model_path=place, env=relay.variables)
    assert result.returncode == 1
    assert f"somebody else has written {place}/epoch-1/dense.squall" in result.stderr
    assert objects.read(f"{place}/epoch-1/dense.squall") == b"mine"


@pytest.mark.parametrize("pattern", ["**/*", "epoch-0/*", "epoch-0/dense.squall"])
def test_clearing_out_the_scratch_folder_removes_no_object(
    relay, objects, place, tmp_path, pattern
):
    def judge(request):
        if request.startswith("PUT") and "best_checkpoint" in request:
            for file in tmp_path.glob(f"*/.squall-copies/s3/{place[5:]}/{pattern}"):
                if file.is_file():
                    file.unlink()

    relay.judge = judge
    job = JOB | {"save_model_path": place, "scratch_path": tmp_path}
    result = attempt("train", **job, env=relay.variables)
    assert result.returncode == 1
    assert "was removed from scratch_path" in result.stderr
    assert "epoch-0/dense.squall" in objects.names(place)


def test_a_graph_that_is_copied_over_a_killed_writers_stays(relay, objects, five_parts, place):
    flags = {"graph_name": "g", "add_reverse_edges": True, "num_parts": 5}
    source = {"conf_file": f"{TABLES}/graph.json", "output_dir": place}
    kill_at(relay, "PUT part-00003", 1, "construct", **source, **flags)
    objects.upload(five_parts.parent, place)
    squall("construct", **source, graph_name="other")
    copied = only(files_in(five_parts.parent), ".squall")
    assert copied.items() <= objects.contents(place).items()


def test_a_description_in_a_bucket_takes_no_local_table(objects, shop, place):
    objects.upload(shop, place, "graph.json")
    files = {"conf_file": f"{place}/graph.json", "graph_name": "g"}
    result = attempt("construct", **files, output_dir=f"{place}/out", cwd=shop)
    assert_rejected(result, place, "does not exist")
    result = attempt("construct", **files, output_dir=f"{place}/graph.json")
    assert_rejected(result, "must be a folder, but is an object")


def test_a_run_in_its_graphs_folder_leaves_the_description_there(objects, five_parts, place):
    objects.upload(five_parts.parent, place)
    objects.write(f"{place}/data_transform_new.json", b"mine")
    job = JOB | {"part_config": f"{place}/g.json", "save_model_path": place, "max_steps": 1}
    for _ in range(2):
        squall("train", **job, overwrite=True)
    assert objects.read(f"{place}/data_transform_new.json") == b"mine"


@pytest.fixture(scope="module")
def large(objects, tmp_path_factory):
    """A table and a partition that each take several pieces."""
    folder = tmp_path_factory.mktemp("large")
    ids, values = np.arange(12000), np.random.default_rng(0).random(12000 * 512, np.float32)
    features = pa.FixedSizeListArray.from_arrays(values, 512)
    pq.write_table(pa.table({"id": ids, "x": features}), folder / "n.parquet")
    table = {"format": {"name": "parquet"}, "files": "n.parquet"}
    nodes = table | {"node_type": "n", "node_id_col": "id", "features": [{"feature_col": "x"}]}
    edges = table | {"relation": ["n", "to", "n"], "source_id_col": "id", "dest_id_col": "id"}
    (folder / "graph.json").write_text(json.dumps({"nodes": [nodes], "edges": [edges]}))
    objects.upload(folder, "s3://bucket/large")
    return construct(folder / "graph.json", folder / "graph")


def test_passing_errors_are_retried(relay, objects, large, place):
    turns = itertools.count()

    def judge(request):
        turn = next(turns) % 4
        return 503 if turn == 0 else "cut" if turn == 1 and request.startswith("GET") else None

    relay.judge = judge
    build("s3://bucket/large/graph.json", place, env=relay.variables)
    assert objects.contents(place) == files_in(large.parent)
    assert any("partNumber=3" in request for request in relay.requests)


def test_a_failed_upload_publishes_no_part_of_a_file(relay, objects, large, place):
    relay.judge = lambda request: 500 if "partNumber=3" in request else None
    env = relay.variables | {"AWS_MAX_ATTEMPTS": "2"}
    result = attempt("partition", part_config=large, output=place, num_parts=1, env=env)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"error: cannot write {place}/g-")
    assert objects.contents(place) == {}


def test_a_failed_or_killed_download_leaves_nothing_in_the_cache(relay, five_parts, tmp_path):
    job = {"part_config": GRAPH, "scratch_path": tmp_path / "scratch"}
    relay.judge = lambda request: "cut" if "GET" in request and "part-00002" in request else None
    env = relay.variables | {"AWS_MAX_ATTEMPTS": "2"}
    result = attempt("export", **job, output_dir=tmp_path / "0", env=env)
    assert (result.returncode, result.stderr.count("error:")) == (1, 1)
    assert "error: cannot read s3://bucket/graph/g-" in result.stderr
    kill_at(relay, "GET part-00003", 1, "export", **job, output_dir=tmp_path / "0")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: squall("export", **job, output_dir=tmp_path / name), "012"))
    cached = {file.name: file.read_bytes() for file in tmp_path.rglob("*part-*")}
    assert cached == {file.name: file.read_bytes() for file in five_parts.parent.rglob("part-*")}


def test_a_table_that_is_replaced_while_it_is_read_is_noticed(
    relay, objects, shop, place, tmp_path
):
    objects.upload(shop, place, "*.*")
    other = (shop / "item.parquet").read_bytes()[::-1]

    def judge(request):
        if request.startswith("GET") and request.endswith("item.parquet"):
            objects.write(f"{place}/item.parquet", other)

    relay.judge = judge
    job = {"conf_file": f"{place}/graph.json", "output_dir": tmp_path, "graph_name": "g"}
    result = attempt("construct", **job, env=relay.variables)
    assert f"error: {place}/item.parquet was replaced while" in result.stderr


def test_a_full_disk_gives_one_error_and_loses_nothing(objects, trained, place, tmp_path):
    earlier = objects.contents(f"{RUN}/model")
    for name, content in earlier.items():
        objects.write(f"{place}/{name}", content)
    job = JOB | {"save_model_path": place, "scratch_path": tmp_path, "resume": True}
    for size in ("48k", "400k"):
        result = with_mounts(command("train", **job, num_epochs=6), small_disk(tmp_path, size))
        assert result.returncode != 0
        assert result.stderr.count("error:") == 1
        assert "space" in result.stderr.splitlines()[-1]
        assert "scratch_path" in result.stderr.splitlines()[-1]
        assert only(earlier, ".squall").items() <= objects.contents(place).items()


def test_the_cache_gives_up_what_is_unused_to_stay_small(objects, large, place, tmp_path):
    objects.upload(large.parent, place)
    disk = tmp_path / "disk"
    lines = [
        command("export", part_config=graph, output_dir=tmp_path / name, scratch_path=disk)
        for name, graph in (("a", f"{place}/g.json"), ("b", GRAPH))
    ]
    script = " && ".join([*map(subprocess.list2cmdline, lines), f"find {disk} -name 'part-*'"])
    for size, partitions in (("200m", 6), ("80m", 5)):
        result = with_mounts(["sh", "-c", script], small_disk(disk, size))
        assert len(result.stdout.splitlines()) == partitions, result.stderr
    assert "of earlier downloads" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"part_config": "s3://bucket/graph/h.json"}, "does not exist. Did you mean 'g.json'"),
        ({"part_config": "s3://absent/g.json"}, "there is no bucket s3://absent"),
        ({"save_model_path": "s3://absent/model"}, "there is no bucket s3://absent"),
        ({"save_model_path": GRAPH}, "must be a folder, but is an object"),
        ({"restore_model_path": TABLES}, "holds no checkpoint"),
        (dict.fromkeys(("restore_model_path", "save_model_path"), f"{RUN}/model"), "starts from"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "wrong"}}, "access is denied"),
        ({"save_model_path": "hdfs://name/model"}, "--save-model-path: hdfs:// is not supported"),
        ({"save_model_path": "s3:/bucket/model"}, "has one slash"),
        ({"save_model_path": f"s3://{KEY}:{SECRET}@bucket/model"}, "only a bucket and a key"),
        ({"save_model_path": "s3://bucket/model?region=x"}, "takes no settings"),
        ({"logging_file": "s3://bucket/log"}, "--logging-file: it must be a local path"),
        ({"task_tracker": "tensorboard_task_tracker:gs://b/x"}, "task_tracker must be a local"),
    ],
)
def test_bad_uris_are_refused(trained, tmp_path, options, message):
    result = attempt("train", **JOB | options, cwd=tmp_path)
    assert_rejected(result, message)
    assert SECRET not in result.stderr
    assert not list(tmp_path.iterdir())


def test_python_reads_a_graph_from_a_bucket_and_refuses_to_write_to_one(objects, tmp_path):
    script = f"""
import pytest, squall, torch
graph = squall.Graph({GRAPH!r})
print(len(graph.nodes("user")))
for call in (
    lambda uri: squall.save_checkpoint(graph, uri, 0),
    lambda uri: graph.save_embeddings(uri, [0], torch.ones(1, 1), "user"),
    lambda uri: squall.construct("graph.json", uri),
    squall.read_results,
):
    with pytest.raises(squall.InputError, match="must be a local path"):
        call("s3://bucket/python")
"""
    line = [sys.executable, "-c", script]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "300\n"), result.stderr
    assert not list(tmp_path.iterdir())

"""A folder holds one model's results, whole, and whatever stands in their way is found first."""

import csv
import json
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mounts import hiding, small_disk, with_mounts
from program import (
    ROOT,
    assert_rejected,
    assert_same_results,
    attempt,
    command,
    construct,
    read_results,
    squall,
)
from rights import attempt_unprivileged
from shop import ITEMS, USERS


@pytest.fixture(scope="module")
def trained(node_job, tmp_path_factory):
    """Two checkpoints in `model`, and the results of the second in `out`."""
    folder = tmp_path_factory.mktemp("trained")
    paths = {"save_embed_path": folder / "out", "save_prediction_path": folder / "out"}
    job = node_job | {"num_epochs": 2, "no_validation": True}
    squall("train", save_model_path=folder / "model", **paths, **job)
    return folder


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained / "out", tmp_path / "out")


@pytest.fixture
def restoring(trained, five_parts):
    return lambda epoch: {
        "restore_model_path": trained / "model" / f"epoch-{epoch}",
        "part_config": five_parts,
    }


def visible(folder):
    return {
        str(file.relative_to(folder)): file.read_bytes()
        for file in folder.rglob("[!.]*")
        if file.is_file()
    }


def test_infer_does_not_narrow_trainings_embeddings(out, restoring):
    before = read_results(out / "user", "emb")
    squall("infer", save_embed_path=out, simulate_hosts=2, **restoring(1))
    assert_same_results(read_results(out / "user", "emb"), before)
    assert len(read_results(out / "item", "emb")) == ITEMS
    assert json.loads((out / "emb_info.json").read_text())["emb_name"] == ["item", "user"]
    assert not list(out.glob("earlier*"))


def test_another_models_results_are_moved_aside_and_not_mixed_in(out, trained, restoring):
    squall("embed", save_embed_path=out, **restoring(0))
    assert visible(out / "earlier-results-1") == visible(trained / "out")
    assert not [*out.glob("user/pred*"), *out.glob("result_info.json")]
    squall("infer", save_prediction_path=out, **restoring(0))
    assert len(read_results(out / "user", "emb")) == USERS
    # The results of embed and infer can be made again, so those are replaced.
    squall("infer", save_embed_path=out, **restoring(1))
    assert [folder.name for folder in out.glob("earlier*")] == ["earlier-results-1"]


def test_only_files_that_squall_wrote_are_deleted(out, restoring):
    names = ["embed-umap.csv", "pred.predict-reviewed.csv", "predict-head.pt", "embed-1_2.parquet"]
    foreign = "embed-00007_00000.parquet"
    for name in [*names, foreign]:
        (out / "user" / name).write_text("mine")
    squall("infer", save_embed_path=out, **restoring(1))
    assert [(out / "user" / name).read_text() for name in names] == ["mine"] * len(names)
    assert visible(out / "earlier-results-1") == {f"user/{foreign}": b"mine"}


def test_a_job_that_fails_after_its_first_type_changes_nothing(out, restoring):
    before = visible(out)
    # This allows the items' embeddings, which come first, and not the users'.
    limit = ["prlimit", "--fsize=40000", "env", "--ignore-signal=XFSZ"]
    line = command("embed", save_embed_path=out, output_format="csv", **restoring(0))
    result = subprocess.run([*limit, *line], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert ".user.embed" in result.stderr
    assert visible(out) == before
    assert not list(out.rglob("*.partial"))


def test_result_folders_may_be_mount_points(restoring, tmp_path):
    for name in ("top", "type", "top/user", "out"):
        (tmp_path / name).mkdir()
    out = tmp_path / "out"
    mounts = ["--bind", tmp_path / "top", out], ["--bind", tmp_path / "type", out / "user"]
    for epoch in (0, 1):
        line = command("infer", save_embed_path=out, num_trainers=2, **restoring(epoch))
        result = with_mounts(line, *mounts)
        assert result.returncode == 0, result.stderr
    assert len(read_results(tmp_path / "type", "pred")) == 60


@pytest.mark.parametrize("small", ["scratch_path", "save_embed_path", "save_model_path"])
def test_a_small_disk_is_refused_before_training(small, node_job, tmp_path):
    paths = {"save_embed_path": tmp_path / "emb", "save_model_path": tmp_path / "model"}
    paths |= {small: tmp_path / "small", "metrics_file": tmp_path / "m.jsonl"}
    result = with_mounts(command("train", **paths, **node_job), small_disk(paths[small], "24k"))
    assert_rejected(result, "disk space", str(tmp_path / "small"))
    assert "Epoch" not in result.stderr


def test_a_file_in_the_place_of_a_types_folder_is_refused_before_training(node_job, tmp_path):
    (tmp_path / "item").write_text("mine")
    assert_rejected(
        attempt("train", save_embed_path=tmp_path, dry_run=True, **node_job), "is a file"
    )


def test_a_disk_that_is_not_shared_takes_more_files_than_may_be_open(restoring, tmp_path):
    (tmp_path / "out").mkdir()
    hide = hiding(tmp_path / "out", 1, tmp_path / "hide")
    job = {"simulate_hosts": 2, "exec_prefix": hide, "output_chunk_size": 1} | restoring(1)
    line = command("embed", save_embed_path=tmp_path / "out", **job)
    result = subprocess.run(
        ["prlimit", "--nofile=80", *line], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert len(read_results(tmp_path / "out" / "user", "emb")) == USERS


def test_formulas_are_escaped_in_csv_and_read_back(tmp_path):
    ids = ["=1+1", "+1", "-x", "@a", "\tb", " =c", "'=d", "'e", "007", 'f,"g"\n', "NA", "h=i"]
    classes = ["=yes", "no"] * 6
    nodes = {"id": ids, "x": [float(i) for i in range(12)], "y": classes}
    pq.write_table(pa.table(nodes), tmp_path / "n.parquet")
    pq.write_table(pa.table({"a": ids, "b": ids[::-1]}), tmp_path / "e.parquet")
    label = {"label_col": "y", "task_type": "classification", "split_pct": [1, 0, 0]}
    node = {"node_type": "n", "node_id_col": "id", "features": [{"feature_col": "x"}]}
    edge = {"relation": ["n", "r", "n"], "source_id_col": "a", "dest_id_col": "b"}
    parquet = {"format": {"name": "parquet"}}
    description = {
        "nodes": [node | parquet | {"files": ["n.parquet"], "labels": [label]}],
        "edges": [edge | parquet | {"files": ["e.parquet"]}],
    }
    (tmp_path / "graph.json").write_text(json.dumps(description))
    job = {"part_config": construct(tmp_path / "graph.json", tmp_path / "g")}
    job |= {"task": "node_classification", "model_encoder_type": "mlp", "hidden_size": 4}
    job |= {"label_field": "y", "num_classes": 2, "lr": 0.1, "max_steps": 1, "batch_size": 4}
    for name in ("csv", "parquet"):
        squall("train", save_prediction_path=tmp_path / name, output_format=name, **job)

    (file,) = (tmp_path / "csv").glob("*/*.csv")
    with file.open(newline="") as text:
        rows = list(csv.DictReader(text))
    assert [row["nid"] for row in rows] == ["'" + id_ for id_ in ids[:7]] + ids[7:]
    assert {row["class"] for row in rows} == {"'=yes", "no"}
    script = (
        "import squall, sys; a, b = (squall.read_results(folder) for folder in sys.argv[1:])\n"
        f"assert a.to_pydict() == b.to_pydict() and a['nid'].to_pylist() == {ids!r}"
    )
    folders = [tmp_path / name / file.parent.name for name in ("csv", "parquet")]
    subprocess.run([sys.executable, "-c", script, *folders], check=True, cwd=ROOT)


def test_a_second_run_keeps_the_first_ones_results_unless_it_overwrites(out, trained, node_job):
    job = node_job | {"save_embed_path": out, "save_prediction_path": out, "max_steps": 1}
    squall("train", resume=True, **job)
    assert visible(out / "earlier-results-1") == visible(trained / "out")
    squall("train", overwrite=True, seed=1, **job)
    assert [folder.name for folder in out.rglob("earlier*")] == ["earlier-results-1"]


def test_a_resumed_run_replaces_only_its_own_results(out, trained, node_job, tmp_path):
    job = node_job | {"save_model_path": tmp_path / "model", "resume": True, "seed": 1}
    squall("train", max_steps=1, **job)
    for steps in (2, 3):
        squall("train", max_steps=steps, save_embed_path=out, no_validation=True, **job)
    assert [folder.name for folder in out.glob("earlier*")] == ["earlier-results-1"]
    assert visible(out / "earlier-results-1") == visible(trained / "out")


def test_an_edit_that_keeps_a_results_size_is_not_deleted(restoring, tmp_path):
    job = {"save_embed_path": tmp_path, "output_format": "csv"} | restoring(1)
    squall("embed", **job)
    (file,) = tmp_path.glob("user/*.csv")
    edited = file.read_bytes().replace(b"7", b"8", 1)
    file.write_bytes(edited)
    squall("embed", **job)
    assert visible(tmp_path / "earlier-results-1") == {f"user/{file.name}": edited}


@pytest.mark.parametrize(("embeddings", "predictions"), [("", "user"), ("user", ""), ("", "pred")])
def test_one_result_folder_may_lie_in_another(embeddings, predictions, restoring, tmp_path):
    paths = {"save_embed_path": tmp_path / embeddings}
    paths |= {"save_prediction_path": tmp_path / predictions}
    for epoch in (0, 1):
        squall("infer", **paths, **restoring(epoch))
    assert not list(tmp_path.rglob("earlier*"))
    assert read_results(tmp_path / embeddings / "user", "emb")
    assert read_results(tmp_path / predictions / "user", "pred")


def test_results_that_cannot_be_moved_are_found_before_the_work(out, restoring):
    (out / "item").chmod(0o555)
    before = visible(out)
    result = attempt_unprivileged("infer", save_embed_path=out, **restoring(0))
    assert_rejected(result, str(out / "item"), "cannot be written")
    assert (result.stdout, visible(out)) == ("", before)


def test_a_link_to_nowhere_is_refused_before_training(node_job, tmp_path):
    (tmp_path / "user").symlink_to("nowhere")
    result = attempt("train", save_prediction_path=tmp_path, dry_run=True, **node_job)
    assert_rejected(result, "is a link to nowhere")

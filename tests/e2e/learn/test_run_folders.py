"""A finished run survives a second start, a second job and a later `infer`."""

import json
import shutil
import subprocess

import pytest
from cluster import background, read_events
from program import ROOT, Run, assert_rejected, attempt, command, squall
from rights import attempt_unprivileged

PIPES = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}


def contents(folder):
    return {
        str(file.relative_to(folder)): file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file()
    }


def write_notes(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return dict.fromkeys(names, b"mine")


def test_a_second_start_moves_the_run_aside_where_it_still_resumes(model, finished, node_job):
    notes = write_notes(model, "notes.txt", "epoch-0/notes.txt", "epoch-1/plots/a.png")
    squall("train", save_model_path=model, max_steps=6, lr=0.1, **node_job)
    assert contents(model / "earlier-run-1") == contents(finished[0])
    assert notes.items() <= contents(model).items()
    assert [file.parent.name for file in model.glob("*/checkpoint.json")] == ["epoch-0"]
    resumed = Run("train", save_model_path=model / "earlier-run-1", resume=True, **node_job)
    assert (resumed.steps, resumed.done) == ([], finished[1].done)


def test_a_move_that_was_killed_is_completed(model, finished, node_job):
    (model / ".earlier-run.partial").mkdir()
    (model / "epoch-0").rename(model / ".earlier-run.partial" / "epoch-0")
    run = Run("train", save_model_path=model, max_steps=1, resume=True, **node_job)
    assert len(run.steps) == 1
    assert contents(model / "earlier-run-1") == contents(finished[0])


def test_overwrite_and_topk_delete_only_what_squall_wrote(model, node_job):
    shutil.copytree(model / "epoch-3", model / "epoch-3-backup")
    mine = write_notes(model, *(f"epoch-{i}/rows-mine.squall" for i in range(4)))
    mine |= {name: data for name, data in contents(model).items() if "backup" in name}
    job = {"num_epochs": 3, "topk_model_to_save": 1, "no_validation": True}
    squall("train", save_model_path=model, overwrite=True, **job, **node_job)
    assert mine.items() <= contents(model).items()
    kept = sorted(file.parent.name for file in model.rglob("dense.squall"))
    assert kept == ["epoch-2", "epoch-3-backup"]


def test_graphstorms_checkpoints_are_neither_resumed_nor_deleted(node_job, tmp_path):
    theirs = ROOT / "tests" / "samples" / "graphstorm" / "cases" / "rotate"
    shutil.copytree(theirs, tmp_path / "epoch-0")
    job = node_job | {"save_model_path": tmp_path, "num_epochs": 1}
    assert_rejected(attempt("train", resume=True, **job), "GraphStorm's")
    squall("train", overwrite=True, **job)
    assert contents(tmp_path / "earlier-run-1" / "epoch-0") == contents(theirs)


def test_a_second_job_is_kept_out_of_the_first_ones_outputs(node_job, tmp_path):
    outputs = {"save_model_path": tmp_path / "model", "save_prediction_path": tmp_path / "pred"}
    with background(tmp_path, global_batch_size=1, **outputs, **node_job) as running:
        running.ranks[0].suspend()
        second = [
            (name, subprocess.Popen(command("train", **node_job, **{name: path}), **PIPES))
            for name, path in (outputs | {"metrics_file": running.metrics}).items()
        ]
        errors = {name: process.communicate()[1] for name, process in second}
        running.ranks[0].resume()
    for name, process in second:
        assert process.returncode == 2
        assert name in errors[name]
        assert "in use by another job" in errors[name]
    assert not list(tmp_path.rglob("*earlier*"))


def test_a_metrics_file_keeps_its_lines_beside_a_later_jobs(node_job, tmp_path):
    job = node_job | {"metrics_file": tmp_path / "m.jsonl"}
    squall("train", save_model_path=tmp_path / "model", num_epochs=1, **job)
    lines = (tmp_path / "m.jsonl").read_text()
    squall("infer", restore_model_path=tmp_path / "model", **job)
    assert (tmp_path / "m.earlier-1.jsonl").read_text() == lines
    assert read_events(tmp_path / "m.jsonl", "step") == []


def test_resuming_drops_a_torn_line_and_tells_tensorboard(node_job, tmp_path):
    job = node_job | {"save_model_path": tmp_path / "model", "metrics_file": tmp_path / "m.jsonl"}
    job |= {"resume": True, "task_tracker": f"tensorboard_task_tracker:{tmp_path / 'board'}"}
    squall("train", num_epochs=1, **job)
    with (tmp_path / "m.jsonl").open("a") as file:
        file.write('{"event":"step","epo')
    squall("train", num_epochs=2, **job)
    events = list(map(json.loads, (tmp_path / "m.jsonl").read_text().splitlines()))
    assert [event["step"] for event in events if event["event"] == "step"] == list(range(1, 13))
    for step, file in zip((1, 7), sorted(tmp_path.glob("board/events.*")), strict=True):
        # An Event's step, and then its SessionLog with the status START.
        assert bytes([0x10, step, 0x3A, 2, 0x08, 1]) in file.read_bytes()


def test_descriptions_do_not_grow_with_the_run(node_job, tmp_path):
    job = {"max_steps": 120, "num_epochs": 20, "eval_frequency": 1, "eval_fanout": "1,1"}
    squall("train", save_model_path=tmp_path, **job, **node_job)
    sizes = [len((tmp_path / f"epoch-{i}" / "checkpoint.json").read_text()) for i in (7, 19)]
    assert sizes[1] < sizes[0] + 500


def test_a_resumed_run_goes_on_with_its_own_events_and_no_others(node_job, tmp_path):
    job = node_job | {"metrics_file": tmp_path / "m.jsonl", "resume": True}
    job |= {"task_tracker": f"tensorboard_task_tracker:{tmp_path / 'board'}"}
    squall("train", save_model_path=tmp_path / "a", max_steps=2, **job)
    first = read_events(tmp_path / "m.jsonl", "step")
    squall("train", save_model_path=tmp_path / "b", max_steps=4, seed=1, **job)
    other = (tmp_path / "m.jsonl").read_text()
    squall("train", save_model_path=tmp_path / "a", max_steps=3, **job)
    assert read_events(tmp_path / "m.jsonl", "step")[:-1] == first
    assert (tmp_path / "m.earlier-2.jsonl").read_text() == other
    boards = [file.parent for file in tmp_path.rglob("events.*")]
    assert len(boards) == len(set(boards)) == 3


@pytest.mark.parametrize("name", ["labels.csv", "g.json", "model/best_checkpoint.txt"])
def test_no_other_file_becomes_the_metrics_file(name, model, node_job, tmp_path):
    write_notes(tmp_path, "labels.csv")
    shutil.copy(node_job["part_config"], tmp_path / "g.json")
    before = contents(tmp_path)
    job = {"save_model_path": model, "metrics_file": tmp_path / name, "overwrite": True}
    assert_rejected(attempt("train", **job, **node_job), "metrics_file", name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["file", "link"])
def test_what_is_only_named_like_a_checkpoint_is_not_replaced(kind, node_job, tmp_path):
    mine = tmp_path / "epoch-1"
    mine.write_text("mine") if kind == "file" else mine.symlink_to(tmp_path.parent / "elsewhere")
    assert_rejected(attempt("train", save_model_path=tmp_path, **node_job), f"epoch-1 is a {kind}")
    assert list(tmp_path.iterdir()) == [mine]


@pytest.mark.parametrize("flags", [{}, {"overwrite": True}])
def test_a_run_with_a_protected_checkpoint_is_left_whole(flags, model, finished, node_job):
    (model / "epoch-2").chmod(0o555)
    result = attempt_unprivileged("train", save_model_path=model, **flags, **node_job)
    assert_rejected(result, "epoch-2 is write-protected")
    assert contents(model) == contents(finished[0])


def test_links_and_results_in_a_run_go_aside_with_it(model, finished, node_job, tmp_path):
    (model / "epoch-1").rename(tmp_path / "cold")
    (model / "epoch-1").symlink_to("../cold")
    (model / "epoch-9").symlink_to("epoch-0")
    emb = model / "epoch-0" / "emb"
    squall("embed", restore_model_path=model / "epoch-0", save_embed_path=emb, **node_job)
    results = contents(emb)
    squall("train", save_model_path=model, num_epochs=1, seed=1, **node_job)
    aside = model / "earlier-run-1"
    assert contents(aside / "epoch-1") == contents(finished[0] / "epoch-1")
    assert (aside / "epoch-9").resolve() == aside / "epoch-0"
    assert contents(aside / "epoch-0" / "emb") == results
    assert not emb.exists()


def test_results_in_a_deleted_checkpoint_do_not_join_the_new_one(model, node_job):
    squall("embed", restore_model_path=model, save_embed_path=model / "epoch-0", **node_job)
    squall("train", save_model_path=model, num_epochs=1, overwrite=True, **node_job)
    assert not list(model.glob("epoch-0/**/*.parquet"))
    assert list(model.glob("earlier-results-1/epoch-0/user/*.parquet"))


def test_a_folder_without_a_model_to_use_says_why(model, node_job, tmp_path):
    (model / "best_checkpoint.txt").unlink()
    assert_rejected(attempt("infer", restore_model_path=model, **node_job), "names no best")
    (tmp_path / "top").mkdir()
    aside = model.rename(tmp_path / "top" / "earlier-run-1")
    assert_rejected(attempt("infer", restore_model_path=aside.parent, **node_job), f"in {aside}")
    result = squall("train", save_model_path=aside.parent, resume=True, max_steps=1, **node_job)
    assert str(aside) in result.stderr

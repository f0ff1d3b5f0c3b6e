"""`squall.load` gives the tables that the commands write, and leaves no process behind."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from market import BUYS

import squall


def servers():
    return [child for child in psutil.Process().children() if "serve" in child.cmdline()]


def assert_same_frames(actual, expected):
    assert len(expected) > 0
    for column in actual:
        if column in ("pred", "emb", "score"):
            rows = [np.stack(frame[column]) for frame in (actual, expected)]
            np.testing.assert_allclose(*rows, rtol=1e-4, atol=1e-4)
        else:
            assert actual[column].tolist() == expected[column].tolist()


def test_predictions_and_embeddings(market, models, tmp_path):
    job = {"restore_model_path": models("nodes")}
    squall.infer(market.graph, **job, save_prediction_path=tmp_path / "pred")
    squall.embed(market.graph, **job, save_embed_path=tmp_path / "emb")
    predictions, embeddings = (
        squall.read_results(tmp_path / kind / "user").to_pandas() for kind in ("pred", "emb")
    )
    # More ids than a request may have are sent in parts.
    with squall.load(models("nodes"), market.graph, max_ids=7) as model:
        served = model.predict(predictions["nid"])
        assert [*served] == ["nid", "pred", "class"]
        likeliest = predictions["pred"].map(np.argmax)
        assert_same_frames(served, predictions.assign(**{"class": likeliest}))
        assert_same_frames(model.embed(embeddings["nid"].to_numpy(), "user"), embeddings)
        assert model.predict([]).empty
        twin = {"node_type": "user", "id": "twin", "features": {"feat": np.float32([1, 0, 0])}}
        edge = {"relation": ("user", "buys", "item"), "src": "twin", "dst": np.int64(7)}
        alone, joined = (
            model.embed(["twin"], "user", nodes=[twin], edges=edges) for edges in ([], [edge])
        )
        assert np.abs(alone["emb"][0] - joined["emb"][0]).max() > 1e-3


def test_lists_and_scores(market, models, tmp_path):
    options = {"restore_model_path": models("links"), "part_config": market.graph, "top_k": 3}
    squall.program.run("recommend", options | {"relation": BUYS, "output_dir": tmp_path})
    lists = pd.concat(map(pd.read_parquet, tmp_path.rglob("*.parquet")))
    with squall.load(models("links"), market.graph) as model:
        served = model.recommend(lists["src_nid"].unique(), BUYS, top_k=3)
        assert [*served] == ["src_nid", "dst_nid", "score", "rank"]
        assert_same_frames(served, lists)
        assert_same_frames(model.score(lists[["src_nid", "dst_nid"]], BUYS), lists)


def test_errors_are_the_packages_own(market, models, tmp_path):
    with pytest.raises(squall.InputError, match="does not exist"):
        squall.load(tmp_path / "absent", market.graph)
    model = squall.load(models("nodes"), market.graph)
    with pytest.raises(squall.InputError, match="no 'user' node 'nobody'"):
        model.predict(["nobody"])
    with pytest.raises(squall.InputError, match="must be a list"):
        model.predict("u1")
    (server,) = servers()
    server.kill()
    with pytest.raises(squall.RunError, match="does not answer"):
        model.predict(["u1"])
    model.close()
    with pytest.raises(squall.InputError, match="closed"):
        model.predict(["u1"])


def test_the_server_ends_with_its_model(market, models):
    model = squall.load(models("nodes"), market.graph)
    (server,) = servers()
    assert server.net_connections("inet") == []
    del model
    gc.collect()
    assert servers() == []


def test_the_server_ends_with_a_python_that_is_killed(market, models, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = "import squall, sys; model = squall.load(*sys.argv[1:]); print(flush=True); input()"
    line = [sys.executable, "-c", script, models("nodes"), market.graph]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        python.stdout.readline()
        (server,) = psutil.Process(python.pid).children()
        assert len([*tmp_path.glob("squall-*/socket")]) == 1
        python.kill()
    psutil.wait_procs([server], 60, lambda _: None)
    assert not server.is_running() or server.status() == psutil.STATUS_ZOMBIE
    assert [*tmp_path.glob("squall-*")] == []


def test_a_reload_does_not_come_between_the_parts_of_a_call(market, models, tmp_path):
    link, later = tmp_path / "model", models("nodes", seed=1)
    link.symlink_to(models("nodes"))
    with squall.load(link, market.graph, max_ids=1) as model, ThreadPoolExecutor(1) as pool:
        before = model.predict(["u1"])["pred"][0]
        link.unlink()
        link.symlink_to(later)
        asked = pool.submit(model.predict, ["u1"] * 2000)
        model.reload()
        assert len(np.unique(np.stack(asked.result()["pred"]), axis=0)) == 1
        assert not np.allclose(model.predict(["u1"])["pred"][0], before)

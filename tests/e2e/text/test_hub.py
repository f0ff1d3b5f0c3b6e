"""Models by name: Hugging Face's cache, its variables, and what can go wrong on the way."""

import subprocess
import sys

import pytest
from hub import COMMIT, NAME, serve_hub
from language_models import column_of, with_texts
from program import Run, assert_rejected, attempt


@pytest.fixture
def hub(tables, tmp_path, monkeypatch):
    """The tables ask for its model, which gives the vectors `hub.expected`."""
    with serve_hub() as hub:
        hub.expected = column_of(tables, ["star", "a cell"], "bert_hf")
        with_texts(tables, ["star", "a cell"], "bert_hf", model=NAME)
        for name in ("HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        yield hub


def assert_builds(tables, hub, **options):
    assert (tables.build(**options).columns["person"]["x"] == hub.expected).all()


def fetch_with_their_client(**keys):
    script = f"""from huggingface_hub import hf_hub_download
for file in ("config.json", "tokenizer.json", "model.safetensors"):
    hf_hub_download({NAME!r}, file, **{keys})"""
    subprocess.run([sys.executable, "-c", script], check=True)


def downloads(hub):
    return [path for method, path, _ in hub.requests if method == "GET"]


def test_what_squall_downloads_serves_it_again_and_serves_their_client(hub, tables):
    assert_builds(tables, hub)
    assert "/storage" in downloads(hub)
    hub.requests.clear()
    assert_builds(tables, hub)
    assert len(hub.requests) == 1
    fetch_with_their_client(local_files_only=True)
    fetch_with_their_client()
    assert downloads(hub) == []


def test_what_their_client_downloads_serves_offline(hub, tables):
    offline = {"env": {"HF_HUB_OFFLINE": "1"}}
    assert_rejected(tables.attempt(**offline), NAME, "not in the cache", "HF_HUB_OFFLINE")
    assert hub.requests == []
    fetch_with_their_client()
    hub.requests.clear()
    assert_rejected(tables.attempt(**offline), "modules.json", "max_seq_length")
    with_texts(
        tables, ["star", "a cell"], "bert_hf", model=NAME, pooling="pooler", max_seq_length=9
    )
    assert_builds(tables, hub, **offline)
    assert hub.requests == []
    hub.shutdown()
    hub.server_close()
    assert "from the cache" in tables.attempt().stderr
    assert_rejected(tables.attempt(env={"HF_HUB_CACHE": str(tables.folder)}), "cannot be used")


def test_a_fitted_description_keeps_its_commit(hub, tables):
    assert_builds(tables, hub)
    hub.commit = "f" * 40
    hub.files["model.safetensors"] = hub.files["model.safetensors"][:-4] + b"\0\0\x80\x3f"
    tables.use_fitted_description()
    assert tables.people["features"][0]["transform"]["revision"] == COMMIT
    assert_builds(tables, hub)
    newer = column_of(tables, ["star", "a cell"], "bert_hf", model=NAME)
    assert (newer != hub.expected).any()


def test_the_token_goes_only_to_the_hub(hub, tables, tmp_path):
    hub.token = "hf_secret"
    assert_rejected(tables.attempt(), NAME, "401", "HF_TOKEN")
    said = tables.attempt(env={"HF_TOKEN": hub.token}, logging_level="debug").stderr
    assert hub.token not in said + (tmp_path / "out" / "g.json").read_text()
    assert ("GET", "/storage", None) in hub.requests
    (tmp_path / "home" / "token").write_text(hub.token + "\n")
    assert_builds(tables, hub, env={"HF_HUB_CACHE": str(tmp_path / "other")})


@pytest.mark.parametrize("name", ["acme/huge", "./missing", "a/../b", "a b", ""])
def test_a_missing_model(name, hub, tables):
    refused = with_texts(tables, ["star"], "bert_hf", model=name).attempt()
    assert_rejected(refused, "bert_model" if name == "" else f"'{name}'")
    assert len(hub.requests) == (name == "acme/huge")


def test_a_cut_download_is_never_used(hub, tables, tmp_path):
    hub.spoil = lambda content: content[:-1000]
    failed = tables.attempt()
    assert failed.returncode == 1
    assert failed.stderr.count("error:") == 1
    assert "model.safetensors arrived cut short" in failed.stderr
    assert not list(tmp_path.rglob("model.safetensors"))
    hub.spoil = bytes
    assert_builds(tables, hub)
    blob = next(tmp_path.rglob("model.safetensors")).resolve()
    blob.write_bytes(blob.read_bytes()[:-1000])
    assert_rejected(tables.attempt(), "cut short", f"remove {blob}")
    blob.unlink()
    assert_builds(tables, hub)


def test_only_the_launcher_asks_and_a_checkpoint_needs_no_hub(hub, library, tmp_path):
    named = {"node_lm_models": [f"model_name={NAME}", "node_types=paper:title"]}
    job = library.job(part_config=library.divided, simulate_hosts=2, lm_train_nodes=-1, **named)
    trained = Run("train", save_model_path=tmp_path / "model", **job)
    assert [path for _, path, _ in hub.requests].count(f"/{NAME}/resolve/main/config.json") == 3
    hub.requests.clear()
    empty = {"env": {"HF_HOME": str(tmp_path / "empty")}}
    scored = Run("infer", restore_model_path=tmp_path / "model", part_config=library.graph, **empty)
    assert scored.done["test"] == pytest.approx(trained.done["test"])
    more = {"save_model_path": tmp_path / "model", "resume": True, "num_epochs": 3}
    assert attempt("train", **job | more | empty).returncode == 0
    assert hub.requests == []

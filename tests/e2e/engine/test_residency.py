"""What stays on a GPU, and how many threads make its batches, changes no result."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
from market import Market
from market_jobs import result_paths
from program import SIMULATED, Run, all_results, assert_same_files, construct, squall

ON_DEVICE = {"program": SIMULATED}
TWO_BY_TWO = {"simulate_hosts": 2, "num_trainers": 2}


def held_percent(said: str) -> int:
    (percent,) = re.findall(r"GPU memory holds (\d+)%", said)
    return int(percent)


@pytest.fixture(scope="module")
def halves(market: Market, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The market's users, with their features stored as float16."""
    spec = json.loads((market.folder / "graph.json").read_text())
    for feature in spec["nodes"][0]["features"][:2]:
        feature["out_dtype"] = "float16"
    (market.folder / "halves.json").write_text(json.dumps(spec))
    folder = tmp_path_factory.mktemp("halves")
    return construct(market.folder / "halves.json", folder, num_parts=2, add_reverse_edges=True)


def assert_follows_the_cpu(job: dict[str, Any], there: dict[str, Any], folder: Path) -> Run:
    expected = Run("train", **job, **result_paths("nodes", folder / "cpu"))
    actual = Run("train", **job, **there, **ON_DEVICE, **result_paths("nodes", folder / "device"))
    assert "of the hottest features" in actual.result.stderr
    assert actual.losses == pytest.approx(expected.losses, rel=1e-4)
    assert all_results(folder / "cpu")
    assert_same_files(folder / "device", folder / "cpu")
    return actual


@pytest.mark.parametrize("layout", [{}, TWO_BY_TWO], ids=["alone", "two hosts"])
def test_hot_rows_on_the_device_and_cold_ones_on_the_host(
    layout: dict[str, int], market: Market, tmp_path: Path
) -> None:
    job = market.job("nodes", part_config=market.divided, max_steps=5)
    assert_follows_the_cpu(job, layout | {"resident_size": 500}, tmp_path)


@pytest.mark.parametrize(
    ("ranks", "with_rows"), [(1, False), (2, True)], ids=["staged as halves", "summed as floats"]
)
def test_float16_columns_reside_as_they_are_stored(
    ranks: int, with_rows: bool, market: Market, halves: Path, tmp_path: Path
) -> None:
    job = market.job("nodes", part_config=halves, node_feat_name="user:feat,coarse", max_steps=5)
    job |= {"use_node_embeddings": with_rows}
    run = assert_follows_the_cpu(job, {"resident_size": 900, "num_trainers": ranks}, tmp_path)
    # That is half of 150 users with 6 halves each.
    assert with_rows or held_percent(run.result.stderr) == 50


def test_fp16_rounds_a_row_alike_whether_it_is_hot_or_cold(market: Market) -> None:
    job = market.job("nodes", part_config=market.plain, node_feat_name="feat", max_steps=4)
    job |= ON_DEVICE | {"feature_precision": "fp16"}
    some, every = (Run("train", **job, resident_size=size) for size in (300, 900))
    assert [held_percent(run.result.stderr) for run in (some, every)] == [33, 100]
    assert some.losses == every.losses


def test_any_number_of_prefetch_threads_gives_the_same_bits_and_the_same_early_stop(
    market: Market,
) -> None:
    job = market.job("nodes", part_config=market.divided, num_epochs=50, lr=0.3, resident_size=500)
    job |= ON_DEVICE | {"simulate_hosts": 2, "use_early_stop": True, "early_stop_rounds": 1}
    one, four = (Run("train", **job, num_omp_threads=cores) for cores in (2, 5))
    assert "Prefetch threads in each rank: 1" in one.result.stderr
    assert "Prefetch threads in each rank: 4" in four.result.stderr
    assert "Stopping early" in four.result.stderr
    assert four.losses == one.losses
    assert four.done["test"] == one.done["test"]


def test_eight_cards_hold_the_features_of_papers100m_once(market: Market, tmp_path: Path) -> None:
    manifest = json.loads(market.plain.read_text())
    (papers,), (cites,) = manifest["node_types"], manifest["relations"]
    for entry, count in ((papers, 111_059_956), (cites, 2 * 1_615_685_872)):
        entry["part_offsets"] = [count * part // 3 for part in range(4)]
    next(column for column in papers["columns"] if column["name"] == "feat")["width"] = 128
    large = tmp_path / "g.json"
    large.write_text(json.dumps(manifest))
    (tmp_path / f"g-{manifest['identity']}").symlink_to(
        market.plain.with_name(f"g-{manifest['identity']}")
    )
    job = market.job("nodes", part_config=large, node_feat_name="feat", num_trainers=8)
    job |= {"dry_run": True, "device": "cuda"}

    card = {"SIMULATED_DEVICE_BYTES": str(80 * 2**30)}
    said = squall("train", **job, resident_size="40G").stdout.splitlines()[-1]
    assert said == squall("train", **job, **ON_DEVICE, env=card).stdout.splitlines()[-1]
    assert "holds 100% of a host's 53.0 GiB" in said
    assert re.search("of edges; .* of one table of features, of .* that 8 GPUs share", said)
    copied = squall("train", **job, resident_size="40G", backend="gloo").stdout
    assert held_percent(copied) == 75
    assert "share" not in copied
    assert "give resident_size" in squall("train", **job).stdout

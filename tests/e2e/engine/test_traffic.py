"""Partial sums and the cache save bytes and change no result, and each epoch is broken down."""

import numpy as np
import pytest
from program import (
    Run,
    assert_rejected,
    assert_same_results,
    attempt,
    construct,
    read_results,
    squall,
)

PHASES = ("sampling", "fetching", "forward", "backward", "update", "waiting")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Two generated graphs, each dealt at random into three partitions."""
    found = {}
    for shape, scale in (("mag", 0.003), ("papers", 0.0002)):
        folder = tmp_path_factory.mktemp(shape)
        squall("generate", shape, folder, scale=scale)
        graph = construct(
            folder / "graph.json", folder, add_reverse_edges=True, num_parts=3, part_method="random"
        )
        found[shape] = {"cf": folder / f"{shape}_nc.yaml", "part_config": graph, "hidden_size": 16}
        found[shape] |= {"global_batch_size": 24, "max_steps": 8, "no_validation": True}
    return found


def total(run, field):
    return sum(rank[field] for epoch in run.of("epoch") for rank in epoch["ranks"])


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ("mag", {}),
        ("mag", {"use_node_embeddings": True, "use_residual": True, "num_trainers": 2}),
        ("papers", {"model_encoder_type": "sage", "sage_aggregator": "mean"}),
    ],
)
def test_partial_sums_send_less_than_rows_for_the_same_result(shape, options, jobs, tmp_path):
    job = jobs[shape] | options | {"simulate_hosts": 2, "cache_size": 0}
    summed, plain = (
        Run("train", kernels=kernels, save_embed_path=tmp_path / kernels, **job)
        for kernels in ("fused", "reference")
    )
    np.testing.assert_allclose(summed.losses, plain.losses, rtol=1e-4)
    folder = "paper" if shape == "mag" else "_N"
    assert_same_results(
        *(read_results(tmp_path / kernels / folder, "emb") for kernels in ("fused", "reference")),
        tolerance=1e-3,
    )
    assert total(summed, "bytes_sent") < 0.9 * total(plain, "bytes_sent")
    for size in ("edges", "segments", "inputs", "learnable_inputs"):
        assert summed.steps[-1][size] == plain.steps[-1][size]


@pytest.mark.parametrize("encoder", ["rgcn", "gat"])
def test_the_cache_saves_bytes_and_a_hosts_ranks_share_it(encoder, jobs):
    job = jobs["papers"] | {"model_encoder_type": encoder, "simulate_hosts": 3, "num_trainers": 2}
    none, default = Run("train", cache_size=0, **job), Run("train", **job)
    np.testing.assert_allclose(default.losses, none.losses, rtol=1e-4)
    assert total(none, "cache_hits") == 0
    assert total(default, "cache_hits") > total(default, "remote_inputs") / 4
    assert total(default, "bytes_sent") < 0.8 * total(none, "bytes_sent")
    assert "cannot share" not in default.result.stderr


def test_a_cache_size_that_is_no_size_is_rejected(jobs):
    assert_rejected(attempt("train", cache_size="lots", **jobs["mag"]), "cache", "'lots'", "512M")


def test_each_epoch_is_broken_down_by_rank(node_job):
    run = Run("train", simulate_hosts=2, num_epochs=2, **node_job)
    assert [(epoch["epoch"], len(epoch["ranks"])) for epoch in run.of("epoch")] == [(0, 2), (1, 2)]
    assert total(run, "steps") == 2 * len(run.steps)
    assert all(total(run, field) > 0 for field in (*PHASES, "bytes_sent", "rounds"))
    first = [epoch["ranks"][0] for epoch in run.of("epoch")]
    accounted = sum(rank[phase] for rank in first for phase in PHASES[2:])
    assert 0.5 < accounted / sum(step["seconds"] for step in run.steps) <= 1
    lines = [line for line in run.result.stderr.splitlines() if "A step of epoch" in line]
    assert len(lines) == 2
    assert all(word in lines[0] for word in (*PHASES, "sent", "cache hits"))

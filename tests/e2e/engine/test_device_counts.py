"""What a step of mag_nc asks of a GPU, as the simulated device counts it.

Once all resides, none of these counts depends on the graph's size, the fanout or the width. So
those are small here, while the relations, the layers and the batch are the workload's.
"""

import json
import re
import subprocess
import sys

import pytest
from program import ROOT, SIMULATED, Run, construct, squall

SMALL = ["--fanout", "1,1", "--hidden-size", "8"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mag") / "tables"
    squall("generate", "mag", folder, scale=0.03)
    construct(folder / "graph.json", folder / "graph", add_reverse_edges=True)
    return folder


def count(tables, *flags):
    line = [
        sys.executable,
        ROOT / "bench" / "device_counts.py",
        tables,
        "--steps",
        "2",
        *SMALL,
        *flags,
    ]
    counts = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)
    return counts | {"bus_bytes": counts["bytes_to_device"] + counts["bytes_to_host"]}


@pytest.mark.parametrize(("encoder", "launches"), [("rgcn", 60), ("rgat", 120)])
def test_one_gpu_gets_one_recording_and_is_never_left_idle(encoder, launches, tables):
    counts = count(tables, "--model-encoder-type", encoder)
    assert 0 < counts["launches"] <= launches
    # The seeds go in, the recording is replayed, and the loss comes out.
    assert counts["calls"] == 3
    assert counts["main_stalls"] == 0
    # That is for the loss of the step two before, which keeps the host from running far ahead.
    assert counts["main_waits"] == 1
    assert 0 < counts["bus_bytes"] < 0.5e6


def test_four_gpus_wait_twice_and_send_nothing_through_the_host(tables):
    counts = count(tables, "--gpus", "4")
    assert counts["main_stalls"] + counts["main_waits"] <= 2
    assert 0 < counts["bus_bytes"] < 2e6
    assert counts["tcp_bytes"] == counts["tcp_rounds"] == 0
    assert counts["ring_bytes"] > 0


def test_the_cpu_samples_if_the_largest_possible_batch_would_not_fit(tables):
    job = {
        "cf": tables / "mag_nc.yaml",
        "part_config": tables / "graph" / "g.json",
        "program": SIMULATED,
    }
    job |= {"fanout": "-1,-1", "global_batch_size": 2, "max_steps": 3, "no_validation": True}
    roomy = Run("train", **job)
    assert re.search(r"The GPU draws the samples, and a step takes \d\d\d MiB", roomy.result.stderr)
    tight = Run("train", **job, env={"SIMULATED_DEVICE_BYTES": str(170 * 2**20)})
    assert "the CPU draws the samples" in tight.result.stderr
    assert tight.losses == pytest.approx(roomy.losses, rel=1e-4)

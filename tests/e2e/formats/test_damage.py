"""A damaged graph is an error that names the file."""

import json
import shutil

import numpy as np
import pytest
from program import assert_rejected, attempt
from stored import StoredGraph


@pytest.fixture(params=["train", "export"])
def copy(request, node_job, tmp_path):
    """A graph's manifest, its last partition, and a function that uses them."""
    file = shutil.copytree(node_job["part_config"].parent, tmp_path / "graph") / "g.json"
    flags = (
        {"cf": node_job["cf"], "max_steps": 1}
        if request.param == "train"
        else {"output_dir": tmp_path / "out"}
    )
    return (
        file,
        StoredGraph(file).files[-1],
        lambda: attempt(request.param, part_config=file, **flags),
    )


def test_a_changed_byte_in_any_array(copy):
    _, part, use = copy
    data = part.read_bytes()
    index = json.loads(data[int.from_bytes(data[-24:-16], "little") : -24])
    starts = [entry["offset"] for entry in index if entry["rows"] > 0]
    feature = next(entry["offset"] for entry in index if entry["name"].endswith("column/feat"))
    for place in [
        0,
        feature,
        *np.random.default_rng(0).choice(starts, 6),
        len(data) - 40,
        len(data) - 1,
    ]:
        part.write_bytes(data[:place] + bytes([data[place] ^ 0x40]) + data[place + 1 :])
        assert_rejected(use(), part.name, "damaged")


def test_a_truncated_partition_or_manifest(copy):
    *files, use = copy
    for file in files:
        data = file.read_bytes()
        for size in (0, 10, len(data) // 2, len(data) - 3):
            file.write_bytes(data[:size])
            assert_rejected(use(), file.name)
        file.write_bytes(data)


@pytest.mark.parametrize(
    "change",
    [
        {"source_type": 7},
        {"source_type": 0},
        {"part_offsets": [0, 1, 2, 3, 4, 5]},
        {"reverse": -1},
        {"columns": 3},
    ],
    ids=str,
)
def test_a_manifest_that_does_not_fit(change, copy):
    file, _, use = copy
    manifest = json.loads(file.read_text())
    (knows,) = [entry for entry in manifest["relations"] if entry["name"] == "user,knows,user"]
    knows |= change
    file.write_text(json.dumps(manifest))
    assert_rejected(use(), str(file.parent), "damaged")

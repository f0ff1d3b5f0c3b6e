"""Loaders that are given a device."""

import re

import pytest
from market import Market
from scripts import SCRIPT, attempt_script

import squall


def test_batches_are_made_on_a_device_and_equal_the_cpus(market: Market) -> None:
    script = SCRIPT.with_name("device_loaders.py")
    result = attempt_script({"simulate_hosts": 2}, script, market.divided)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("compared") == 2
    assert "copied to" not in result.stderr
    # Two loaders share their features at each of three sizes, and inference sweeps two types.
    none, some, *others = map(int, re.findall(r"GPU memory holds (\d+)%", result.stderr))
    assert none == 0 < some < 100
    assert others == [100] * 3


@pytest.mark.usefixtures("own_environment")
def test_a_build_without_the_device_has_torch_copy_the_batches(market: Market) -> None:
    graph = squall.Graph(market.graph)
    with pytest.warns(UserWarning, match="copied to meta from the CPU, because this build has no"):
        loader = squall.NodeLoader(
            graph, [2], node_type="user", features="feat", batch_size=8, device="meta"
        )
    batch = next(iter(loader))
    assert batch.x_dict["user"].device.type == "meta"
    assert batch.seeds.device.type == "cpu"
    with pytest.raises(squall.InputError, match="resident_bytes must not be negative"):
        squall.NodeLoader(graph, [2], node_type="user", batch_size=8, resident_bytes=-1)

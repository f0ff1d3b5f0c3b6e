"""A model of the user's own, on several ranks."""

import shutil

import numpy as np
import pytest
import torch
from program import ROOT, Run, assert_same_results, read_results, squall
from scripts import LAYOUTS, SCRIPT, attempt_script, on_ranks

every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
TWO, THREE = LAYOUTS["two ranks"], LAYOUTS["three hosts"]
# The model does not move, so each step's loss shows only what was sampled.
FROZEN = {"seed": 7, "dropout": 0, "lr": 1e-30, "num_epochs": 2, "no_validation": True}


@every_layout
@pytest.mark.parametrize("kind", ["node", "link"])
def test_the_loaders_draw_what_training_draws(kind, layout, request, tmp_path):
    job = request.getfixturevalue(f"{kind}_job")
    decoder = {"lp_decoder_type": "dot_product"} if kind == "link" else {}
    run = Run("train", save_model_path=tmp_path, **FROZEN, **decoder, **job)
    ranks = np.array(on_ranks(layout, f"{kind}_losses", job["part_config"], tmp_path / "epoch-0"))
    np.testing.assert_allclose(ranks[:, :, 0].mean(0), run.losses, rtol=1e-5)
    assert np.std(run.losses) > 1e-3 * np.mean(run.losses)
    if layout is None:
        assert ranks[0, :, 1].tolist() == [step["edges"] for step in run.steps]


@every_layout
def test_inference_by_layers_writes_what_the_program_writes(layout, node_job, tmp_path):
    saving = {"save_model_path": tmp_path / "model", "save_embed_path": tmp_path / "expected"}
    squall("train", num_epochs=1, **saving, **node_job)
    on_ranks(layout, "embed", node_job["part_config"], tmp_path / "model/epoch-0", tmp_path / "own")
    for name in ("user", "item"):
        own, expected = (
            read_results(tmp_path / kind / name, "emb") for kind in ("own", "expected")
        )
        assert_same_results(own, expected)


def plain_rows(start, steps):
    """Adam on each row that a step uses, with a count of updates for each."""
    rows = [row.clone().requires_grad_() for row in start]
    optimiser = torch.optim.Adam(rows, lr=0.1)
    for step in range(steps):
        used = torch.randint(120, (50,), generator=torch.Generator().manual_seed(step))
        optimiser.zero_grad()
        sum(rows[row].square().sum() for row in used).backward()
        optimiser.step()
    return torch.stack(rows).detach()


def test_rows_train_as_in_torch_and_resume_on_another_layout(one_part, five_parts, tmp_path):
    start, half = on_ranks(THREE, "train_rows", five_parts, 4, "", tmp_path / "model")[2]
    torch.testing.assert_close(half, plain_rows(start, 4))
    loaded, end = on_ranks(
        TWO, "train_rows", one_part, 8, tmp_path / "model", f"{tmp_path}/model/"
    )[0]
    assert loaded.equal(half)
    torch.testing.assert_close(end, plain_rows(start, 8))
    assert [file.name for file in tmp_path.iterdir()] == ["model"]


def test_the_stored_sample_of_version_1_loads(five_parts, tmp_path):
    shutil.copytree(ROOT / "tests/samples/own_model_v1", tmp_path / "model")
    start, _ = on_ranks(None, "train_rows", five_parts, 0, "", "")[0]
    _, end = on_ranks(None, "train_rows", five_parts, 8, tmp_path / "model", "")[0]
    torch.testing.assert_close(end, plain_rows(start, 8))


def test_a_loop_that_one_rank_leaves_ends_on_all(five_parts):
    assert on_ranks(THREE, "leave_loops", five_parts) == [[3, 3, 6]] * 3


def test_a_rank_may_exit_straight_after_leaving(five_parts):
    assert on_ranks(THREE, "exit_early", five_parts) == [1, 1, 1]


def test_an_exception_on_one_rank_ends_the_job(five_parts, tmp_path):
    result = attempt_script(THREE, SCRIPT, "fail_in_a_loop", tmp_path, five_parts)
    assert result.returncode == 1
    assert "[rank 1] ArithmeticError: a fault in the model" in result.stderr


def test_ctrl_c_reaches_a_rank_that_waits_for_another(five_parts):
    assert on_ranks({"simulate_hosts": 2}, "interrupt", five_parts) == [2, 0]


def test_every_rank_takes_every_step_even_without_seeds(five_parts):
    ranks = on_ranks(THREE, "small_batches", five_parts)
    steps = [[row for share in step for row in share] for step in zip(*ranks, strict=True)]
    assert steps == [[3], [5], [100], [101], [102]]


def test_all_ranks_hear_of_a_mistake_in_the_results_of_one(five_parts, tmp_path):
    for layer, saving in on_ranks(THREE, "mistakes_of_one_rank", five_parts, tmp_path):
        assert "for some batches and not for others" in layer
        assert saving == "there are 2 results for 1 nodes"


def test_a_rank_that_never_comes_is_named():
    script = "import os, squall; os.environ['RANK'] == '1' or squall.init(timeout=1)"
    assert "rank 1 did not come within 1 s" in attempt_script(TWO, "-c", script).stderr

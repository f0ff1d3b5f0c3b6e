import numpy as np
import pytest
from program import Run, assert_same_results, read_results
from stored import read_arrays


def test_a_classifier_learns_from_its_neighbours(node_job):
    with_neighbours = Run("train", num_epochs=15, **node_job).done["test"]["accuracy"]
    features_alone = Run("train", num_epochs=15, fanout="0,0", eval_fanout="0,0", **node_job)
    assert with_neighbours > 0.85
    assert features_alone.done["test"]["accuracy"] < 0.65


@pytest.mark.parametrize("decoder", ["dot_product", "distmult"])
@pytest.mark.parametrize("sampler", ["uniform", "joint"])
def test_a_link_predictor_ranks_above_chance(decoder, sampler, link_job):
    run = Run(
        "train",
        num_epochs=40,
        dropout=0,
        lp_decoder_type=decoder,
        train_negative_sampler=sampler,
        **link_job,
    )
    # Chance among 41 candidates is an MRR of 0.105, and 0.12 within the first five.
    assert run.done["test"]["mrr"] > 0.16
    assert run.done["test"]["hit_at_5"] > 0.22


def test_steps_evaluations_and_checkpoints_come_when_asked(node_job, tmp_path):
    options = {"max_steps": 14, "eval_frequency": 5, "save_model_frequency": 4}
    run = Run("train", save_model_path=tmp_path, **options, **node_job)
    assert [(step["epoch"], step["step"]) for step in run.steps] == [
        (i // 6, i + 1) for i in range(14)
    ]
    for split in ("val", "test"):
        assert [e["step"] for e in run.of("eval") if e["split"] == split] == [5, 6, 10, 12, 14]
    names = {path.name for path in tmp_path.iterdir()}
    assert names >= {"epoch-0-iter-3", "epoch-0", "epoch-1-iter-1", "epoch-1", "epoch-2-iter-1"}
    assert not any(name.startswith(".") for name in names)


def test_results_come_from_the_best_model_and_not_the_last(node_job, tmp_path):
    model = tmp_path / "model"
    outputs = {"save_model_path": model, "save_prediction_path": tmp_path / "trained"}
    run = Run("train", num_epochs=25, lr=0.05, num_trainers=2, **outputs, **node_job)
    scores = [event["accuracy"] for event in run.of("eval") if event["split"] == "val"]
    assert run.done["best_epoch"] == np.argmax(scores) < 24
    assert run.done["val"]["accuracy"] == max(scores)
    assert (model / "best_checkpoint.txt").read_text() == f"epoch-{run.done['best_epoch']}\n"

    again = Run(
        "infer", restore_model_path=model, save_prediction_path=tmp_path / "restored", **node_job
    )
    assert again.done["test"] == run.done["test"]
    assert_same_results(
        *(read_results(tmp_path / name / "user", "pred") for name in ("trained", "restored"))
    )


def test_without_validation_nothing_is_evaluated_and_the_last_model_is_kept(node_job, tmp_path):
    run = Run("train", no_validation=True, save_model_path=tmp_path, **node_job)
    assert run.of("eval") == []
    assert (tmp_path / "best_checkpoint.txt").read_text() == "epoch-3\n"


def test_training_continues_from_a_checkpoint_with_its_optimiser_on_any_layout(
    node_job, one_part, tmp_path
):
    job = node_job | {"num_epochs": 1}
    Run("train", save_model_path=tmp_path / "first", simulate_hosts=3, **job)
    job |= {"restore_model_path": tmp_path / "first" / "epoch-0"}
    spread = Run("train", num_trainers=2, **job)
    alone = Run("train", save_model_path=tmp_path / "second", **job | {"part_config": one_part})
    np.testing.assert_allclose(spread.losses, alone.losses, rtol=1e-4)

    second = tmp_path / "second" / "epoch-0"
    assert read_arrays(second / "dense.squall")["steps"].item() == 12
    assert read_arrays(second / "rows-00000.squall")["steps/item"].max() == 12


@pytest.mark.parametrize(
    "option",
    [
        {"wd_l2norm": 0.5},
        {"sparse_optimizer_lr": 0.5},
        {"exclude_training_targets": "false"},
        {"gamma": 1},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_changes_the_losses(option, link_job):
    job = link_job | {"max_steps": 3, "no_validation": True}
    assert Run("train", **job, **option).losses[-1] != Run("train", **job).losses[-1]

"""Every option of a job changes its results, or is listed with the reason why not.

A job repeats its settings in several places: the metrics file's `start` event, the YAML and JSON
files beside a checkpoint, the names of its scores, and the log. Those differ whether or not an
option works, so none of them counts as a result.
"""

import functools
import hashlib
import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from market import BUYS, KNOWS
from program import squall

FEATURE_DECODER = {"decoder_type": "MLPEFeatEdgeDecoder", "decoder_edge_feat": "feat"}
STOPPING = {"use_early_stop": True, "num_epochs": 30, "lr": 0.1}
SAVING = {"save_model_path": "model"}
WRITING = {"save_prediction_path": "out"}
HARD = {"train_etypes_negative_dstnode": "not"}


def reconstructing(node_feature="feat", edge_feature="feat"):
    nodes = ["target_ntype=user", f"reconstruct_nfeat_name={node_feature}"]
    edges = [f"target_etype={KNOWS}", f"reconstruct_efeat_name={edge_feature}"]
    tasks = ["reconstruct_node_feat", *nodes, "reconstruct_edge_feat", *edges]
    return {"multi_task_learning": tasks}


# Each group is a job, the options that it needs, and a value for each option to be tried on it. A
# dict in the place of a value holds all the flags that the change takes.
CHANGE_THE_LOSSES = [
    (
        "nodes",
        {},
        {
            "seed": 1,
            "dry_run": True,
            "node_feat_name": "user:coarse",
            "use_node_embeddings": True,
            "input_activate": "relu",
            "num_ffn_layers_in_input": 1,
            "edge_feat_name": f"{BUYS}:feat",
            "construct_feat_ntype": "item",
            "model_encoder_type": "hgt",
            "hidden_size": 6,
            "out_emb_size": 6,
            "num_bases": 2,
            "use_self_loop": "false",
            "use_residual": True,
            "gnn_norm": "layer",
            "num_ffn_layers_in_gnn": 1,
            "dropout": 0.5,
            "fanout": "1,1",
            "num_epochs": 1,
            "max_steps": 1,
            "lr": 0.1,
            "sparse_optimizer_lr": 0.5,
            "wd_l2norm": 0.5,
            "alpha_l2norm": 0.1,
            "max_grad_norm": 0.01,
            "batch_size": 9,
            "global_batch_size": 9,
            "mask_fields": ["test_mask", "val_mask", "train_mask"],
            "task_weight": 2,
            "label_field": "flag",
            "num_classes": 4,
            "imbalance_class_weights": "1,2,3",
            "decoder_bias": "false",
            "target_ntype": "item",
        },
    ),
    ("nodes", {"fanout": "3", "num_layers": 1}, {"num_layers": {"num_layers": 2, "fanout": "3,3"}}),
    ("nodes", {"model_encoder_type": "rgat"}, {"num_heads": 4}),
    ("nodes", {"edge_feat_name": f"{BUYS}:feat"}, {"edge_feat_mp_op": "mul"}),
    ("nodes", {"construct_feat_ntype": "item"}, {"construct_feat_fanout": 1}),
    ("nodes", {"max_grad_norm": 0.01}, {"grad_norm_type": 0.5}),
    (
        "nodes",
        {"part_config": "plain", "model_encoder_type": "sage", "node_feat_name": "feat"},
        {"sage_aggregator": "mean"},
    ),
    ("binary", {}, {"class_loss_func": "focal"}),
    ("binary", {"class_loss_func": "focal"}, {"alpha": 0.5, "gamma": 1}),
    (
        "tags",
        {},
        {
            "multilabel_weights": "1,2,3",
            "multilabel": {"multilabel": "false", "label_field": "kind"},
        },
    ),
    ("types", {}, {"by_target_ntype": ["user:num_classes=5", "item:num_classes=4"]}),
    ("values", {}, {"regression_loss_func": "shrinkage"}),
    (
        "values",
        STOPPING | {"early_stop_rounds": 8},
        {"early_stop_strategy": "consecutive_increase"},
    ),
    (
        "values",
        STOPPING,
        {"use_early_stop": "false", "early_stop_burnin_rounds": 25, "early_stop_rounds": 20},
    ),
    (
        "edges",
        {},
        {
            "target_etype": KNOWS,
            "decoder_type": "MLPDecoder",
            "num_decoder_basis": 3,
            "remove_target_edge_type": True,
            "exclude_training_targets": "false",
            "task": "edge_regression",
        },
    ),
    (
        "edges",
        FEATURE_DECODER,
        {"decoder_edge_feat": "coarse", "decoder_norm": "layer", "num_ffn_layers_in_decoder": 1},
    ),
    (
        "links",
        {},
        {
            "train_etype": BUYS,
            "lp_decoder_type": "rotate",
            "use_dot_product": True,
            "lp_loss_func": "bpr",
            "adversarial_temperature": 1,
            "lp_embed_normalizer": "l2_norm",
            "lp_edge_weight_for_loss": "weight",
            "train_negative_sampler": "localjoint",
            "num_negative_edges": 2,
            "replace_both_ends": True,
            "reverse_edge_types_map": "user,knows,knows,user",
        }
        | HARD,
    ),
    ("links", HARD, {"num_train_hard_negatives": 1}),
    ("links", {"lp_loss_func": "contrastive"}, {"contrastive_loss_temperature": 0.1}),
    ("several", {}, {"multi_task_learning": reconstructing()}),
    (
        "several",
        reconstructing(),
        {
            "reconstruct_nfeat_name": reconstructing(node_feature="coarse"),
            "reconstruct_efeat_name": reconstructing(edge_feature="coarse"),
        },
    ),
]
CHANGE_THE_SCORES = [
    ("nodes", {}, {"no_validation": True, "eval_frequency": 2, "eval_metric": "f1_score"}),
    ("types", {}, {"eval_target_ntype": "item"}),
    ("values", {"eval_fanout": "1,1"}, {"eval_fanout": "2,2", "use_mini_batch_infer": "false"}),
    (
        "links",
        {},
        {
            "eval_etype": BUYS,
            "eval_negative_sampler": "uniform",
            "num_negative_edges_eval": 5,
            "eval_batch_size": 20,
            "eval_etypes_negative_dstnode": "not",
            "fixed_test_size": 9,
            "report_eval_per_type": True,
        },
    ),
]
CHANGE_THE_BEST_STEP = [
    (
        "links",
        {"eval_frequency": 1, "num_epochs": 6, "model_select_etype": BUYS},
        {"model_select_etype": KNOWS},
    ),
]
CHANGE_THE_FILES = [
    ("nodes", {}, SAVING | WRITING | {"save_embed_path": "out"}),
    ("nodes", SAVING, {"save_model_frequency": 2, "topk_model_to_save": 1}),
    (
        "nodes",
        WRITING,
        {
            "return_proba": "false",
            "infer_all_target_nodes": True,
            "output_format": "csv",
            "output_chunk_size": 9,
            "do_nid_remap": "false",
            "preserve_input": True,
        },
    ),
]
CHANGES = {
    "losses": CHANGE_THE_LOSSES,
    "scores": CHANGE_THE_SCORES,
    "best_step": CHANGE_THE_BEST_STEP,
    "files": CHANGE_THE_FILES,
}
# These say only where and how a run is recorded. The last tests in this file check each directly.
RECORDS = {"metrics_file", "task_tracker", "logging_file", "logging_level", "verbose"}
ELSEWHERE = {
    "cf": "every test gives it",
    "part_config": "every test gives it",
    "cache_size": "needs two hosts: test_traffic.py",
    **dict.fromkeys(
        ("device", "backend", "resident_size", "feature_precision", "compute_precision"),
        "needs a device: test_devices.py",
    ),
    "kernels": "both give the same result, as models_test.cpp checks",
    "symlink_metrics": "changes no result: test_checkpoints.py",
    "scratch_path": "its files have no names; test_bad_input.py has it rejected",
    "inference": "needs a checkpoint: test_graphstorm_models.py",
    "resume": "needs a checkpoint: test_resuming.py",
    "restore_model_path": "needs a checkpoint: test_inference.py",
    "restore_model_layers": "needs a checkpoint: test_tasks.py",
}


def test_no_option_is_left_out():
    page = squall("options").stdout.split("## train, infer and embed")[1]
    sections = dict(section.split("\n", 1) for section in page.split("\n### ")[1:])
    del sections["Cluster"]  # These are the subject of test_starting.py and test_supervision.py.
    working = re.findall(r"^\| `(\w+)`", "".join(sections.values()), re.MULTILINE)
    changed = {name for groups in CHANGES.values() for *_, values in groups for name in values}
    assert set(working) == changed | RECORDS | ELSEWHERE.keys()
    assert all(
        re.fullmatch(r"- (`\w+`,? ?)+: [A-Z].+\.", line)
        for line in sections["Accepted and ignored"].strip().splitlines()
    )


@dataclass
class Outcome:
    """What a job left behind. `results` has the keys of CHANGES, and holds no echo of a setting."""

    results: dict
    events: list
    log: str
    folder: Path


def digest(file):
    if file.suffix != ".pt":
        return hashlib.sha256(file.read_bytes()).hexdigest()
    # The archive also holds the time at which it was written.
    with zipfile.ZipFile(file) as archive:
        return str([(entry.filename, entry.CRC) for entry in archive.infolist()])


def results_of(events, folder):
    def of(kind):
        return [event for event in events if event["event"] == kind]

    labels = ("event", "epoch", "step", "split")
    return {
        "losses": [step["loss"] for step in of("step")],
        "scores": [value for one in of("eval") for key, value in one.items() if key not in labels],
        "best_step": [done["best_step"] for done in of("done")],
        "files": {
            str(file.relative_to(folder)): digest(file)
            for suffix in ("squall", "parquet", "csv", "pt")
            for file in folder.rglob(f"*.{suffix}")
        },
    }


def differences(one, other):
    """The kinds of result that differ by more than another order of summing would explain."""
    return {
        kind
        for kind, values in one.results.items()
        if values != pytest.approx(other.results[kind], rel=1e-4)
    }


@pytest.fixture(scope="module")
def train(market, tmp_path_factory):
    """Trains in a folder of its own."""

    def run(task, options):
        folder = tmp_path_factory.mktemp("job")
        job = market.job(task, metrics_file="metrics.jsonl") | options
        job["part_config"] = getattr(market, options.get("part_config", "graph"))
        log = squall("train", cwd=folder, **job).stderr
        file = folder / job["metrics_file"]
        lines = file.read_text().splitlines() if file.exists() else []
        events = [json.loads(line) for line in lines]
        return Outcome(results_of(events, folder), events, log, folder)

    return run


@pytest.fixture(scope="module")
def outcome(train):
    """Like `train`, but it runs each job only once."""
    cached = functools.cache(lambda task, text: train(task, json.loads(text)))
    return lambda task, options: cached(task, json.dumps(options))


@pytest.mark.parametrize(
    ("kind", "task", "base", "change"),
    [
        pytest.param(kind, task, base, value if isinstance(value, dict) else {name: value}, id=name)
        for kind, groups in CHANGES.items()
        for task, base, values in groups
        for name, value in values.items()
    ],
)
def test_the_option_changes_the_results(kind, task, base, change, outcome):
    assert kind in differences(outcome(task, base | change), outcome(task, base))


EVERY_OUTPUT = SAVING | WRITING | {"save_embed_path": "embeddings", "preserve_input": True}


@pytest.mark.parametrize(
    ("task", "options"),
    [("nodes", EVERY_OUTPUT), ("values", STOPPING), ("edges", {}), ("links", {}), ("several", {})],
)
def test_the_same_settings_give_the_same_results(task, options, train, outcome):
    assert differences(train(task, options), outcome(task, options)) == set()


# This job has one host, no attention and no links, so none of these can matter to it.
@pytest.mark.parametrize(
    "idle", [{"cache_size": "1M"}, {"num_heads": 4}, {"num_negative_edges": 2}], ids=str
)
def test_an_option_that_is_only_echoed_is_no_difference(idle, outcome):
    plain, other = outcome("nodes", EVERY_OUTPUT), outcome("nodes", EVERY_OUTPUT | idle)
    (name,) = idle
    saved = [next((one.folder / "model").glob("*.yaml")).read_text() for one in (plain, other)]
    assert saved[0] != saved[1]
    assert other.events[0]["config"][name] != plain.events[0]["config"].get(name)
    assert all(plain.results.values())
    assert differences(other, plain) == set()


def test_an_ignored_option_is_no_difference(outcome):
    noted = outcome("nodes", {"num_servers": 2})
    assert "ignoring num_servers" in noted.log
    assert differences(noted, outcome("nodes", {})) == set()


def test_the_metrics_go_to_the_named_file(outcome):
    moved = outcome("nodes", {"metrics_file": "new/other.jsonl"})
    assert [file.name for file in moved.folder.rglob("*.jsonl")] == ["other.jsonl"]
    assert moved.results == outcome("nodes", {}).results


def test_the_tracker_writes_an_event_file(outcome):
    tracked = outcome("nodes", {"task_tracker": "tensorboard_task_tracker:board"})
    (file,) = (tracked.folder / "board").glob("events.out.tfevents.*")
    assert file.read_bytes().count(b"train/loss") == len(tracked.results["losses"]) > 0
    assert not list(outcome("nodes", {}).folder.rglob("events.*"))


def test_the_logging_file_gets_the_messages_too(outcome):
    logged = outcome("nodes", {"logging_file": "log"})
    epochs = [line for line in logged.log.splitlines() if line.startswith("Epoch")]
    assert len(epochs) == 2
    assert all(line in (logged.folder / "log").read_text() for line in epochs)


def test_the_logging_level_decides_how_much_is_said_and_verbose_means_debug(outcome):
    def lines(**options):
        return len(outcome("nodes", options).log.splitlines())

    assert 0 == lines(logging_level="error") < lines() < lines(logging_level="debug")
    assert lines(verbose=True) == lines(logging_level="debug")

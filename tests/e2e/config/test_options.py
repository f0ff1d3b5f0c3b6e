"""Every option of a job changes what it does, or is listed with the reason why not."""

import functools
import json
import re

import pytest
from market import BUYS, KNOWS
from program import attempt, squall

FEATURE_DECODER = {"decoder_type": "MLPEFeatEdgeDecoder", "decoder_edge_feat": "feat"}
STOPPING = {"use_early_stop": True, "num_epochs": 30, "lr": 0.1}
SAVING = {"save_model_path": "model"}
WRITING = {"save_prediction_path": "out"}
HARD = {"train_etypes_negative_dstnode": "not"}
# By task and the options that they need: a value for each option.
CHANGES = [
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
            "no_validation": True,
            "eval_frequency": 2,
            "batch_size": 9,
            "global_batch_size": 9,
            "eval_metric": "f1_score",
            "mask_fields": ["test_mask", "val_mask", "train_mask"],
            "task_weight": 2,
            "label_field": "flag",
            "num_classes": 4,
            "imbalance_class_weights": "1,2,3",
            "decoder_bias": "false",
            "target_ntype": "item",
            "save_model_path": "model",
            "save_embed_path": "out",
            "save_prediction_path": "out",
            "metrics_file": "other.jsonl",
            "logging_file": "log",
            "task_tracker": "tensorboard_task_tracker",
            "logging_level": "error",
            "verbose": True,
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
    (
        "types",
        {},
        {
            "eval_target_ntype": "item",
            "by_target_ntype": ["user:num_classes=5", "item:num_classes=4"],
        },
    ),
    (
        "values",
        STOPPING | {"early_stop_rounds": 8},
        {"early_stop_strategy": "consecutive_increase"},
    ),
    (
        "values",
        {"eval_fanout": "1,1"},
        {
            "regression_loss_func": "shrinkage",
            "eval_fanout": "2,2",
            "use_mini_batch_infer": "false",
        },
    ),
    (
        "values",
        STOPPING,
        {
            "use_early_stop": "false",
            "early_stop_burnin_rounds": 25,
            "early_stop_rounds": 20,
        },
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
            "eval_etype": BUYS,
            "lp_decoder_type": "rotate",
            "use_dot_product": True,
            "lp_loss_func": "bpr",
            "adversarial_temperature": 1,
            "lp_embed_normalizer": "l2_norm",
            "lp_edge_weight_for_loss": "weight",
            "train_negative_sampler": "localjoint",
            "num_negative_edges": 2,
            "replace_both_ends": True,
            "eval_negative_sampler": "uniform",
            "num_negative_edges_eval": 5,
            "eval_batch_size": 20,
            "eval_etypes_negative_dstnode": "not",
            "fixed_test_size": 9,
            "report_eval_per_type": True,
            "model_select_etype": KNOWS,
            "reverse_edge_types_map": "user,knows,knows,user",
        }
        | HARD,
    ),
    ("links", HARD, {"num_train_hard_negatives": 1}),
    ("links", {"lp_loss_func": "contrastive"}, {"contrastive_loss_temperature": 0.1}),
    (
        "several",
        {},
        {
            name: {
                "multi_task_learning": [
                    "link_prediction",
                    f"reconstruct_{kind}_feat",
                    target,
                    f"reconstruct_{kind[0]}feat_name=coarse",
                ]
            }
            for name, kind, target in (
                ("multi_task_learning", "node", "target_ntype=item"),
                ("reconstruct_nfeat_name", "node", "target_ntype=user"),
                ("reconstruct_efeat_name", "edge", f"target_etype={KNOWS}"),
            )
        },
    ),
]
ELSEWHERE = {
    "cf": "every test gives it",
    "part_config": "every test gives it",
    "cache_size": "needs two hosts: test_traffic.py",
    **dict.fromkeys(
        ("device", "backend", "resident_size", "feature_precision", "compute_precision"),
        "needs a device: test_devices.py",
    ),
    "kernels": "both give the same result, as tests/unit/models_test.cpp checks",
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
    assert set(working) == {name for *_, values in CHANGES for name in values} | ELSEWHERE.keys()
    assert all(
        re.fullmatch(r"- (`\w+`,? ?)+: [A-Z].+\.", line)
        for line in sections["Accepted and ignored"].strip().splitlines()
    )


@pytest.fixture(scope="module")
def behaviour(market, tmp_path_factory):
    """A job's metrics, its files, and how much it says."""

    @functools.cache
    def observe(task, text):
        options, folder = json.loads(text), tmp_path_factory.mktemp("job")
        options["part_config"] = getattr(market, options.get("part_config", "graph"))
        result = attempt(
            "train", cwd=folder, **market.job(task, metrics_file="metrics.jsonl") | options
        )
        assert result.returncode == 0, result.stderr
        files = {
            str(file.relative_to(folder)): file.read_bytes()
            for file in folder.rglob("*.*")
            if file.is_file()
        }
        timings = rb'"seconds":[^,]+|"ranks":.+'
        events = re.sub(timings, b"", files.pop("metrics.jsonl", b""))
        said = [
            line
            for line in result.stderr.splitlines()
            if not line.startswith(("note", "warning", "Training:"))
        ]
        return (
            events,
            {name: len(data) for name, data in files.items()},
            len(said),
            (folder / "log").exists(),
        )

    return lambda task, options: observe(task, json.dumps(options))


@pytest.mark.parametrize(
    ("task", "base", "change"),
    [
        pytest.param(task, base, value if isinstance(value, dict) else {name: value}, id=name)
        for task, base, values in CHANGES
        for name, value in values.items()
    ],
)
def test_the_option_changes_the_job(task, base, change, behaviour):
    assert behaviour(task, base | change) != behaviour(task, base)


def test_an_option_without_effect_would_be_noticed(behaviour):
    assert behaviour("nodes", {"num_servers": 2}) == behaviour("nodes", {})

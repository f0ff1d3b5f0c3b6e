"""Every option matters: with each encoder and task, it changes the result or is refused.

The options come from the program's own declarations. A new one is flipped if it is a switch or a
choice, and otherwise fails this test until it has a value here.

A job repeats its settings in several places: the metrics file's `start` event, the YAML and JSON
files beside a checkpoint, the names of its scores, and the log. Those differ whether or not an
option works, so none of them counts as a result.
"""

import hashlib
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from forking import Forking
from library import BERT
from market import BUYS, KNOWS, Market
from program import squall
from servers import Server, free_ports

FLAGS = {"label_field": "flag", "num_classes": 2, "eval_metric": ["roc_auc", "accuracy"]}
ON_USERS = {"target_ntype": "user"}
ON_KNOWS = {"target_etype": [KNOWS], "remove_target_edge_type": False}
TASKS = {
    "node_classification": ON_USERS | FLAGS,
    "node_regression": ON_USERS | {"label_field": "size"},
    "edge_classification": ON_KNOWS | FLAGS,
    "edge_regression": ON_KNOWS | {"label_field": "size"},
    "link_prediction": {"num_negative_edges": 3, "num_negative_edges_eval": 10},
}
TASKS["multi_task_learning"] = [
    {"node_classification": TASKS["node_classification"]},
    {"reconstruct_node_feat": ON_USERS | {"reconstruct_nfeat_name": "feat"}},
    {"reconstruct_edge_feat": ON_KNOWS | {"reconstruct_efeat_name": "feat"}},
]
HOMOGENEOUS = ("sage", "gat", "gatv2")

VALUES = {
    "multi_task_learning": [
        *("node_regression", "target_ntype=user", "label_field=size"),
        *("reconstruct_node_feat", "target_ntype=user", "reconstruct_nfeat_name=feat"),
    ],
    "seed": 1,
    "node_feat_name": "user:coarse",
    "num_ffn_layers_in_input": 1,
    "edge_feat_name": f"{KNOWS}:feat",
    "construct_feat_ntype": "item",
    "construct_feat_fanout": 1,
    "hidden_size": 16,
    "num_layers": {"num_layers": 3, "fanout": "2,2,2"},
    "out_emb_size": 16,
    "num_bases": 2,
    "num_heads": 2,
    "gnn_norm": "layer",
    "num_ffn_layers_in_gnn": 1,
    "dropout": 0.5,
    "fanout": "1,1",
    "num_epochs": 0,
    "max_steps": 1,
    "lr": 0.2,
    "sparse_optimizer_lr": 0.5,
    "wd_l2norm": 5,
    "alpha_l2norm": 0.1,
    "max_grad_norm": 1e-7,
    "grad_norm_type": 0.5,
    "eval_fanout": "1,1",
    "eval_frequency": 1,
    "early_stop_burnin_rounds": 9,
    "early_stop_rounds": 9,
    "batch_size": 9,
    "global_batch_size": 9,
    "eval_metric": {"classification": "f1_score", "regression": "mae", "prediction": "amri"},
    "mask_fields": ["test_mask", "val_mask", "train_mask"],
    "task_weight": 2,
    "label_field": "weight",
    "num_classes": 3,
    "positive_class": 0,
    "multilabel": {"multilabel": True, "label_field": "tags", "num_classes": 3},
    "multilabel_weights": "1,2,3",
    "imbalance_class_weights": "1,3",
    "alpha": 0.4,
    "gamma": 1,
    "target_ntype": "item",
    "eval_target_ntype": "item",
    "by_target_ntype": "user:task_weight=2",
    "reconstruct_nfeat_name": "coarse",
    "target_etype": BUYS,
    "num_decoder_basis": 3,
    "decoder_edge_feat": "coarse",
    "decoder_norm": "layer",
    "num_ffn_layers_in_decoder": 1,
    "reconstruct_efeat_name": "coarse",
    "train_etype": BUYS,
    "contrastive_loss_temperature": 0.1,
    "adversarial_temperature": 1,
    "lp_embed_normalizer": "l2_norm",
    "lp_edge_weight_for_loss": "weight",
    "num_negative_edges": 2,
    "train_etypes_negative_dstnode": "not",
    "num_train_hard_negatives": 1,
    "eval_etype": BUYS,
    "num_negative_edges_eval": 5,
    "eval_etypes_negative_dstnode": "not",
    "fixed_test_size": 9,
    "model_select_etype": KNOWS,
    "restore_model_layers": "gnn",
    "save_model_path": "model",
    "save_model_frequency": 1,
    "topk_model_to_save": 1,
    "save_embed_path": "embeddings",
    "save_prediction_path": "predictions",
    "output_chunk_size": 9,
    "input_lr": "user:feat=0.5",
    "freeze_inputs": "user:feat",
}
# These work only on a graph with text and categories.
TEXT_VALUES = {
    "category_embed_size": 3,
    "node_lm_models": [f"model_name={BERT}", "node_types=user:title", "pooling=mean"],
    "training_method": "glem",
    "use_pseudolabel": True,
    "lm_train_nodes": 5,
    "lm_tune_lr": 0.2,
    "freeze_lm_encoder_epochs": 1,
}
VALUES |= TEXT_VALUES

# Some options work only beside others. Each is tried with those, and also without them.
STALLED = {"lr": 1e-30, "eval_frequency": 1, "max_steps": 5}
STOPPING = STALLED | {"use_early_stop": True}
WITH_FEATURES = {"decoder_type": "MLPEFeatEdgeDecoder", "decoder_edge_feat": "feat"}
SAVING = {"save_model_path": "model"}
EMBEDDING = {"save_embed_path": "embeddings"}
WRITING = {"save_prediction_path": "predictions"}
TUNING = {"lm_train_nodes": -1}
NEEDS = {
    "lm_tune_lr": TUNING,
    "freeze_lm_encoder_epochs": TUNING,
    "use_pseudolabel": {"training_method": ["glem", "num_pretrain_epochs=0"]},
    "edge_feat_mp_op": {"edge_feat_name": f"{KNOWS}:feat"},
    "construct_feat_fanout": {"construct_feat_ntype": "item"},
    "grad_norm_type": {"max_grad_norm": 1e-5},
    "early_stop_burnin_rounds": STOPPING,
    "early_stop_rounds": STOPPING,
    "multilabel_weights": VALUES["multilabel"],
    "alpha": {"class_loss_func": "focal"},
    "eval_target_ntype": {"target_ntype": ["user", "item"]},
    "decoder_edge_feat": WITH_FEATURES,
    "decoder_norm": WITH_FEATURES,
    "num_ffn_layers_in_decoder": WITH_FEATURES,
    "contrastive_loss_temperature": {"lp_loss_func": "contrastive"},
    "num_train_hard_negatives": {"train_etypes_negative_dstnode": "not"},
    "save_model_frequency": SAVING,
    "topk_model_to_save": SAVING | {"save_model_frequency": 1},
}
# These are tried only with others. Alone, they say what the job does anyway, or would do if asked.
ONLY_WITH = {
    # The second step must meet rows that the first has changed.
    "sparse_optimizer_lr": {"batch_size": 200},
    "use_early_stop": STALLED,
    "positive_class": {"eval_metric": "precision_recall"},
    "remove_target_edge_type": {"remove_target_edge_type": True},
    **dict.fromkeys(("return_proba", "infer_all_target_nodes"), WRITING),
    **dict.fromkeys(
        ("output_format", "output_chunk_size", "do_nid_remap", "preserve_input"),
        EMBEDDING,
    ),
}
# These are never more than refused here, and work in the tests that are named.
WORK_ELSEWHERE = {
    "early_stop_strategy": "test_tasks.py",
    "restore_model_layers": "test_tasks.py",
}
NOT_TRIED = {
    **dict.fromkeys(("cf", "part_config"), "every job gives it"),
    **dict.fromkeys(("task", "model_encoder_type"), "the jobs differ in it"),
    **dict.fromkeys(
        ("kernels", "use_mini_batch_infer", "eval_batch_size", "cache_size", "scratch_path"),
        "it changes only how long a job takes and what room it needs",
    ),
    **dict.fromkeys(("memory_limit", "keep_on_disk"), "must change no result: test_on_disk.py"),
    **dict.fromkeys(
        ("device", "backend", "resident_size", "feature_precision", "compute_precision"),
        "needs a device: test_devices.py",
    ),
    **dict.fromkeys(
        ("metrics_file", "task_tracker", "logging_file", "logging_level", "verbose"),
        "says only how a run is recorded: test_options.py",
    ),
    **dict.fromkeys(
        ("distill_lm_models", "textual_data_path", "max_distill_step", "max_seq_len"),
        "is for distill: test_glem_and_distillation.py",
    ),
    **dict.fromkeys(("cache_lm_embed", "lm_encoder_only"), "changes no result: test_tuning.py"),
    "symlink_metrics": "changes no result: test_checkpoints.py",
    "inference": "needs a checkpoint: test_graphstorm_models.py",
    "resume": "needs a checkpoint: test_resuming.py",
    "overwrite": "needs an earlier run: test_run_folders.py",
    "restore_model_path": "needs a checkpoint: test_inference.py",
    "new_nodes": "needs a checkpoint: test_new_data.py",
    "label_width": "needs a graph without labels: test_untrained_weights.py",
    "allow_leaks": "needs a graph that leaks: test_held_out.py",
    "reverse_edge_types_map": "needs a graph with reverses of its own: test_noise.py",
}


def declared_options():
    """The kind of value and the default of each option that is not about the cluster."""
    page = squall("options").stdout.split("## train, infer and embed")[1].split("\n## ")[0]
    sections = dict(section.split("\n", 1) for section in page.split("\n### ")[1:])
    del sections["Cluster"]  # These are the subject of test_starting.py and test_supervision.py.
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \| (.*?) \|", "".join(sections.values()), re.MULTILINE)
    return {name: (kind.split(", "), default) for name, kind, default in rows}


def change_of(name, kinds, default, task):
    """The flags that set the option to something new."""
    if name == "eval_metric":
        return {name: VALUES[name].get(task.split("_")[-1], "rmse")}
    if name in VALUES:
        return VALUES[name] if isinstance(VALUES[name], dict) else {name: VALUES[name]}
    if kinds == ["BOOL"]:
        return {name: str(default != "true")}
    assert default in kinds, f"give {name} a value in VALUES"
    return {name: next(kind for kind in kinds if kind != default)}


class Job:
    """One encoder and one task, with as few options as will do."""

    def __init__(self, encoder, task, layers, market, folder, forking):
        model = {"model_encoder_type": encoder, "hidden_size": 8, "lr": 0.05}
        model |= {"batch_size": 48, "max_steps": 2, "num_omp_threads": 1, "device": "cpu"}
        if encoder == "lm":
            model["node_feat_name"] = ["user:title", "item:title"]
        elif "title" in market.tables["user"]:
            model["node_feat_name"] = ["user:feat,title,phrase"]
        elif encoder not in ("learnable_embed", "lightgcn"):
            model["node_feat_name"] = ["user:feat"]
        if encoder not in ("mlp", "learnable_embed", "lm"):
            model |= {"num_layers": layers, "fanout": [3] * layers}
        graph = market.plain if encoder in HOMOGENEOUS else market.graph
        model |= {"part_config": str(graph), "metrics_file": "metrics.jsonl"}
        folder.mkdir()
        self._config, self._folder, self._forking = folder / "job.yaml", folder / "run", forking
        self._config.write_text(yaml.safe_dump({"gsf": {"model": model, task: TASKS[task]}}))
        self._results = {}

    def result(self, flags):
        """None if the job is refused."""
        key = json.dumps(flags)
        if key not in self._results:
            self._folder.mkdir()
            self._results[key] = self._run(flags)
            shutil.rmtree(self._folder)
        return self._results[key]

    def _run(self, flags):
        done = self._forking.attempt("train", self._folder, cf=self._config, **flags)
        if done.returncode == 2:
            return None
        assert done.returncode == 0, (done.args, done.stderr)
        file = self._folder / "metrics.jsonl"
        events = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        # Rounding hides what another order of summing would explain.
        numbers = [
            f"{value:.6g}"
            for event in events
            for key, value in event.items()
            if (key == "loss" or event["event"] == "eval") and isinstance(value, float)
        ]
        files = {
            str(file.relative_to(self._folder)): None
            if suffix == "pt"  # The archive holds the time at which it was written.
            else hashlib.sha256(file.read_bytes()).hexdigest()
            for suffix in ("squall", "parquet", "csv", "pt")
            for file in self._folder.rglob(f"*.{suffix}")
        }
        return numbers, files


def try_options(job, task, options):
    """The names of those that changed a result, and a line for each that was ignored."""
    assert job.result({}) is not None
    worked, ignored = set(), []
    for name, (kinds, default) in options.items():
        change = change_of(name, kinds, default, task)
        bases = [ONLY_WITH.get(name, {}), *([NEEDS[name]] if name in NEEDS else [])]
        for base in bases:
            before = job.result(base)
            after = before and job.result(base | change)
            if after is not None and after == before:
                ignored.append(f"{change} beside {base}")
            elif after is not None:
                worked.add(name)
    return worked, ignored


def test_every_option_changes_the_result_or_is_refused(market, tmp_path):
    declared = declared_options()
    assert declared.keys() >= (VALUES | NEEDS | ONLY_WITH | WORK_ELSEWHERE | NOT_TRIED).keys()
    options = {name: declared[name] for name in declared if name not in NOT_TRIED}
    encoders, tasks = declared["model_encoder_type"][0], declared["task"][0]
    encoders.remove("lm")
    cases = [(encoder, task, 2) for encoder in encoders for task in tasks]
    # A last layer has fewer parts than the others, so a model of one layer lacks some.
    cases += [(encoder, "node_regression", 1) for encoder in encoders[:-2]]
    markets = dict.fromkeys(cases, market)
    on_text = [("lm", "node_classification", 0), ("lm", "link_prediction", 0)]
    on_text.append(("rgcn", "node_classification", 1))
    markets |= dict.fromkeys(on_text, Market(tmp_path, with_text=True))

    def run(case):
        with Forking() as forking:
            job = Job(*case, markets[case], tmp_path / "-".join(map(str, case)), forking)
            worked, ignored = try_options(job, case[1], options)
        return worked, [f"{case}: {line}" for line in ignored]

    with ThreadPoolExecutor(2) as pool:
        worked, ignored = zip(*pool.map(run, markets), strict=True)
    if lines := [line for lines in ignored for line in lines]:
        pytest.fail("These were ignored:\n" + "\n".join(lines))
    assert options.keys() - set.union(*worked) == WORK_ELSEWHERE.keys()


def test_every_option_of_serve_changes_what_a_client_sees(market, tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef")
    (port,) = free_ports(1)
    values = {"port": port, "host": "127.0.0.2", "socket": tmp_path / "socket"}
    values |= {"token_file": tmp_path / "token", "hide_splits": "test_mask"}
    values |= {"max_body_size": "1M", "max_ids": 1, "max_edges": 2}
    section = squall("options").stdout.split("\n## serve\n")[1].split("\n## ")[0]
    # test_server.py fills the queue.
    assert set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE)) == {*values, "max_queue"}
    squall("train", **market.job("links"), save_model_path=tmp_path / "model")
    edge = {"relation": BUYS, "src": "u1", "dst": 7}

    def seen(**options):
        with Server(tmp_path / "model", market.graph, **options) as server:
            if not server.url.startswith("http://127.0.0.1:") or server.url.endswith(f":{port}"):
                return server.url
            body = {"node_type": "user", "ids": ["u1", "u2"], "edges": [edge]}
            return server.post("/embed", data=json.dumps(body).ljust((1 << 20) + 1)).json()

    plain = seen()
    assert "embeddings" in plain
    assert seen() == plain
    assert [name for name, value in values.items() if seen(**{name: value}) == plain] == []

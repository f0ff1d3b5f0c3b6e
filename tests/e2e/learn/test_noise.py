"""Noise cannot be learned: on random graphs with random labels, held-out scores stay at chance."""

import itertools
import subprocess
import sys

import pytest
from noise import WAYS_OF_SPLITTING, Noise
from program import SIMULATED, Run, assert_rejected, attempt

FORMS = ["repeated", "both directions", "own reverse", "own reverse in one type", "copied"]
KEYS = {
    "classification": {"label_field": "y", "num_classes": 2},
    "regression": {"label_field": "y"},
    "link_prediction": {
        "lp_decoder_type": "dot_product",
        "lp_loss_func": "contrastive",
        "contrastive_loss_temperature": 0.2,
        "num_negative_edges": 16,
        "num_negative_edges_eval": 50,
    },
}
LOSS_OF_GUESSING = {"classification": 0.69, "regression": 0.25, "link_prediction": 2.83}


def is_at_chance(scores):
    """Each bound is about four standard deviations from chance. A leak lands far beyond it."""
    if "mrr" in scores:
        return scores["mrr"] < 0.09 and scores.get("recall_at_10", 0) < 0.07
    return scores["accuracy"] < 0.63 if "accuracy" in scores else scores["rmse"] > 0.46


def assert_noise_is_not_learned(tmp_path, task, job, hosts=1):
    """Every evaluation counts, so that choosing the best epoch cannot hide anything."""
    run = Run("train", save_model_path=tmp_path / "model", topk_model_to_save=1, **job)
    tests = [event for event in run.of("eval") if event["split"] == "test"]
    assert tests
    assert all(is_at_chance(event) for event in tests), tests
    assert min(run.losses) < 0.8 * LOSS_OF_GUESSING[task], "the model is too weak to show a leak"
    again = Run("infer", restore_model_path=tmp_path / "model", simulate_hosts=hosts, **job)
    assert is_at_chance(again.done["test"])


def edge_job(noise, task, form, *, add_reverse_edges):
    options = {"add_reverse_edges": True} if add_reverse_edges else {}
    graph, relation = noise.edge_graph(task, form, **options)
    keys = dict(KEYS[task], exclude_training_targets=add_reverse_edges)
    job = {"part_config": graph}
    if task != "link_prediction":
        keys |= {"target_etype": [relation], "remove_target_edge_type": False}
        job |= {"edge_feat_name": [f"{name}:told" for name in noise.relations], "lr": 0.01}
        if len(noise.relations) > 1:
            # A model that cannot learn the labels by heart learns to read them in its messages.
            keys |= {"decoder_type": "MLPDecoder", "exclude_training_targets": False}
            job |= {"node_feat_name": "one", "use_node_embeddings": "false", "num_epochs": 40}
    return job | {"cf": noise.config(task if task == "link_prediction" else f"edge_{task}", **keys)}


# Each task meets each form, each way of splitting and both reverse options.
EDGE_CASES = [
    (task, form, WAYS_OF_SPLITTING[(i + j) % 3], (i + j) % 2 == 0)
    for (i, task), (j, form) in itertools.product(enumerate(KEYS), enumerate(FORMS))
] + [("link_prediction", "repeated", "drawn", True), ("link_prediction", FORMS[1], "masks", False)]


@pytest.mark.parametrize(("task", "form", "splitting", "add_reverse_edges"), EDGE_CASES)
def test_edges(task, form, splitting, add_reverse_edges, tmp_path):
    job = edge_job(Noise(tmp_path, 1, splitting), task, form, add_reverse_edges=add_reverse_edges)
    assert_noise_is_not_learned(tmp_path, task, job, hosts=1 + (splitting == "masks"))


def test_links_that_a_device_samples(tmp_path):
    noise = Noise(tmp_path, 1, "masks")
    job = edge_job(noise, "link_prediction", "own reverse", add_reverse_edges=False)
    assert_noise_is_not_learned(tmp_path, "link_prediction", job | {"program": SIMULATED})


def test_lists_of_lightgcn(tmp_path):
    noise = Noise(tmp_path, 1, "masks")
    job = edge_job(noise, "link_prediction", "own reverse", add_reverse_edges=False)
    job |= {"model_encoder_type": "lightgcn", "lr": 0.1, "eval_metric": ["mrr", "recall_at_10"]}
    assert_noise_is_not_learned(tmp_path, "link_prediction", job)
    assert not is_at_chance(Run("train", allow_leaks=True, **job).done["test"])


def test_links_that_stay_on_disk(tmp_path):
    noise = Noise(tmp_path, 1, "masks")
    job = edge_job(noise, "link_prediction", "own reverse", add_reverse_edges=False)
    on_disk = {"keep_on_disk": "features,graph,rows,layers", "num_trainers": 2}
    assert_noise_is_not_learned(tmp_path, "link_prediction", job | on_disk)


@pytest.mark.parametrize("task", KEYS)
def test_the_bounds_notice_a_leak(task, tmp_path):
    job = edge_job(Noise(tmp_path, 1, "masks"), task, "own reverse", add_reverse_edges=False)
    assert not is_at_chance(Run("train", allow_leaks=True, **job).done["test"])


@pytest.mark.parametrize("splitting", WAYS_OF_SPLITTING)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_nodes(task, splitting, tmp_path):
    noise = Noise(tmp_path, 2, splitting)
    job = {
        "part_config": noise.node_graph(task, add_reverse_edges=True),
        "cf": noise.config(f"node_{task}", **KEYS[task]),
    }
    assert_rejected(attempt("train", node_feat_name="scaled", **job), "'scaled'", "label 'y'")
    assert_noise_is_not_learned(tmp_path, task, job | {"node_feat_name": "tied"})


def test_text_and_categories_with_labels_from_the_other_model(tmp_path):
    noise = Noise(tmp_path, 2, "drawn")
    job = {"part_config": noise.node_graph("classification", with_text=True)}
    job["cf"] = noise.config("node_classification", **KEYS["classification"])
    for name in ("class", "said"):
        assert_rejected(attempt("train", node_feat_name=name, **job), f"'{name}'", "label 'y'")
    job |= {"node_feat_name": "n:words,phrase", "lm_train_nodes": 100, "lm_tune_lr": 0.001}
    job |= {"training_method": "glem", "use_pseudolabel": True, "num_epochs": 12}
    assert_noise_is_not_learned(tmp_path, "classification", job)


def test_the_config_that_init_writes(tmp_path):
    graph = Noise(tmp_path, 3, "drawn").node_graph("regression")
    assert attempt("init", part_config=graph, output=tmp_path / "init.yaml").returncode == 0
    assert is_at_chance(Run("train", cf=tmp_path / "init.yaml").done["test"])


# The best model that there can be: it says yes to just those pairs that it has seen an edge join.
ORACLE = """
import sys
import squall

def ends(block, inputs, seen):
    for (source, _, dest), (a, b) in block.edge_index_dict.items():
        for u, v in zip(inputs[source][a].tolist(), inputs[dest][b].tolist()):
            seen.add(frozenset([(source, u), (dest, v)]))

def targets(loader):
    for batch in loader:
        for (source, _, dest), links in batch.links_dict.items():
            (a, b), seeds = links.edge_index, batch.seeds_dict
            for u, v in zip(seeds[source][a].tolist(), seeds[dest][b].tolist()):
                yield frozenset([(source, u), (dest, v)])

for file in sys.argv[1:]:
    graph, seen, sizes = squall.Graph(file), set(), {"global_batch_size": 4096}
    for name in graph.node_types:
        for batch in squall.NodeLoader(graph, [-1], node_type=name, **sizes):
            ends(batch.blocks[0], batch.inputs_dict, seen)

    def inputs(batch):
        ends(batch.blocks[0], batch.inputs_dict, seen)
        return {}

    squall.infer_layers_dict(graph, [lambda states, block: {}], inputs=inputs)
    trained = set(targets(squall.LinkLoader(graph, [], **sizes)))
    held_out = set(targets(squall.LinkLoader(graph, [], split="test_mask", **sizes)))
    assert held_out and trained and trained <= seen, file
    assert not held_out & seen, file
"""


def test_pythons_loaders(tmp_path):
    graphs = []
    for i, (form, splitting) in enumerate(itertools.product(FORMS, WAYS_OF_SPLITTING)):
        folder = tmp_path / f"{form}-{splitting}"
        folder.mkdir()
        options = {"add_reverse_edges": True} if i % 2 else {}
        graphs.append(Noise(folder, 4, splitting).edge_graph("link_prediction", form, **options)[0])
    ended = subprocess.run(
        [sys.executable, "-c", ORACLE, *graphs], capture_output=True, text=True, check=False
    )
    assert ended.returncode == 0, ended.stderr

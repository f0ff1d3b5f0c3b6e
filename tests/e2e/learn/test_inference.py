import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from program import Run, assert_same_results, read_results
from stored import StoredGraph, read_checkpoint


def plain_embeddings(graph, checkpoint, layers=2):
    """The RGCN over every edge, as its definition reads."""
    parameters, rows = read_checkpoint(checkpoint)
    states = {}
    for name in graph.ids:
        parts = [rows[name]] if name in rows else []
        if "feat" in graph.columns[name]:
            parts.insert(0, graph.columns[name]["feat"] @ parameters[f"input/{name}/features/feat"])
        states[name] = (
            np.hstack(parts) @ parameters[f"input/{name}/rows"] if name in rows else parts[0]
        )
    index = {name: {id_: i for i, id_ in enumerate(ids)} for name, ids in graph.ids.items()}
    for layer in range(layers):
        own = {
            name.split("/")[2]: value
            for name, value in parameters.items()
            if name.startswith(f"layer/{layer}/")
        }
        weights = (
            own["weights"]
            if "weights" in own
            else np.tensordot(own["coefficients"], own["bases"], 1)
        )
        outputs = {name: state @ own["self"] + own["bias"] for name, state in states.items()}
        for (relation, edges), weight in zip(graph.edges.items(), weights, strict=True):
            source, _, dest = relation.split(",")
            counts = np.zeros((len(index[dest]), len(index[source])))
            for a, b in edges:
                counts[index[dest][b], index[source][a]] += 1
            outputs[dest] += (
                counts / np.maximum(counts.sum(1, keepdims=True), 1) @ states[source] @ weight
            )
        states = {name: np.maximum(output, 0) for name, output in outputs.items()}
    return {name: dict(zip(graph.ids[name], outputs[name], strict=True)) for name in outputs}


@pytest.fixture(scope="module")
def classifier(node_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    Run("train", save_model_path=folder, num_trainers=2, **node_job)
    return node_job | {"restore_model_path": folder / "epoch-3"}


@pytest.mark.parametrize("sampled", ["true", "false"])
def test_predictions_and_accuracy_follow_the_models_definition(sampled, classifier, tmp_path):
    options = {"use_mini_batch_infer": sampled, "eval_batch_size": 25, "simulate_hosts": 2}
    run = Run("infer", save_embed_path=tmp_path, **options, **classifier)

    graph = StoredGraph(classifier["part_config"])
    parameters, _ = read_checkpoint(classifier["restore_model_path"])
    tested = graph.splits["user"]["test_mask"]
    everyone = plain_embeddings(graph, classifier["restore_model_path"])["user"]
    embeddings = {graph.ids["user"][i]: everyone[graph.ids["user"][i]] for i in tested}
    odds = np.exp(
        np.array([*embeddings.values()]) @ parameters["decoder/weight"] + parameters["decoder/bias"]
    )
    probabilities = dict(zip(embeddings, odds / odds.sum(1, keepdims=True), strict=True))

    assert_same_results(read_results(tmp_path / "user", "emb"), embeddings)
    assert_same_results(read_results(tmp_path / "user", "pred"), probabilities)
    correct = odds.argmax(1) == graph.columns["user"]["kind"][tested, 0]
    assert run.done["test"]["accuracy"] == pytest.approx(correct.mean())
    assert json.loads((tmp_path / "result_info.json").read_text())["ntypes"] == ["user"]


def test_embed_uses_every_edge_with_bases_and_both_kinds_of_input(link_job, one_part, tmp_path):
    job = link_job | {"num_bases": 2, "use_node_embeddings": "true", "out_emb_size": 9}
    Run(
        "train", save_model_path=tmp_path / "model", num_epochs=1, **job | {"part_config": one_part}
    )
    checkpoint, out = tmp_path / "model" / "epoch-0", tmp_path / "out"
    Run("embed", restore_model_path=checkpoint, save_embed_path=out, simulate_hosts=3, **job)

    graph = StoredGraph(one_part)
    for name, expected in plain_embeddings(graph, checkpoint).items():
        assert_same_results(read_results(out / name, "emb"), expected)
    assert json.loads((out / "emb_info.json").read_text())["emb_dim"] == {"item": 9, "user": 9}
    relations = pq.read_table(out / "rel_emb.parquet").to_pydict()
    assert relations["relation"] == ["user,buys,item"]
    stored = read_checkpoint(checkpoint)[0]["decoder/relations"]
    np.testing.assert_array_equal(
        relations["emb"], [stored[[*graph.edges].index("user,buys,item")]]
    )


def test_link_metrics_are_those_of_the_written_embeddings(link_job, tmp_path):
    """With very many candidates, a rank is the share of all nodes that score better."""
    options = {"num_negative_edges_eval": 20000, "eval_metric": ["hit_at_4000", "hit_at_15000"]}
    job = link_job | options | {"lp_decoder_type": "dot_product"}
    trained = Run("train", save_embed_path=tmp_path, **job)
    users, items = (read_results(tmp_path / name, "emb") for name in ("user", "item"))
    graph = StoredGraph(link_job["part_config"])
    ranks = []
    for edge in graph.splits["user,buys,item"]["test_mask"]:
        user, item = graph.edges["user,buys,item"][edge]
        sides = np.array([*users.values()]) @ items[item], np.array([*items.values()]) @ users[user]
        margins = [side - users[user] @ items[item] for side in sides]
        ranks.append(20000 * sum(np.mean(m > 1e-9) + 0.5 / len(m) for m in margins))
    for k in (4000, 15000):
        assert trained.done["test"][f"hit_at_{k}"] == pytest.approx(
            np.mean(np.array(ranks) <= k), abs=0.02
        )

    sampled = Run(
        "infer", restore_model_path=tmp_path / "model", use_mini_batch_infer="true", **job
    )
    assert sampled.done["test"] == pytest.approx(trained.done["test"], abs=0.005)


def test_csv_holds_the_same_results_in_chunks_under_the_same_ids(classifier, tmp_path):
    job = classifier | {"infer_all_target_nodes": "true"}
    Run("infer", save_prediction_path=tmp_path / "parquet", **job)
    expected = read_results(tmp_path / "parquet" / "user", "pred")
    assert len(expected) == 300

    def read_csv(folder, **options):
        Run(
            "infer",
            save_prediction_path=folder,
            output_format="csv",
            output_chunk_size=128,
            **options,
            **job,
        )
        files = sorted((folder / "user").iterdir())
        assert [file.name for file in files] == [
            f"pred.predict-00000_0000{i}.csv" for i in range(3)
        ]
        return {
            row["nid"]: row["pred"]
            for file in files
            for row in csv.DictReader(file.read_text().splitlines())
        }

    vectors = read_csv(tmp_path / "vectors")
    assert_same_results(
        {key: [float(x) for x in text.split(";")] for key, text in vectors.items()}, expected
    )
    classes = read_csv(tmp_path / "classes", return_proba="false")
    assert classes == {key: str(vector.argmax()) for key, vector in expected.items()}


def test_new_results_replace_their_own_kind_and_nothing_else(classifier, tmp_path):
    Run("infer", save_embed_path=tmp_path, num_trainers=3, **classifier)
    (tmp_path / "user" / "notes").mkdir()
    (tmp_path / "user" / "notes" / "mine.txt").write_text("keep")
    embeddings = read_results(tmp_path / "user", "emb")

    Run("gs_node_classification", inference=True, save_prediction_path=tmp_path, **classifier)
    assert len(list((tmp_path / "user").glob("pred.*"))) == 1
    assert_same_results(read_results(tmp_path / "user", "emb"), embeddings, tolerance=0)
    assert (tmp_path / "user" / "notes" / "mine.txt").read_text() == "keep"


def test_results_follow_a_linked_folder(classifier, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "user").symlink_to(tmp_path / "elsewhere")
    Run("infer", save_prediction_path=tmp_path, **classifier)
    assert len(read_results(tmp_path / "elsewhere", "pred")) == 60

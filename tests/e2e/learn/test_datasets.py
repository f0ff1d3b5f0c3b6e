"""Public data sets. Run with `-n0 -s` to see the figures."""

import numpy as np
import pytest
from program import ROOT, Run, construct, read_results
from stored import StoredGraph

GRAPHSTORM_ACM_ACCURACY = 0.885


@pytest.mark.parametrize("hosts", [1, 3])
def test_acm_accuracy_is_within_two_points_of_graphstorms(hosts, shared, tmp_path):
    acm = shared / "datasets" / "acm"
    graph = construct(acm / "graph.json", tmp_path, add_reverse_edges=True, num_parts=hosts)
    job = {
        "cf": acm / "train.yaml",
        "part_config": graph,
        "global_batch_size": 60,
        "simulate_hosts": hosts,
    }
    scores = [Run("train", seed=seed, **job).done["test"]["accuracy"] for seed in range(3)]
    print(f"acm on {hosts} hosts: {scores}, mean {np.mean(scores):.4f}")
    assert np.mean(scores) >= GRAPHSTORM_ACM_ACCURACY - 0.02


def mean_reciprocal_rank(truth, *sides):
    better = sum(
        (side > truth[:, None]).sum(1) + (side == truth[:, None]).sum(1) / 2 for side in sides
    )
    return np.mean(1 / (1 + better))


def test_movielens_links_beat_popularity_among_the_same_candidates(shared, tmp_path):
    tables = shared / "datasets" / "ml-latest-small" / "graph_link_prediction.json"
    file = construct(tables, tmp_path, add_reverse_edges=True)
    run = Run(
        "train",
        cf=ROOT / "examples" / "movielens_links.yaml",
        part_config=file,
        save_embed_path=tmp_path,
    )

    graph, relation = StoredGraph(file), "user,rates,movie"
    rng = np.random.default_rng(0)
    vectors, popularity, ends, candidates = [], [], [], []
    for side, name in enumerate(("user", "movie")):
        embeddings = read_results(tmp_path / name, "emb")
        index = {id_: i for i, id_ in enumerate(embeddings)}
        nodes = np.array([index[edge[side]] for edge in graph.edges[relation]])
        vectors.append(np.array([*embeddings.values()]))
        popularity.append(
            np.bincount(nodes[graph.splits[relation]["train_mask"]], minlength=len(index))
        )
        ends.append(nodes[graph.splits[relation]["test_mask"]])
        candidates.append(rng.integers(len(index), size=(len(ends[-1]), 100)))

    def mrr(scores):
        """Among other users and movies together, as Squall ranks; then among movies alone."""
        users, movies = ends
        other_users, other_movies = (
            scores[candidates[0], movies[:, None]],
            scores[users[:, None], candidates[1]],
        )
        truth = scores[users, movies]
        return np.array(
            [
                mean_reciprocal_rank(truth, other_users, other_movies),
                mean_reciprocal_rank(truth, other_movies),
            ]
        )

    ours, popular = mrr(vectors[0] @ vectors[1].T), mrr(np.outer(*popularity))
    print(f"MovieLens MRR: Squall {ours}, popularity {popular}, reported {run.done}")
    assert run.done["test"]["mrr"] == pytest.approx(ours[0], abs=0.01)
    assert (ours > popular).all()

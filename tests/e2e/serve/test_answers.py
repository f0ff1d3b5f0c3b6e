"""Served answers are those of the other commands: on the stored graph, and on one that is rebuilt
with a request's nodes and edges."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from additions import as_request, description_of, new_rows, rebuild
from library import CITES, TUNED, WRITES, text_feature
from market import BUYS, KNOWS
from market_jobs import JOBS, PLAIN
from program import ROOT, all_results, assert_same_results, construct, read_results, squall
from servers import Server
from stored import StoredGraph

LIGHT = {"model_encoder_type": "lightgcn", "lp_decoder_type": "dot_product", "lr": 0.1}
CASES = JOBS | {
    "lightgcn": ("links", LIGHT),
    "three-layers": ("links", {"num_layers": 3, "fanout": "3,3,3", "lp_decoder_type": "distmult"}),
    "one-layer": ("nodes", {"num_layers": 1, "fanout": "3"}),
    "friends": ("links", PLAIN | {"model_encoder_type": "sage", "train_etype": [KNOWS]}),
}
ON_TEXT = {
    "tuned": TUNED,
    "lm": {"model_encoder_type": "lm", "node_feat_name": ["paper:title", "author:bio"]},
    "glem": TUNED | {"training_method": ["glem", "num_pretrain_epochs=0"]},
}


def market_additions(market):
    """Among them are edges between stored nodes, a repeated edge, a loop and a lone node."""
    tables = market.folder
    buyers = ["new0"] * 5 + ["new1", "u3", "u3", "u4", "u4"]
    return {
        "user": new_rows(tables, "user", id=["new0", "new1", "alone"], weight=[0.5, 1.5, 3.0]),
        "item": new_rows(tables, "item", id=[1000, 1001]),
        BUYS: new_rows(tables, BUYS, a=buyers, b=[0, 7, 14, 21, 1000, 7, 1000, 1001, 1000, 1001]),
        KNOWS: new_rows(
            tables,
            KNOWS,
            a=["new0", "u1", "u2", "new1", "u5", "u5", "new0", "u1"],
            b=["u1", "new0", "new0", "new0", "u1", "u1", "new0", "u5"],
        ),
    }


def written(model, graph, folder, *, predicts):
    job = {"restore_model_path": model, "part_config": graph}
    squall("embed", **job, save_embed_path=folder / "emb")
    if predicts:
        options = {"infer_all_target_nodes": True, "no_validation": True}
        squall("infer", **job, **options, save_prediction_path=folder / "pred")
    return all_results(folder)


def assert_serves(server, results, additions):
    """Returns the kinds of result that were compared."""
    described = server.get("/model").json()
    compared = set()
    for place, expected in results.items():
        kind, *task, name = place.split("/")
        if kind == "emb" and not task:
            body = {"node_type": name, "ids": [*expected]}
            served = server.by_id("/embed", "embeddings", **body, **additions)
        elif kind == "pred":
            (own,) = [
                one
                for one in described["tasks"]
                if one["kind"] != "link_prediction"
                and [one.get("task")] == (task or [None])
                and (task or name == "_N" or one.get("node_type", name) == name)
            ]
            body = {key: own[key] for key in ("task", "node_type", "relation") if key in own}
            body["ids" if "node_type" in own else "pairs"] = [*expected]
            served = server.by_id("/predict", "predictions", **body, **additions)
        else:
            continue
        assert_same_results(served, expected)
        compared.add(kind)
    return compared


def assert_same_lists(server, model, graph, relation, folder, additions, **flags):
    job = {"restore_model_path": model, "part_config": graph, "relation": relation}
    squall("recommend", **job, top_k=6, output_dir=folder, **flags)
    files = [*folder.rglob("*.parquet")]
    lists = pd.concat(map(pd.read_parquet, files)).sort_values("rank").groupby("src_nid")
    sources = [*lists.groups]
    answer = server.ask("/recommend", relation=relation, ids=sources, top_k=6, **additions, **flags)
    pairs = [[source, dest] for source, own in lists for dest in own["dst_nid"].tolist()]
    scores = server.by_id("/score", "scores", relation=relation, pairs=pairs, **additions)
    for source, dests, served in zip(*answer.values(), strict=True):
        expected = lists.get_group(source)
        np.testing.assert_allclose(served, expected["score"], rtol=1e-4, atol=1e-4)
        scored = [scores[source, dest] for dest in expected["dst_nid"]]
        np.testing.assert_allclose(scored, expected["score"], rtol=1e-4, atol=1e-4)
        # Rounding may swap scores that all but tie, also with the first that is not listed.
        gaps = np.abs(np.diff(served, prepend=np.inf, append=served[-1])) > 1e-4
        is_sure = gaps[:-1] & gaps[1:] | (not additions)
        assert np.array(dests)[is_sure].tolist() == expected["dst_nid"][is_sure].tolist()


@pytest.mark.parametrize("name", CASES)
def test_every_encoder_and_task(name, market, tmp_path):
    task, options = CASES[name]
    options = dict(options)
    graph = market.plain if options.pop("plain", False) else market.divided
    if options.get("model_encoder_type") not in ("mlp", "learnable_embed", "rgat"):
        # A sample depends on the order of a node's edges, which whole neighbourhoods would hide.
        options["eval_fanout"] = ",".join("435"[: options.get("num_layers", 2)])
    model = tmp_path / "model"
    squall("train", **market.job(task, part_config=graph), **options, save_model_path=model)
    rows = market_additions(market)
    rebuilt = rebuild(graph, market.folder, rows, tmp_path / "rebuilt", num_parts=2)
    sent = as_request(description_of(graph), rows)
    with Server(model, graph) as server:
        # The stored graph comes again at the end, to show that a request leaves nothing behind.
        for index, (truth, additions) in enumerate([(graph, {}), (rebuilt, sent), (graph, {})]):
            folder = tmp_path / str(index % 2)
            if index < 2:
                written(model, truth, folder, predicts=task != "links")
            compared = assert_serves(server, all_results(folder), additions)
            assert compared == ({"emb"} if task == "links" else {"emb", "pred"})
            if task in ("links", "several") and index < 2:
                relation = KNOWS if graph == market.plain else BUYS
                lists = tmp_path / f"lists-{index}"
                assert_same_lists(server, model, truth, relation, lists, additions)


@pytest.mark.parametrize("flags", [{"include_seen": True}, {"exclude_self": True}])
def test_what_a_list_leaves_out(flags, market, models, tmp_path):
    rows = market_additions(market)
    rebuilt = rebuild(market.graph, market.folder, rows, tmp_path / "rebuilt")
    sent = as_request(description_of(market.graph), rows)
    with Server(models("links"), market.graph) as server:
        assert_same_lists(server, models("links"), rebuilt, KNOWS, tmp_path / "out", sent, **flags)


def test_stored_candidates_keep_their_embeddings(market, models):
    rows = market_additions(market)
    sent = as_request(description_of(market.graph), rows)
    model = models("links")
    with Server(model, market.graph) as server:
        items = market.tables["item"]["id"].tolist()
        body = {"relation": BUYS, "ids": ["alone"], "top_k": 100, "nodes": sent["nodes"]}

        def scores(**more):
            answer = server.ask("/recommend", **body, **more)
            found = dict(zip(answer["recommendations"][0], answer["scores"][0], strict=True))
            return np.array([found[item] for item in items])

        # No edge reaches this source, so only the candidates can differ.
        before = scores()
        assert np.abs(scores(edges=sent["edges"]) - before).max() > 1e-3
        kept = scores(edges=sent["edges"], stored_candidates=True)
        np.testing.assert_allclose(kept, before, atol=1e-5)


@pytest.mark.parametrize("name", ON_TEXT)
def test_texts_and_categories(name, library, tmp_path):
    model = tmp_path / "model"
    squall("train", **library.job(), **ON_TEXT[name], save_model_path=model)
    tables = library.folder
    titles, tags = ["Comet of the moon", ""], [["t1", "never seen"], []]
    rows = {
        "paper": new_rows(tables, "paper", id=[500, 501], title=titles, tags=tags),
        "author": new_rows(tables, "author", id=[500], title=["gene virus zebra"]),
        CITES: new_rows(tables, CITES, a=[500, 3], b=[2, 501]),
        WRITES: new_rows(tables, WRITES, a=[500, 500], b=[500, 9]),
    }
    rebuilt = rebuild(library.graph, tables, rows, tmp_path / "rebuilt")
    results = written(model, rebuilt, tmp_path / "out", predicts=True)
    with Server(model, library.graph) as server:
        sent = as_request(description_of(library.graph), rows)
        # The columns that the server names are enough.
        needed = server.get("/model").json()["node_types"]
        for item in sent["nodes"] + sent["edges"]:
            names = needed[item["node_type"]]["features"] if "id" in item else []
            item["features"] = {name: item["features"][name] for name in names}
        assert assert_serves(server, results, sent) == {"emb", "pred"}


def test_a_model_of_graphstorms_on_an_imported_graph(tmp_path):
    samples = ROOT / "tests" / "samples" / "graphstorm"
    squall("import", part_config=samples / "shop" / "shop.json", output_dir=tmp_path)
    model, graph = samples / "cases" / "rgcn-bases", tmp_path / "shop.json"
    config = {"cf": model / "config.yaml"}
    job = {"restore_model_path": model, "part_config": graph, "infer_all_target_nodes": True}
    squall("infer", **job, **config, save_prediction_path=tmp_path / "pred")
    expected, stored = read_results(tmp_path / "pred" / "user", "pred"), StoredGraph(graph)
    with Server(model, graph, **config) as server:
        assert_same_results(server.by_id("/predict", "predictions", ids=[*expected]), expected)
        # Such a graph records no transforms, so a user's twin is sent with the stored numbers.
        user = stored.ids["user"][0]
        features = {name: stored.columns["user"][name][0].tolist() for name in "fg"}
        edges = [
            {"relation": relation, "src": source, "dst": "twin"}
            for relation in ("item,lures,user", KNOWS)
            for source, dest in stored.edges[relation]
            if dest == user
        ]
        assert edges
        # Nothing leads from this item to the twin.
        nodes = [{"node_type": "user", "id": "twin", "features": features}]
        nodes.append({"node_type": "item", "id": "new"})
        served = server.by_id("/predict", "predictions", ids=["twin"], nodes=nodes, edges=edges)
        assert_same_results(served, {"twin": expected[user]})


def test_classes_in_place_of_probabilities(market, models):
    with Server(models("nodes"), market.graph, return_proba=False) as server:
        classes = server.ask("/predict", ids=["u1", "u2", "u3"])
    with Server(models("nodes"), market.graph) as server:
        likeliest = np.argmax(server.ask("/predict", ids=classes["ids"])["predictions"], 1).tolist()
    assert classes["predictions"] == classes["classes"] == likeliest


def test_raw_values_go_through_each_fitted_transform(tmp_path):
    rng, count = np.random.default_rng(0), 60
    table = {"id": range(count), "label": ["low", "high"] * (count // 2)}
    table |= {name: rng.normal(5, 2, count) for name in ("a", "b")}
    table["gappy"] = [None if i % 5 == 0 else float(i) for i in range(count)]
    table["colour"] = rng.choice(["red", "green", "red;blue"], count)
    table["words"] = rng.choice(["star moon", "cell gene", "prime"], count)
    table["listed"] = [f"{i}|{i % 3}" for i in range(count)]
    pq.write_table(pa.table(table), tmp_path / "thing.parquet")
    transforms = {
        "a": [{"name": "max_min_norm"}, {"name": "standard"}, {"name": "rank_gauss"}],
        "b": [{"name": "bucket_numerical", "range": [0, 10], "bucket_cnt": 4}],
        "colour": [{"name": "to_categorical", "separator": ";"}],
        "words": [{"name": "text_hash", "dim": 8}],
    }
    features = [
        {"feature_col": column, "feature_name": one["name"], "transform": one}
        for column, some in transforms.items()
        for one in some
    ]
    features += [
        {"feature_col": "gappy", "feature_name": "filled", "impute": "median"},
        {"feature_col": ["a", "b"], "feature_name": "joined", "out_dtype": "float16"},
        {"feature_col": "listed", "feature_name": "split", "separator": "|"},
        text_feature("words", "bert_hf", name="vector"),
    ]
    files = {"format": {"name": "parquet"}, "files": "thing.parquet"}
    labels = [{"label_col": "label", "task_type": "classification"}]
    nodes = {"node_type": "thing", "node_id_col": "id", "features": features, "labels": labels}
    pq.write_table(pa.table({"a": [0], "b": [1]}), tmp_path / "thing,near,thing.parquet")
    edges = {"relation": ["thing", "near", "thing"], "source_id_col": "a", "dest_id_col": "b"}
    edges |= files | {"files": "thing,near,thing.parquet"}
    (tmp_path / "graph.json").write_text(json.dumps({"nodes": [nodes | files], "edges": [edges]}))
    graph, model = construct(tmp_path / "graph.json", tmp_path / "graph"), tmp_path / "model"
    job = {"task": "node_classification", "label_field": "label", "num_classes": 2, "lr": 1e-4}
    job |= {"model_encoder_type": "mlp", "hidden_size": 16, "batch_size": 16, "num_epochs": 1}
    names = ",".join(feature["feature_name"] for feature in features)
    squall(
        "train", part_config=graph, node_feat_name=f"thing:{names}", save_model_path=model, **job
    )

    values = {"a": [100.0, 4.25], "b": [-3.0, 7.123], "gappy": [None, 2.0]}
    values |= {"colour": ["mauve", "blue;green"], "words": ["zebra star", ""]}
    rows = {"thing": new_rows(tmp_path, "thing", id=[100, 101], **values)}
    rebuilt = rebuild(graph, tmp_path, rows, tmp_path / "rebuilt")
    results = written(model, rebuilt, tmp_path / "out", predicts=True)
    sent = as_request(description_of(graph), rows)
    del sent["nodes"][0]["features"]["gappy"]
    with Server(model, graph) as server:
        assert assert_serves(server, results, sent) == {"emb", "pred"}
        classes = read_results(tmp_path / "out" / "pred" / "_N", "class")
        assert server.by_id("/predict", "classes", ids=[*classes], **sent) == classes

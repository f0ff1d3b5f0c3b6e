"""`recommend`, `infer --pairs` and the metrics of lists, against a search by brute force."""

import json
import re
import shutil
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from market import BUYS, KNOWS
from program import (
    SIMULATED,
    Run,
    assert_rejected,
    attempt,
    construct,
    read_results,
    squall,
)

import squall as api

USERS, ITEMS, WIDTH, MARGIN = 90, 700, 10, 4
MASKS = ("train_mask", "val_mask", "test_mask")
DECODERS = ("dot_product", "distmult", "rotate", "transe_l1", "transe_l2")
THREE_HOSTS = {"simulate_hosts": 3}


class Shelf:
    """Items come in seven kinds, with one feature for each kind, so most scores tie. The ids are in
    no order, and the first user has bought all items but three."""

    def __init__(self, folder):
        self.folder, rng = folder, np.random.default_rng(5)
        self.users = [f"{n:03}" for n in rng.permutation(USERS)]
        self.items = (rng.permutation(ITEMS) * 3 - 50).tolist()
        pairs = {(0, item) for item in range(3, ITEMS)}
        pairs |= set(zip(rng.integers(1, USERS, 1500), rng.integers(ITEMS, size=1500), strict=True))
        self.edges = [(self.users[u], self.items[i]) for u, i in rng.permutation(sorted(pairs))]
        self.splits = rng.choice(MASKS, len(self.edges), p=[0.6, 0.2, 0.2])
        features = {
            "user": rng.normal(size=(USERS, 4)),
            "item": rng.normal(size=(7, 4))[rng.integers(7, size=ITEMS)],
        }
        nodes = [
            self._table(name, id=ids, feat=features[name].tolist())
            | {"node_type": name, "node_id_col": "id", "features": [{"feature_col": "feat"}]}
            for name, ids in (("user", self.users), ("item", self.items))
        ]
        users, items = zip(*self.edges, strict=True)
        masks = {mask: (self.splits == mask).astype(int) for mask in MASKS}
        edges = self._table("buys", user=users, item=items, **masks) | {
            "relation": BUYS.split(","),
            "source_id_col": "user",
            "dest_id_col": "item",
            "masks": MASKS,
        }
        (folder / "graph.json").write_text(json.dumps({"nodes": nodes, "edges": [edges]}))
        self.graph = construct(
            folder / "graph.json", folder / "graph", num_parts=3, add_reverse_edges=True
        )
        self._models = {}

    def _table(self, name, **columns):
        pq.write_table(pa.table(columns), self.folder / f"{name}.parquet")
        return {"format": {"name": "parquet"}, "files": f"{name}.parquet"}

    def known(self, *hidden):
        return {e for e, split in zip(self.edges, self.splits, strict=True) if split not in hidden}

    def training(self, **options):
        job = {"task": "link_prediction", "part_config": self.graph, "hidden_size": WIDTH}
        return job | {"lr": 0.05, "batch_size": 256, "num_epochs": 1} | options

    def model(self, decoder):
        """The flags that restore a model, and the matrix of its scores."""
        if decoder not in self._models:
            folder = self.folder / decoder
            margin = {} if decoder == "dot_product" else {"gamma": MARGIN}
            job = self.training(model_encoder_type="mlp", node_feat_name="feat", **margin)
            squall("train", lp_decoder_type=decoder, save_embed_path=folder, **job)
            flags = {"restore_model_path": folder / "model", "part_config": self.graph}
            self._models[decoder] = flags, self.scores(folder, decoder)
        return self._models[decoder]

    def scores(self, folder, decoder):
        users, items = (
            np.array([rows[key] for key in ids])
            for rows, ids in (
                (read_results(folder / "user", "emb"), self.users),
                (read_results(folder / "item", "emb"), self.items),
            )
        )
        if decoder == "dot_product":
            return (users[:, None] * items).sum(2)
        (row,) = np.array(pq.read_table(folder / "rel_emb.parquet")["emb"].to_pylist())
        if decoder == "distmult":
            return (users[:, None] * row * items).sum(2)
        if decoder == "rotate":
            half = WIDTH // 2
            users, items = (rows[:, :half] + 1j * rows[:, half:] for rows in (users, items))
            turned = users * np.exp(1j * row * np.pi * half / MARGIN)
            return MARGIN - np.abs(turned[:, None] - items).sum(2)
        return MARGIN - np.linalg.norm((users + row)[:, None] - items, int(decoder[-1]), axis=2)

    def best(self, scores, length, known):
        """Of equal scores, the item that comes first in its table wins."""
        lists = {}
        for user, row in zip(self.users, scores, strict=True):
            ranked = [(self.items[i], row[i]) for i in np.argsort(-row, kind="stable")]
            lists[user] = [entry for entry in ranked if (user, entry[0]) not in known][:length]
        return lists


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    return Shelf(tmp_path_factory.mktemp("shelf"))


def read_lists(folder):
    table, lists = api.read_results(folder), {}
    assert table.column_names == ["src_nid", "dst_nid", "score", "rank"]
    for row in table.to_pylist():
        lists.setdefault(row["src_nid"], []).append((row["dst_nid"], row["score"]))
        assert row["rank"] == len(lists[row["src_nid"]])
    return lists


def recommend(folder, **options):
    squall("recommend", output_dir=folder, **options)
    return read_lists(folder)


def assert_same_lists(actual, expected):
    assert actual.keys() == expected.keys()
    for source, entries in expected.items():
        assert [dest for dest, _ in actual[source]] == [dest for dest, _ in entries], source
        np.testing.assert_allclose(
            [s for _, s in actual[source]], [s for _, s in entries], atol=1e-4
        )


@pytest.mark.parametrize("decoder", DECODERS)
def test_lists_equal_brute_force_with_ties_on_any_layout(shelf, decoder, tmp_path):
    flags, scores = shelf.model(decoder)
    expected = shelf.best(scores, 120, shelf.known())
    assert len(expected[shelf.users[0]]) == 3
    assert 1 < len({score for _, score in expected[shelf.users[1]]}) < 4
    layouts = [{}, THREE_HOSTS, {"program": SIMULATED}]
    if decoder == "dot_product":
        layouts += [{"num_trainers": 3, "keep_on_disk": "graph,layers"}, {"output_format": "csv"}]
        layouts += [{"program": SIMULATED, "num_trainers": 2}]
    for index, layout in enumerate(layouts):
        assert_same_lists(recommend(tmp_path / str(index), top_k=120, **flags, **layout), expected)


@pytest.mark.parametrize("layout", [{}, THREE_HOSTS], ids=["one", "three"])
def test_what_is_left_out_can_be_chosen(shelf, layout, tmp_path):
    flags, scores = shelf.model("distmult")
    for options, known in (
        ({"include_seen": True}, set()),
        ({"hide_splits": "test_mask"}, shelf.known("test_mask")),
        ({"hide_splits": ["val_mask", "test_mask"]}, shelf.known("val_mask", "test_mask")),
    ):
        actual = recommend(tmp_path, **flags, **layout, **options)
        assert_same_lists(actual, shelf.best(scores, 10, known))


def test_a_node_can_be_kept_out_of_its_own_list(market, tmp_path):
    job = market.job("links", lp_decoder_type="dot_product", lp_embed_normalizer="l2_norm")
    squall("train", save_model_path=tmp_path / "model", **job)
    flags = {"restore_model_path": tmp_path / "model", "part_config": market.divided}
    assert_rejected(
        attempt("recommend", output_dir=tmp_path, **flags), "relation is required", BUYS
    )
    flags |= {"relation": KNOWS, "include_seen": True}
    folder = tmp_path / "lists"
    with_self = recommend(folder, top_k=4, **flags)
    assert all(entries[0][0] == source for source, entries in with_self.items())
    without = recommend(folder, top_k=3, exclude_self=True, **flags, **THREE_HOSTS)
    assert_same_lists(without, {source: entries[1:] for source, entries in with_self.items()})


SOURCE_FILES = {
    "ids.txt": "007\n042\n007\n",
    "ids.csv": "src_nid\n042\n007\n",
    "any-name.csv": "\ufeffcustomer\r\n007\r\n042\r\n",
    "wide.tsv": "age\tuser\n31\t007\n40\t042\n",
    "ids.jsonl": '{"id": "007"}\n{"id": "042"}\n',
}


@pytest.mark.parametrize("name", SOURCE_FILES)
def test_only_the_listed_sources_get_lists(shelf, name, tmp_path):
    flags, scores = shelf.model("dot_product")
    (tmp_path / name).write_text(SOURCE_FILES[name], newline="")
    layout = THREE_HOSTS if name == "ids.txt" else {}
    actual = recommend(tmp_path / "lists", sources=tmp_path / name, **flags, **layout)
    expected = shelf.best(scores, 10, shelf.known())
    assert_same_lists(actual, {user: expected[user] for user in ("007", "042")})


@pytest.mark.parametrize("decoder", DECODERS)
def test_pairs_are_scored_in_the_order_of_their_file(shelf, decoder, tmp_path):
    flags, scores = shelf.model(decoder)
    rng = np.random.default_rng(1)
    users, items = rng.integers(USERS, size=500), rng.integers(ITEMS, size=500)
    pairs = {"dst_nid": np.array(shelf.items)[items], "src_nid": np.array(shelf.users)[users]}
    pq.write_table(pa.table(pairs), tmp_path / "pairs.parquet")
    layout = THREE_HOSTS | {"eval_batch_size": 64} if decoder in DECODERS[1:3] else {}
    flags = flags | {"pairs": tmp_path / "pairs.parquet", "save_prediction_path": tmp_path / "out"}
    squall("infer", relation=BUYS, **flags, **layout)
    table = api.read_results(tmp_path / "out")
    assert table.column_names == ["src_nid", "dst_nid", "score"]
    assert {name: table[name].to_pylist() for name in pairs} == {n: list(pairs[n]) for n in pairs}
    np.testing.assert_allclose(table["score"], scores[users, items], atol=1e-4)


@pytest.mark.parametrize("task", ["edges", "ratings"])
def test_pairs_get_the_predictions_of_a_task_on_edges(market, task, tmp_path):
    squall("train", save_model_path=tmp_path / "model", **market.job(task))
    flags = {"restore_model_path": tmp_path / "model", "part_config": market.divided}
    squall("infer", save_prediction_path=tmp_path / "all", **flags)
    (place,) = (folder for folder in (tmp_path / "all").iterdir() if folder.is_dir())
    squall("infer", pairs=place, save_prediction_path=tmp_path / "some", **flags, **THREE_HOSTS)
    expected, actual = api.read_results(place), api.read_results(tmp_path / "some")
    assert actual["dst_nid"] == expected["dst_nid"]
    np.testing.assert_allclose(actual["pred"].to_pylist(), expected["pred"].to_pylist(), atol=1e-4)
    assert_rejected(attempt("recommend", output_dir=tmp_path / "no", **flags), "cannot recommend")


def metrics_of(lists, truths, length):
    rows = []
    for source in {source for source, _ in truths}:
        wanted = sum(one == source for one, _ in truths)
        hits = np.array([(source, dest) in truths for dest, _ in lists[source][:length]])
        gains, most = 1 / np.log2(np.arange(length) + 2), min(wanted, length)
        precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
        ndcg = gains[: len(hits)] @ hits / gains[:most].sum()
        rows.append((hits.sum() / wanted, ndcg, precisions @ hits / most))
    names = (f"{name}_at_{length}" for name in ("recall", "ndcg", "map"))
    return dict(zip(names, np.mean(rows, axis=0), strict=True))


LIGHT = {"model_encoder_type": "lightgcn", "num_layers": 2, "fanout": "-1,-1"}


@pytest.mark.parametrize("layout", [{}, THREE_HOSTS], ids=["one", "three"])
def test_metrics_are_those_of_the_lists(shelf, layout, tmp_path):
    names = [f"{name}_at_{length}" for length in (40, 15) for name in ("recall", "ndcg", "map")]
    job = shelf.training(model_encoder_type="mlp", node_feat_name="feat", eval_metric=names)
    done = Run("train", save_model_path=tmp_path / "model", **job, **layout).done
    flags = {"restore_model_path": tmp_path / "model", "part_config": shelf.graph, "top_k": 40}
    for split, hidden in (("val", MASKS[1:]), ("test", MASKS[2:])):
        lists = recommend(tmp_path / split, hide_splits=list(hidden), **flags)
        truths = shelf.known() - shelf.known(hidden[0])
        expected = metrics_of(lists, truths, 40) | metrics_of(lists, truths, 15)
        assert min(expected.values()) > 0
        assert done[split] == pytest.approx(expected, abs=1e-6)


def test_training_stops_early_on_recall(shelf):
    job = shelf.training(**LIGHT, eval_metric="recall_at_20", lr=1e-30, num_epochs=20)
    run = Run("train", use_early_stop=True, early_stop_rounds=2, **job)
    assert len([event for event in run.of("eval") if event["split"] == "val"]) == 3


@pytest.mark.parametrize("layout", [{}, THREE_HOSTS], ids=["one", "three"])
def test_lightgcn_is_the_mean_of_powers_of_the_scaled_adjacency(shelf, layout, tmp_path):
    """The rows are read through a model without layers. Held-out edges do not count."""
    job = shelf.training(**LIGHT, lp_decoder_type="dot_product")
    squall("train", save_embed_path=tmp_path / "light", **job, **layout)
    rows_only = shelf.training(model_encoder_type="learnable_embed", lp_decoder_type="dot_product")
    restored = {
        "restore_model_path": tmp_path / "light/model",
        "restore_model_layers": "sparse_embed",
    }
    squall("train", save_embed_path=tmp_path / "rows", **rows_only | restored | {"lr": 1e-30})

    def matrix(name):
        users, items = (read_results(tmp_path / name / kind, "emb") for kind in ("user", "item"))
        return np.array([users[key] for key in shelf.users] + [items[key] for key in shelf.items])

    adjacency = np.zeros((USERS + ITEMS,) * 2)
    for user, item in shelf.known(*MASKS[1:]):
        adjacency[shelf.users.index(user), USERS + shelf.items.index(item)] = 1
    adjacency += adjacency.T
    roots = np.sqrt(np.maximum(1, adjacency.sum(1)))
    scaled, rows = adjacency / roots / roots[:, None], matrix("rows")
    expected = (rows + scaled @ rows + scaled @ scaled @ rows) / 3
    np.testing.assert_allclose(matrix("light"), expected, atol=1e-5)


def test_hidden_splits_carry_no_messages(shelf, tmp_path):
    job = shelf.training(**LIGHT, lp_decoder_type="dot_product")
    squall("train", save_embed_path=tmp_path, **job)
    flags = {"restore_model_path": tmp_path / "model", "part_config": shelf.graph}
    expected = shelf.best(shelf.scores(tmp_path, "dot_product"), 3, shelf.known(*MASKS[1:]))
    hidden = recommend(tmp_path / "lists", top_k=3, hide_splits=list(MASKS[1:]), **flags)
    assert_same_lists(hidden, expected)


@pytest.mark.parametrize("layout", [{}, THREE_HOSTS], ids=["one", "three"])
def test_an_index_reports_the_recall_that_it_has(shelf, layout, tmp_path):
    job = shelf.training(model_encoder_type="learnable_embed", lp_decoder_type="dot_product")
    squall("train", save_model_path=tmp_path / "model", **job)
    flags = {"restore_model_path": tmp_path / "model", "part_config": shelf.graph} | layout
    exact = recommend(tmp_path / "exact", **flags)
    flags |= {"index": "IVF8,Flat", "index_python": sys.executable, "output_dir": tmp_path / "near"}
    recalls = []
    for probes in (1, 8):
        said = squall("recommend", index_search=f"nprobe={probes}", **flags).stdout
        near = read_lists(tmp_path / "near")
        assert not {(user, item) for user in near for item, _ in near[user]} & shelf.known()
        found = sum(len(set(near[user]) & set(exact[user])) for user in exact)
        recalls.append(found / sum(map(len, exact.values())))
        assert float(re.search(r"finds ([\d.]+) of", said)[1]) == pytest.approx(
            recalls[-1], abs=1e-4
        )
    assert recalls[0] < 0.9
    assert recalls[1] == 1


@pytest.mark.parametrize(
    ("options", "files", "fragments"),
    [
        ({"sources": "a.txt"}, "007\n7\nx\n", ["2 of the 3 ids", "'7'", "a.txt"]),
        ({"sources": "a.txt", "simulate_hosts": 3}, "007\n7\n", ["1 of the 2 ids"]),
        ({"sources": "a.csv"}, "007\n042\n", ["first line", "header"]),
        ({"sources": "a.csv"}, "999\n042\n", ["first line", "header"]),
        ({"sources": "missing.txt", "dry_run": True}, None, ["missing.txt"]),
        (
            {"index": "Nonsense", "index_python": sys.executable, "dry_run": True},
            None,
            ["Nonsense"],
        ),
        ({"hide_splits": "train_mask"}, None, ["was trained on"]),
        ({"sources": "a.csv"}, "src_nid\n", ["no rows"]),
        ({"sources": "a.csv"}, "a,b\n007,042\n", ["id_columns"]),
        ({"sources": "missing.txt"}, None, ["missing.txt"]),
        ({"pairs": "a.csv"}, "a,b\n007,-50\n", ["src_nid and dst_nid", "id_columns"]),
        ({"pairs": "a.csv", "id_columns": ["b", "a"]}, "a,b\n007,-50\n", ["2 of the 2 ids"]),
        ({"pairs": "a.txt"}, "007,-50\n", ["named columns"]),
        ({"relation": "user,buy,item"}, None, [BUYS]),
        ({"relation": "item,buys-rev,user"}, None, ["not trained on"]),
        ({"hide_splits": "test"}, None, ["test_mask"]),
        ({"top_k": 10001}, None, ["10000"]),
        ({"exclude_self": True}, None, ["different types"]),
        ({"index_search": "nprobe=2"}, None, ["no index"]),
        ({"id_columns": "a"}, None, ["no sources"]),
        ({"save_embed_path": "emb"}, None, ["would be ignored"]),
        ({"index": "Nonsense", "index_python": sys.executable}, None, ["Nonsense"]),
        ({"index": "Flat", "index_python": "/no/python"}, None, ["/no/python"]),
    ],
)
def test_bad_input_is_refused_and_earlier_lists_stay(shelf, options, files, fragments, tmp_path):
    flags = shelf.model("distmult")[0]
    earlier = recommend(tmp_path / "out", top_k=1, **flags)
    if files:
        (tmp_path / next(iter(options.values()))).write_text(files)
    name, output = (
        ("infer", "save_prediction_path") if "pairs" in options else ("recommend", "output_dir")
    )
    assert_rejected(attempt(name, cwd=tmp_path, **flags, **options, **{output: "out"}), *fragments)
    assert read_lists(tmp_path / "out") == earlier


def test_only_answers_to_the_same_question_are_replaced(shelf, tmp_path):
    flags = shelf.model("dot_product")[0] | {"top_k": 1}
    (tmp_path / "few.txt").write_text("007\n")
    everyone = recommend(tmp_path / "out", **flags)
    for _ in range(2):
        assert len(recommend(tmp_path / "out", sources=tmp_path / "few.txt", **flags)) == 1
    (earlier,) = (tmp_path / "out").glob("_earlier-*")
    assert read_lists(earlier) == everyone
    assert len(pq.read_table(tmp_path / "out")) == 1


def rebuilt(shelf, folder, name, change):
    """The shelf's graph, with one table changed."""
    for file in [*shelf.folder.glob("*.parquet"), shelf.folder / "graph.json"]:
        shutil.copy(file, folder)
    pq.write_table(change(pq.read_table(folder / name)), folder / name)
    return construct(folder / "graph.json", folder / "graph", add_reverse_edges=True)


def test_a_split_that_was_drawn_again_cannot_be_hidden(shelf, tmp_path):
    names = ["user", "item", *reversed(MASKS)]
    graph = rebuilt(shelf, tmp_path, "buys.parquet", lambda table: table.rename_columns(names))
    flags = shelf.model("dot_product")[0] | {"part_config": graph, "hide_splits": "test_mask"}
    assert_rejected(attempt("recommend", output_dir=tmp_path / "out", **flags), "was trained on")
    assert recommend(tmp_path / "out", allow_leaks=True, **flags)


def test_the_trained_relation_may_be_empty(shelf, tmp_path):
    flags, scores = shelf.model("distmult")
    graph = rebuilt(shelf, tmp_path, "buys.parquet", lambda table: table.slice(0, 0))
    actual = recommend(tmp_path / "out", **flags | {"part_config": graph})
    assert_same_lists(actual, shelf.best(scores, 10, set()))


def test_scores_that_would_overflow_end_the_job(shelf, tmp_path):
    huge = [[[1e30] * 4] * ITEMS]
    graph = rebuilt(shelf, tmp_path, "item.parquet", lambda t: t.set_column(1, "feat", huge))
    flags = shelf.model("dot_product")[0] | {"part_config": graph}
    result = attempt("recommend", output_dir=tmp_path / "out", **flags)
    assert result.returncode == 1
    assert "overflow" in result.stderr


def test_among_several_tasks_the_links_are_scored(market, tmp_path):
    squall("train", save_model_path=tmp_path / "model", **market.job("several"))
    flags = {
        "restore_model_path": tmp_path / "model",
        "part_config": market.graph,
        "relation": BUYS,
    }
    squall("recommend", top_k=2, output_dir=tmp_path / "lists", **flags)
    squall("infer", pairs=tmp_path / "lists", save_prediction_path=tmp_path / "scores", **flags)
    lists, scores = (api.read_results(tmp_path / name) for name in ("lists", "scores"))
    np.testing.assert_allclose(scores["score"], lists["score"], atol=1e-5)


def test_python_recommends(shelf, tmp_path):
    flags, scores = shelf.model("transe_l2")
    api.recommend(output_dir=tmp_path, top_k=200, index="Flat", **flags)
    expected, actual = shelf.best(scores, 200, shelf.known()), read_lists(tmp_path)
    for user, entries in expected.items():
        np.testing.assert_allclose([s for _, s in actual[user]], [s for _, s in entries], atol=1e-4)


def test_the_config_that_init_writes_recommends_well_on_lastfm(shared, tmp_path):
    source = shared / "datasets" / "lastfm"
    train, test = (pq.read_table(source / f"edges/{name}.parquet") for name in ("train", "test"))
    is_test = np.arange(len(train) + len(test)) >= len(train)
    edges = pa.concat_tables([train, test]).append_column("test_mask", pa.array(is_test))
    pq.write_table(edges.append_column("train_mask", pa.array(~is_test)), tmp_path / "e.parquet")
    table = {"format": {"name": "parquet"}}
    nodes = [
        table | {"node_type": name, "node_id_col": "id", "files": f"{source}/nodes/{name}.parquet"}
        for name in ("user", "item")
    ]
    plays = table | {"relation": ["user", "plays", "item"], "files": "e.parquet"}
    plays |= {"source_id_col": "user", "dest_id_col": "item", "masks": ["train_mask", "test_mask"]}
    (tmp_path / "graph.json").write_text(json.dumps({"nodes": nodes, "edges": [plays]}))
    graph = construct(tmp_path / "graph.json", tmp_path / "graph", add_reverse_edges=True)
    squall("init", part_config=graph, output=tmp_path / "init.yaml")
    config = yaml.safe_load((tmp_path / "init.yaml").read_text())
    assert config["gsf"]["model"]["model_encoder_type"] == "lightgcn"
    squall("train", cf=tmp_path / "init.yaml", save_model_path=tmp_path / "model")
    flags = {"restore_model_path": tmp_path / "model", "part_config": graph}
    lists = recommend(tmp_path / "lists", top_k=20, hide_splits="test_mask", **flags)
    truths = set(zip(test["user"].to_pylist(), test["item"].to_pylist(), strict=True))
    assert metrics_of(lists, truths, 20)["recall_at_20"] >= 0.25

"""The small jobs that are disturbed, and what they give when they are not."""

import hashlib
import json
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LANGUAGE_MODEL = Path(__file__).resolve().parents[2] / "tests" / "samples" / "text" / "bert"
USERS, ITEMS, EDGES = 2000, 500, 16000
MODEL = {
    "model_encoder_type": "rgcn",
    "num_layers": 2,
    "hidden_size": 16,
    "fanout": "3,3",
    "dropout": 0.2,
    "lr": 0.01,
    "num_epochs": 3,
    "save_model_frequency": 3,
    "output_chunk_size": 400,
    "num_omp_threads": 1,
}
TASKS = {
    "node_classification": {
        "target_ntype": "user",
        "label_field": "kind",
        "num_classes": 3,
        "global_batch_size": 200,
        "node_feat_name": ["user:feat,text,vector"],
        "lm_train_nodes": 20,
        "lm_tune_lr": 0.001,
    },
    "link_prediction": {
        "node_feat_name": ["user:feat"],
        "num_negative_edges": 2,
        "num_negative_edges_eval": 10,
        "global_batch_size": 2000,
    },
}


def write_tables(folder: Path) -> None:
    rng = np.random.default_rng(0)
    kinds, buyers = rng.integers(3, size=USERS), rng.integers(USERS, size=EDGES)
    bought = rng.integers(ITEMS // 3, size=EDGES) * 3 + kinds[buyers]
    features = rng.normal(size=(USERS, 8)).tolist()
    texts = [" ".join(rng.choice(["star", "cell", "ring"], count)) for count in kinds + 1]
    of_text = [
        {
            "feature_col": "text",
            "feature_name": name,
            "transform": {"name": transform, "bert_model": str(LANGUAGE_MODEL)},
        }
        for name, transform in (("text", "tokenize_hf"), ("vector", "bert_hf"))
    ]

    def table(name: str, **columns: object) -> dict[str, object]:
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
        return {"format": {"name": "parquet"}, "files": [f"{name}.parquet"]}

    users = table("user", id=np.arange(USERS), feat=features, text=texts, kind=kinds) | {
        "node_type": "user",
        "node_id_col": "id",
        "features": [{"feature_col": "feat"}, *of_text],
        "labels": [{"task_type": "classification", "label_col": "kind"}],
    }
    buys = table("buys", a=buyers, b=bought) | {
        "relation": ["user", "buys", "item"],
        "source_id_col": "a",
        "dest_id_col": "b",
        "labels": [{"task_type": "link_prediction"}],
    }
    (folder / "graph.json").write_text(json.dumps({"nodes": [users], "edges": [buys]}))
    for task, keys in TASKS.items():
        (folder / f"{task}.yaml").write_text(json.dumps({"gsf": {"model": MODEL, task: keys}}))


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def weights_of(model: Path) -> dict[str, str]:
    """The files of each finished checkpoint, by their contents."""
    return {
        str(file.relative_to(model)): digest(file)
        for info in model.glob("epoch-*/checkpoint.json")
        for file in info.parent.glob("*.squall")
    }


class Results:
    """The tables in a folder of results.

    They are compared up to rounding. A run that is resumed after its last step has no cache of
    features, so its hosts add up a node's neighbours in another order.
    """

    def __init__(self, folder: Path) -> None:
        self.ids: dict[str, list[int]] = {}
        self.values: dict[str, list[list[float]]] = {}
        for place in folder.glob("[!.]*/"):
            files = sorted(place.glob("*-0*.parquet"))
            if not files:
                continue
            table = pa.concat_tables(map(pq.read_table, files)).sort_by("nid")
            self.ids[place.name] = table["nid"].to_pylist()
            self.values[place.name] = table.column(0).to_pylist()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Results)
            and self.ids == other.ids
            and all(
                np.allclose(values, other.values[name], rtol=1e-5, atol=1e-5)
                for name, values in self.values.items()
            )
        )


@dataclass(frozen=True)
class Workload:
    command: str
    task: str = ""
    hosts: int = 1
    ranks: int = 1
    is_on_disk: bool = False

    @staticmethod
    def draw(rng: Random) -> "Workload":
        command = rng.choice(("construct", "train", "train", "train", "infer", "recommend"))
        if command == "construct":
            return Workload(command)
        hosts = rng.randint(1, 3)
        task, ranks = rng.choice(list(TASKS)), rng.randint(1, 1 + (hosts == 1))
        task = "link_prediction" if command == "recommend" else task
        return Workload(command, task, hosts, ranks, is_on_disk=rng.random() < 0.4)

    @property
    def restores(self) -> bool:
        return self.command in ("infer", "recommend")

    def __str__(self) -> str:
        if self.command == "construct":
            return self.command
        place = ", from disk" if self.is_on_disk else ""
        return f"{self.command} {self.task} on {self.hosts} x {self.ranks} ranks{place}"

    def line(self, program: Path, inputs: Path, output: Path, seed: int = 0) -> list[str]:
        words: list[object] = [program, self.command, "--seed", seed]
        if self.command == "construct":
            words += ["--conf-file", inputs / "graph.json", "--output-dir", output / "graph"]
            words += ["--graph-name", "g", "--num-parts", 3, "--add-reverse-edges"]
            return [str(word) for word in words]
        words += ["--cf", inputs / f"{self.task}.yaml", "--part-config", inputs / "graph/g.json"]
        words += ["--num-trainers", self.ranks]
        if self.command == "recommend":
            words += ["--output-dir", output / "lists"]
        else:
            words += ["--save-embed-path", output / "embeddings"]
        if self.hosts > 1:
            words += ["--simulate-hosts", self.hosts]
        if self.is_on_disk:
            words += ["--keep-on-disk", "features,graph,rows,layers"]
        if self.task != "link_prediction":
            words += ["--save-prediction-path", output / "predictions"]
        if self.command == "train":
            words += ["--save-model-path", output / "model", "--resume"]
            words += ["--metrics-file", output / "metrics.jsonl"]
        else:
            words += ["--restore-model-path", inputs / self.task / "model" / f"epoch-{2 - seed}"]
        return [str(word) for word in words]


#: By part of the output. A part that does not claim to be whole is left out.
Outcome = dict[str, object]


def outcome_of(output: Path) -> Outcome:
    outcome: Outcome = {}
    if (output / "graph/g.json").exists():
        identity = json.loads((output / "graph/g.json").read_text())["identity"]
        parts = (output / f"graph/g-{identity}").glob("*.squall")
        outcome["graph"] = {file.name: digest(file) for file in parts}
    for name, summary in (("embeddings", "emb_info.json"), ("predictions", "result_info.json")):
        if (output / name / summary).exists():
            outcome[name] = Results(output / name)
    record = output / "lists/.squall-results.json"
    if record.exists() and json.loads(record.read_text())["is_whole"]:
        outcome["lists"] = {file.name: digest(file) for file in record.parent.glob("recommend-*")}
    return outcome


@dataclass
class Reference:
    seconds: float
    outcome: Outcome
    weights: dict[str, str]
    folder: Path


@dataclass
class References:
    """Makes the inputs, and runs each workload undisturbed when it is first asked for."""

    program: Path
    folder: Path
    made: dict[tuple[Workload, int], Reference] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.inputs = self.folder / "inputs"
        self.inputs.mkdir()
        write_tables(self.inputs)
        shutil.copytree(self.of(Workload("construct")).folder / "graph", self.inputs / "graph")

    def of(self, workload: Workload, seed: int = 0) -> Reference:
        model = self.inputs / workload.task / "model"
        if workload.restores and not model.exists():
            shutil.copytree(self.of(Workload("train", workload.task)).folder / "model", model)
        if (workload, seed) not in self.made:
            output, start = self.folder / f"reference-{len(self.made)}", time.monotonic()
            line = workload.line(self.program, self.inputs, output, seed)
            ended = subprocess.run(line, capture_output=True, text=True, check=False, timeout=300)
            if ended.returncode != 0:
                raise RuntimeError(f"{workload} fails undisturbed: {ended.stderr}")
            self.made[workload, seed] = Reference(
                time.monotonic() - start, outcome_of(output), weights_of(output / "model"), output
            )
        return self.made[workload, seed]

"""A language model on the titles of arxiv-2023: embedding them, and a step that tunes it."""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import yaml
from engines import PEERS, PROGRAMS, Command, peer_python, run_isolated, squall
from huggingface_hub import snapshot_download
from watch import Watched, read_events, summed_pss
from workloads import SQUALL, Trial, Workload

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 64
JOB = {
    "hidden_size": 64,
    "num_layers": 1,
    "fanout": "3",
    "batch_size": 32,
    "lr": 0.001,
    "lm_train_nodes": -1,
    "lm_tune_lr": 2e-5,
}


def describe(data: Path, transform: dict[str, object], file: Path) -> None:
    def table(name: str) -> dict[str, object]:
        return {"format": {"name": "parquet"}, "files": str(data / f"{name}.parquet")}

    papers = table("nodes/paper") | {"node_type": "paper", "node_id_col": "id"}
    papers["features"] = [{"feature_col": "title", "transform": transform}]
    papers["labels"] = [{"label_col": "label", "task_type": "classification"}]
    cites = table("edges/cites") | {"source_id_col": "src", "dest_id_col": "dst"}
    cites["relation"] = ["paper", "cites", "paper"]
    file.write_text(json.dumps({"version": "gconstruct-v0.1", "nodes": [papers], "edges": [cites]}))


def prepare_text(data: Path, model: str, trial: Trial) -> None:
    """gconstruct takes only numbers as labels, so the tables are written again with those."""
    for name in ("nodes/paper", "edges/cites"):
        table = pq.read_table(data / f"{name}.parquet")
        if "label" in table.column_names:
            classes = table["label"].combine_chunks().dictionary_encode()
            table = table.drop_columns("label").append_column("label", classes.indices)
        file = trial.tables / f"{name}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, file)
    keys = {"bert_model": model, "max_seq_length": MOST_TOKENS}
    describe(trial.tables, keys | {"name": "tokenize_hf"}, trial.tables / "graph.json")
    embedding = keys | {"name": "bert_hf", "infer_batch_size": 32}
    describe(trial.tables, embedding, trial.tables / "embedded.json")
    entry = {"lm_type": "bert", "model_name": model, "node_types": ["_N"]}
    task = {"target_ntype": "_N", "label_field": "label", "num_classes": len(classes.dictionary)}
    config = {
        "lm_model": {"node_lm_models": [entry | {"gradient_checkpoint": False}]},
        "gsf": {"model": JOB, "node_classification": task},
    }
    trial.config.write_text(yaml.safe_dump(config))


def compare_embedding(model: str, trial: Trial) -> None:
    def seconds_of(command: Command) -> float:
        start = time.monotonic()
        run_isolated(command, trial, {})
        return time.monotonic() - start

    def construct(*program: str | Path) -> float:
        output = trial.folder / f"embedded-{len(seconds)}"
        files: Command = ["--conf-file", "embedded.json", "--output-dir", output]
        return seconds_of([*program, *files, "--graph-name", "graph"])

    papers = trial.tables / "nodes" / "paper.parquet"
    seconds: dict[str, float] = {}
    seconds["Squall"] = construct(SQUALL, "construct")
    seconds["gconstruct"] = construct(peer_python("graphstorm"), PROGRAMS / "run_gconstruct.py")
    encoder: Command = [sys.executable, PROGRAMS / "run_sentence_transformers.py"]
    seconds_of([*encoder, model, papers, str(MOST_TOKENS)])
    seconds["sentence-transformers"] = read_events(trial.events, "step")[0]["seconds"]
    count = pq.read_metadata(papers).num_rows
    print("| Embedding | Seconds | Texts a second | Times Squall's |", "|---" * 4 + "|", sep="\n")
    for name, taken in seconds.items():
        ratio = taken / seconds["Squall"]
        print(f"| {name} | {taken:.1f} | {count / taken:.0f} | {ratio:.2f} |", flush=True)


def with_peak(run: Callable[[], Watched], trial: Trial) -> tuple[Watched, int]:
    """A step's memory comes and goes with its states, so it is read throughout the steps."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        trial.events.unlink(missing_ok=True)
        job = pool.submit(run)
        while not wait([job], 0.3).done:
            if read_events(trial.events, "step"):
                peak = max(peak, summed_pss(trial.tables))
    return job.result(), peak


def compare_tuning(trial: Trial) -> None:
    print(
        "| Tuning | ms a step | Times Squall's | Peak summed PSS, MB | Times Squall's |",
        "|---" * 5 + "|",
        sep="\n",
    )
    peers = (PEERS[name] for name in ("graphstorm", "graphstorm-tuned"))
    engines = {"Squall": squall} | {peer.title: peer.run for peer in peers}
    runs = {name: with_peak(partial(run, trial), trial) for name, run in engines.items()}
    ours, our_peak = runs["Squall"]
    for name, (run, peak) in runs.items():
        times = f"{run.milliseconds:.0f} | {run.milliseconds / ours.milliseconds:.2f}"
        print(f"| {name} | {times} | {peak / 1e6:.0f} | {peak / our_peak:.2f} |")


def compare_on_text(data: Path, folder: Path, warm_up: int, steps: int) -> None:
    # The peers run without a network.
    model = snapshot_download(MODEL, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])
    trial = Trial(Workload("titles", "titles", 1, "tuning"), folder / "titles", warm_up, steps)
    prepare_text(data, model, trial)
    compare_tuning(trial)
    print()
    compare_embedding(model, trial)

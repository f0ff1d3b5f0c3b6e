"""`init`, the estimate of `--dry-run`, and completion."""

import re
import shlex
import shutil
import subprocess

import psutil
import pytest
from cluster import background
from program import SQUALL, assert_rejected, attempt, construct, estimated_bytes, squall


def train_as_told(part_config, folder, **options):
    squall("init", part_config=part_config, output=folder / "job.yaml", **options)
    return squall("train", cf="job.yaml", save_model_path="model", cwd=folder)


def test_the_first_config_learns(five_parts, tmp_path):
    result = train_as_told(five_parts, tmp_path)
    assert float(re.search(r"test accuracy ([\d.]+)", result.stdout)[1]) > 0.7
    assert "warning" not in result.stderr
    squall(
        "infer", cf="job.yaml", restore_model_path="model", save_prediction_path="p", cwd=tmp_path
    )
    assert squall("init", part_config=five_parts).stdout == (tmp_path / "job.yaml").read_text()
    squall("init", part_config=five_parts, output=tmp_path / "job.yaml")
    (tmp_path / "job.yaml").write_text((tmp_path / "job.yaml").read_text().replace("0.2", "0.3"))
    assert_rejected(attempt("init", part_config=five_parts, output=tmp_path / "job.yaml"), "exists")
    assert_rejected(
        attempt("init", part_config=five_parts, task="edge_regression"), "link_prediction"
    )


def test_every_task_that_it_offers_trains(market, tmp_path):
    text = squall("init", part_config=market.graph).stdout
    offers = [shlex.split(line) for line in re.findall(r"#   (--task .*)", text)]
    assert {words[1] for words in offers} >= {
        "node_regression",
        "edge_regression",
        "link_prediction",
    }
    for index, words in enumerate(offers):
        chosen = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
        assert "Best epoch" in train_as_told(market.graph, tmp_path / str(index), **chosen).stdout
        assert chosen["target"] in (tmp_path / str(index) / "job.yaml").read_text().split("gsf:")[1]


def test_the_estimate_is_near_the_memory_that_a_job_takes(tmp_path):
    squall("generate", "mag", tmp_path, scale=0.2)
    graph = construct(tmp_path / "graph.json", tmp_path / "g", num_parts=2, add_reverse_edges=True)
    job = {"cf": tmp_path / "mag_nc.yaml", "part_config": graph, "no_validation": True}

    def estimate(**layout):
        return estimated_bytes(squall("train", dry_run=True, **job, **layout).stdout)

    with background(tmp_path, num_trainers=2, **job) as running:
        while running.steps() < 20:
            psutil.wait_procs(running.ranks, timeout=0.2)
        measured = sum(rank.memory_full_info().pss for rank in running.ranks)
    assert 0.6 < estimate(num_trainers=2) / measured < 1.6
    assert estimate(simulate_hosts=2) < estimate() < estimate(num_trainers=2)


def test_the_estimate_counts_the_negatives_that_each_edge_has_to_itself(link_job):
    samplers = ("joint", "fast_localuniform", "uniform")
    # The estimate has the larger of a training batch and a test batch.
    job = link_job | {"use_mini_batch_infer": "true", "eval_batch_size": 1, "eval_fanout": "1,1"}
    shared, local, own = (
        squall(
            "train",
            dry_run=True,
            train_negative_sampler=name,
            hidden_size=4096,
            no_validation=True,
            global_batch_size=2,
            **job,
        ).stdout
        for name in samplers
    )
    assert shared != local == own


def bash_offers(line):
    words = line.split(" ")
    script = """source <("$0" completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _squall; echo "${COMPREPLY[@]}" """
    return subprocess.check_output(["bash", "-c", script, SQUALL, *words], text=True).split()


def fish_offers(line):
    if not shutil.which("fish"):
        pytest.skip("needs fish")
    script = (
        "set PATH (dirname $argv[1]) $PATH; squall completion fish | source; complete -C $argv[2]"
    )
    return subprocess.check_output(["fish", "-N", "-c", script, SQUALL, line], text=True).split()


@pytest.mark.parametrize("offers", [bash_offers, fish_offers])
def test_commands_flags_and_choices_are_completed(offers):
    assert sorted(offers("squall in")) == ["infer", "info", "init"]
    assert offers("squall construct --num-par") == ["--num-parts"]
    assert offers("squall train --model-encoder-type rgc") == ["rgcn"]

"""The examples learn, and give the same results however they are started."""

import re
import sys

import pytest
from cluster import MPIRUN, NODES
from program import ROOT, command, construct, read_results, squall
from scripts import LAYOUTS, attempt_script

EXAMPLES = ROOT / "examples" / "python"


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("papers")
    squall("generate", "papers", folder, scale=0.0003)
    return construct(folder / "graph.json", folder / "graph", num_parts=4, add_reverse_edges=True)


def sage(papers, output):
    flags = command(part_config=papers, output=output, epochs=12, dropout=0, batch_size=64, lr=0.01)
    return [EXAMPLES / "graphsage.py", *flags[1:]]


def figures(result):
    assert result.returncode == 0, result.stderr
    return [float(number) for number in re.findall(r" (\d\.\d{4})\b", result.stdout)]


@pytest.fixture(scope="module")
def alone(papers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    shown = figures(attempt_script(None, *sage(papers, folder)))
    assert shown[-3] < shown[0] / 2
    return shown, read_results(folder / "predictions" / "_N", "pred")


def assert_as_alone(result, folder, alone):
    assert figures(result) == pytest.approx(alone[0], abs=0.03)
    assert figures(result)[:2] == pytest.approx(alone[0][:2], abs=2e-4)
    predictions = read_results(folder / "predictions" / "_N", "pred")
    assert predictions.keys() == alone[1].keys()
    assert sum(predictions[key] == alone[1][key] for key in predictions) > 0.95 * len(predictions)


def test_graphsage_under_torchrun(papers, alone, tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    result = attempt_script(None, *torchrun, "--nproc-per-node=2", *sage(papers, tmp_path))
    assert_as_alone(result, tmp_path, alone)


@pytest.mark.parametrize(
    "starter",
    [
        ["srun", "-N2", "-n3", "--distribution=cyclic"],
        [*MPIRUN, "-H", ",".join(NODES[:2])],
    ],
    ids=["srun", "mpirun"],
)
def test_graphsage_as_a_schedulers_tasks(starter, bed, papers, alone, tmp_path):
    result = bed.run([*starter, sys.executable, *sage(papers, tmp_path)])
    assert_as_alone(result, tmp_path, alone)


def test_graphsage_under_slurm_in_a_container_that_drops_the_variables(
    bed, papers, alone, tmp_path
):
    script = ["sbatch", "--wait", f"--output={tmp_path}/log", EXAMPLES / "graphsage.sbatch"]
    # torch wants a user's name, and the image has none.
    result = bed.run(
        [*script, "podman:box", "env", "USER=root", sys.executable, *sage(papers, tmp_path)]
    )
    result.stdout = (tmp_path / "log").read_text()
    assert_as_alone(result, tmp_path, alone)


def test_the_link_predictor_learns_on_any_layout(five_parts, tmp_path):
    flags = command(part_config=five_parts, relation="user,buys,item", epochs=8, output=tmp_path)
    scores = [
        figures(attempt_script(LAYOUTS[name], EXAMPLES / "link_prediction.py", *flags[1:]))[0]
        for name in ("alone", "three hosts")
    ]
    # Chance gives 0.05.
    assert scores[0] > 0.08
    assert scores[1] == pytest.approx(scores[0], abs=0.01)
    assert len(read_results(tmp_path / "embeddings" / "item", "emb")) == 120

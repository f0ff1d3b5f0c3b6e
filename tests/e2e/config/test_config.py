"""GraphStorm's configs and command lines, as people write them."""

import pytest
from program import ROOT, Run, construct, squall


@pytest.fixture(scope="module")
def expected(node_job):
    return Run("train", max_steps=3, **node_job).losses


def test_graphstorms_command_line_works_and_unneeded_flags_get_a_note(node_job, shop, expected):
    run = Run(
        "gs_node_classification",
        workspace=shop,
        yaml_config_file="node_classification.yaml",
        part_conf="five/g.json",
        num_trainers=2,
        num_servers=1,
        num_samplers=0,
        graph_format="csc,coo",
        save_model_path="none",
        extra_envs=["A=b c", "D="],
        mini_batch_infer="true",
        max_steps=3,
    )
    assert run.losses == pytest.approx(expected, rel=1e-4)
    assert run.result.stderr.count("ignoring num_servers, num_samplers, graph_format") == 1
    assert "'mini-batch-infer' is an old spelling" in run.result.stderr
    assert not (shop / "none").exists()


def test_a_fanout_for_each_relation(node_job, expected):
    names = ["user/buys/item", "user/knows/user", "user/returns/item"]
    names += ["item/buys-rev/user", "user/knows-rev/user", "item/returns-rev/user"]
    fanout = ",".join("@".join(f"{name}:{count}" for name in names) for count in (4, 3))
    assert Run("train", max_steps=3, fanout=fanout, **node_job).losses == expected
    fewer = Run(
        "train", max_steps=3, fanout=fanout.replace("buys/item:4", "buys/item:0"), **node_job
    )
    assert fewer.losses != expected


def test_graphstorms_tutorial_config_runs_on_a_homogeneous_graph(shared, tmp_path):
    squall("generate", "papers", tmp_path, scale=0.00005)
    graph = construct(tmp_path / "graph.json", tmp_path / "graph", add_reverse_edges=True)
    config = shared / "cases" / "papers100m_tutorial.yaml"
    run = Run("train", cf=config, part_config=graph, ip_config="none", node_feat_name="feat")
    assert run.steps[-1]["epoch"] == 3


def test_the_reference_page_is_current():
    assert (ROOT / "docs" / "options.md").read_text() == squall("options").stdout


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("generate", "--scale"),
        ("construct", "--num-parts"),
        ("partition", "--memory-limit"),
        ("import", "--part-config"),
        ("export", "--output-format"),
        ("dataset", "--filepath"),
        ("info", "--json"),
        ("infer", "--fanout"),
    ],
)
def test_help_lists_a_commands_flags(name, flag):
    assert name in squall("--help").stdout
    assert flag in squall(name, "--help").stdout


def test_paths_in_a_config_start_from_its_workspace_or_the_home_folder(
    node_job, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "work").mkdir()
    config = tmp_path / "job.yaml"
    config.write_text(
        node_job["cf"].read_text() + "    workspace: ~/work\n    save_model_path: model\n"
    )
    squall("train", num_epochs=1, cwd=tmp_path, **node_job | {"cf": config})
    assert (tmp_path / "work" / "model" / "epoch-0").is_dir()


def test_the_last_of_a_repeated_list_flag_wins(node_job):
    assert (
        "valid"
        in squall("train", "--fanout", "1,1,1", fanout="2,2", dry_run=True, **node_job).stdout
    )

"""Whichever rename a job is killed at, its folder ends up with the old files or the new, whole."""

import shutil
import sys

import pytest
from program import SQUALL, assert_rejected, attempt, squall

FOREVER = 10**6
#: Under this a job fails at its first table.
SMALL_FILES = ("prlimit", "--fsize=2000", "env", "--ignore-signal=XFSZ")


def scratch_in(folder):
    return [path for path in folder.rglob(".*") if path.name != ".squall-results.json"]


def contents(folder):
    """All that a user sees, and the record that vouches for results."""
    unseen = scratch_in(folder)
    return {
        str(file.relative_to(folder)): file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file() and not any(file.is_relative_to(path) for path in unseen)
    }


def attempt_under(prefix, *words, **options):
    return attempt(*prefix[1:], SQUALL, *words, program=prefix[0], **options)


class Replacement:
    """A command that writes over the `earlier` files."""

    def __init__(self, earlier, scratch, run):
        self.earlier, self.run = earlier, run
        self.folder, self._counter = scratch / "out", scratch / "counter"
        self.old = contents(earlier)
        assert self.kill(FOREVER).returncode == 0
        self.new, self.renames = contents(self.folder), self._counter.stat().st_size
        assert self.old != self.new

    def kill(self, rename, also_sweeper=False):
        """A power cut, or the end of a whole container, leaves nobody to clean up."""
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.earlier, self.folder)
        self._counter.unlink(missing_ok=True)
        dying = {
            "LD_PRELOAD": SQUALL.with_name("libsquall_dying.so"),
            "DYING_FOLDER": self.folder,
            "DYING_COUNTER": self._counter,
            "DYING_FROM": rename,
            "DYING_TO": FOREVER if also_sweeper else rename,
        }
        return self.run(self.folder, env={name: str(value) for name, value in dying.items()})

    def assert_every_kill_leaves_one_whole(self):
        are_new = []
        for rename in range(1, self.renames + 1):
            assert self.kill(rename).returncode != 0
            assert contents(self.folder) in (self.old, self.new), f"at rename {rename}"
            assert not scratch_in(self.folder), f"at rename {rename}"
            are_new.append(contents(self.folder) == self.new)
        assert are_new == sorted(are_new)
        assert set(are_new) == {False, True}


@pytest.fixture(scope="module")
def model(node_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    squall("train", save_model_path=folder, **node_job | {"num_epochs": 2, "no_validation": True})
    return folder


@pytest.fixture
def embed(model, five_parts):
    def run(folder, epoch=1, under=("env",), **options):
        restored = {"restore_model_path": model / f"epoch-{epoch}", "part_config": five_parts}
        return attempt_under(under, "embed", save_embed_path=folder, **restored, **options)

    return run


def generate(folder, seed=1, under=("env",), **options):
    return attempt_under(under, "generate", "mag", folder, scale=0.001, seed=seed, **options)


@pytest.fixture
def results(embed, tmp_path):
    assert embed(tmp_path / "earlier", epoch=0).returncode == 0
    return Replacement(tmp_path / "earlier", tmp_path, embed)


@pytest.fixture
def generated(tmp_path):
    assert generate(tmp_path / "earlier", seed=2).returncode == 0
    return Replacement(tmp_path / "earlier", tmp_path, generate)


def test_results_are_the_old_or_the_new(results):
    results.assert_every_kill_leaves_one_whole()


def test_the_agent_of_a_killed_rank_puts_its_results_in_place(embed, tmp_path):
    def on_two_hosts(folder, **options):
        return embed(folder, simulate_hosts=2, **options)

    assert on_two_hosts(tmp_path / "earlier", epoch=0).returncode == 0
    job = Replacement(tmp_path / "earlier", tmp_path, on_two_hosts)
    assert job.kill(job.renames - 3).returncode == 1
    assert contents(job.folder) == job.new


def test_tables_are_the_old_or_the_new(generated):
    generated.assert_every_kill_leaves_one_whole()


def test_the_next_job_completes_results_even_if_it_then_fails(results, embed):
    assert results.kill(results.renames - 2, also_sweeper=True).returncode != 0
    assert contents(results.folder) not in (results.old, results.new)
    assert embed(results.folder, epoch=0, under=SMALL_FILES).returncode == 1
    assert contents(results.folder) == results.new
    assert not scratch_in(results.folder)


def test_a_job_in_an_inner_folder_completes_the_outer_one(results, embed):
    results.kill(results.renames - 2, also_sweeper=True)
    assert embed(results.folder / "inner").returncode == 0
    shutil.rmtree(results.folder / "inner")
    assert contents(results.folder) == results.new


def test_a_copy_of_a_half_filled_folder_is_completed(results, embed, tmp_path):
    results.kill(results.renames - 2, also_sweeper=True)
    copy = shutil.copytree(results.folder, tmp_path / "copy")
    assert embed(copy, epoch=0, under=SMALL_FILES).returncode == 1
    assert contents(copy) == results.new


@pytest.mark.parametrize("change", ["edit", "removal", "damaged list"])
def test_nothing_is_deleted_from_a_folder_that_changed_after_the_kill(change, results, embed):
    results.kill(results.renames - 5, also_sweeper=True)
    changed = results.folder / "user/embed-00000_00000.parquet"
    if change == "edit":
        changed.write_text("mine")
    elif change == "removal":
        changed = results.folder / ".user.embed.partial"
        shutil.rmtree(changed)
    else:
        changed = results.folder / ".record.partial.moves"
        changed.write_text(changed.read_text()[:-30])
    before = sorted(results.folder.rglob("*"))
    assert_rejected(embed(results.folder), str(changed), "Nothing has been deleted")
    assert sorted(results.folder.rglob("*")) == before
    (results.folder / ".record.partial.moves").unlink()
    assert embed(results.folder).returncode == 0


def test_a_move_to_another_disk_that_was_killed_after_the_copy_is_completed(results, embed):
    results.kill(results.renames - 2, also_sweeper=True)
    (waiting,) = results.folder.glob(".user.embed.partial/embed-*")
    shutil.copy2(waiting, results.folder / "user")
    assert embed(results.folder, epoch=0, under=SMALL_FILES).returncode == 1
    assert contents(results.folder) == results.new


def test_the_next_command_completes_tables_even_if_it_then_fails(generated, tmp_path):
    generated.kill(generated.renames - 4, also_sweeper=True)
    assert contents(generated.folder) not in (generated.old, generated.new)
    described = {"conf_file": generated.folder / "graph.json", "graph_name": "g"}
    assert_rejected(attempt("construct", output_dir=tmp_path / "g", **described), "was killed")
    assert generate(generated.folder, seed=3, under=SMALL_FILES).returncode == 1
    assert contents(generated.folder) == generated.new
    assert not scratch_in(generated.folder)


def test_a_folder_is_replaced_safely_on_a_disk_that_cannot_swap_two(node_job, tmp_path):
    def train(folder, **options):
        job = node_job | {"num_epochs": 1, "no_validation": True}
        return attempt("train", save_model_path=folder, **job, **options)

    (tmp_path / "earlier/epoch-0").mkdir(parents=True)
    (tmp_path / "earlier/epoch-0/notes.txt").write_text("mine")
    job = Replacement(tmp_path / "earlier", tmp_path, train)
    for rename in range(1, job.renames + 1):
        job.kill(rename)
        assert contents(job.folder)["epoch-0/notes.txt"] == b"mine", f"at rename {rename}"
        assert not scratch_in(job.folder), f"at rename {rename}"
        job.kill(rename, also_sweeper=True)
        assert train(job.folder, resume=True).returncode == 0
        assert contents(job.folder)["epoch-0/notes.txt"] == b"mine", f"at rename {rename}"
        assert not list(job.folder.glob(".epoch*")), f"at rename {rename}"


OWN_MODEL = """
import squall, sys
graph = squall.Graph(sys.argv[1])
if sys.argv[3] == "load":
    print(squall.load_checkpoint(graph, sys.argv[2]))
else:
    squall.save_checkpoint(graph, sys.argv[2], sys.argv[3])
"""


def test_loading_completes_a_killed_save_of_ones_own_model(one_part, tmp_path):
    def run(folder, word="new", **options):
        words = ["-c", OWN_MODEL, one_part, folder / "model", word]
        return attempt(*words, program=sys.executable, **options)

    assert run(tmp_path / "earlier", "old").returncode == 0
    job = Replacement(tmp_path / "earlier", tmp_path, run)
    job.kill(job.renames)
    assert contents(job.folder) not in (job.old, job.new)
    assert (job.folder / "model/own_model.json").exists()
    assert run(job.folder, "load").stdout == "new\n"

"""The manual's commands and code run as they are written, and its links lead somewhere."""

import os
import pty
import re
import subprocess
import sys

import nbclient
import nbformat
import pytest
from ogb_sets import OgbSet
from program import ROOT, SQUALL, read_results

FILES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
PAGES = {page.name: page for page in [*FILES, *sorted((ROOT / "docs").glob("*.md"))]}
# These build or install. test_install.py, test_devices.py and the demo's test run them.
ELSEWHERE = ("./dev ", "micromamba ", "pip ", "SQUALL_TORCH_RELEASES=")


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)
    return [block for block in found if not block.startswith(ELSEWHERE)]


def run_page(page, folder):
    env = os.environ | {"PATH": f"{SQUALL.parent}:{os.environ['PATH']}"}
    for language, program in (("sh", ["bash", "-ec"]), ("python", [sys.executable, "-c"])):
        script = "\n".join(blocks(page, language))
        subprocess.run([*program, script], cwd=folder, env=env, check=True, timeout=600)


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    run_page("README.md", folder)
    return folder


def test_the_walkthrough(walked):
    assert len(read_results(walked / "work" / "predictions" / "paper", "pred")) > 100
    assert "<svg" in (walked / "work" / "report.html").read_text()
    plans = read_results(walked / "plans" / "user", "class")
    assert len(plans) == 300
    assert all(plan == ["free", "plus", "pro"][user % 3] for user, plan in plans.items())


def test_the_notebook_learns_and_may_be_run_again(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "quickstart.ipynb", as_version=4)
    notebook.cells *= 2
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    said = "".join(
        one.get("text", "") for cell in notebook.cells for one in cell.get("outputs", [])
    )
    scores = [float(score) for score in re.findall(r"Accuracy on held-out users: ([\d.]+)", said)]
    assert len(scores) == 2
    # The three plans are equally likely.
    assert scores[0] == scores[1] > 0.7


@pytest.mark.parametrize(
    "page", [name for name in list(PAGES)[1:] if blocks(name, "(?:sh|python)")]
)
def test_a_page_runs_after_it(page, walked):
    if page == "graphs.md":
        # With a small set in its place, nothing is downloaded.
        OgbSet("ogbn-mag").save_as_text(walked / "mag").with_suffix("").rename(
            walked / "mag/ogbn_mag"
        )
    run_page(page, walked)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", PAGES[page].read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / (name or page)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    for name in re.findall(
        r"`((?:src|tests|bench|include|tools)/[\w./-]+)`", PAGES[page].read_text()
    ):
        assert (ROOT / name).exists(), name


def test_the_demo_shows_a_bar_on_a_terminal_and_learns():
    ours, theirs = pty.openpty()
    with subprocess.Popen([ROOT / "dev", "demo"], stdout=theirs, stderr=theirs) as demo:
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            shown = b""
            try:
                while chunk := terminal.read(4096):
                    shown += chunk
            except OSError:
                pass  # Linux ends a terminal's output with an error.
    text = shown.decode()
    assert demo.returncode == 0, text
    assert re.search(
        r"Training \[=+> *\] \d+/\d+, loss [\d.]+, [\d.]+ steps/s, 0:\d+:\d+ left", text
    )
    assert float(re.search(r"Best epoch .* test accuracy ([\d.]+)", text)[1]) > 0.2
    assert "Predictions are in" in text

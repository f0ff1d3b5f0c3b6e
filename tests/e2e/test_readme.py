"""The README's commands run as they are written."""

import os
import pty
import re
import subprocess

from program import ROOT, SQUALL, read_results


def test_the_walkthrough(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (script,) = [block for block in blocks if "squall train" in block]
    (tmp_path / "build").symlink_to(SQUALL.parents[1])
    subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, check=True, timeout=600)
    assert len(read_results(tmp_path / "work" / "predictions" / "paper", "pred")) > 100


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
    assert re.search(r"Training \[=+> *\]", text)
    assert float(re.search(r"Best epoch .* test accuracy ([\d.]+)", text)[1]) > 0.2
    assert "Predictions are in" in text

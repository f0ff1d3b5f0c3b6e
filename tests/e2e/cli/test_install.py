"""Installed outside the checkout, Squall runs the README's job from the shell, Python and C++."""

import os
import shutil
import subprocess
import sys

import pytest
from program import ROOT, read_results

JOB = """
import squall, sys
assert squall.__file__.startswith(sys.prefix), squall.__file__
squall.train("graph/mag.json", "tables/mag_nc.yaml", num_trainers=2, save_prediction_path="python")
"""
SCRIPT = """
test "$(command -v squall)" = "$PREFIX/bin/squall"
test "$(squall --version)" = "squall $(python -c 'import squall; print(squall.__version__)')"
test -s "$PREFIX/share/bash-completion/completions/squall"
squall generate mag tables --scale 0.005
squall construct --conf-file tables/graph.json --output-dir graph --graph-name mag \\
  --num-parts 2 --add-reverse-edges
squall train --cf tables/mag_nc.yaml --part-config graph/mag.json --num-trainers 2 \\
  --save-prediction-path shell
python -c "$JOB"
$TOOLS/cmake -S examples/cpp -B built -GNinja -DCMAKE_MAKE_PROGRAM=$TOOLS/ninja \\
  -DCMAKE_CXX_COMPILER=$TOOLS/x86_64-conda-linux-gnu-g++ -DCMAKE_PREFIX_PATH="$PREFIX;$PACKAGE"
$TOOLS/cmake --build built
squall launch --simulate-hosts 2 -- built/count_batches graph/mag.json paper feat > counts
squall launch --num-trainers 2 -- python -c "
import squall
loader = squall.NodeLoader(squall.Graph('graph/mag.json'), [10, 5], node_type='paper',
                           split='train_mask', global_batch_size=64)
print(len(loader), 'steps,', sum(len(batch.seeds) for batch in loader), 'seeds')" > python-counts
"""


def run(*line, **where):
    result = subprocess.run(
        line, capture_output=True, text=True, timeout=3000, check=False, **where
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]


def try_out(prefix, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    (package,) = {path.resolve() for path in prefix.glob("lib/python3*/site-packages/squall")}
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PREFIX": prefix, "PACKAGE": package, "JOB": JOB}
    run("bash", "-ec", SCRIPT, cwd=folder, env=env | {"TOOLS": ROOT / ".env" / "bin"})
    shell, python = (read_results(folder / name / "paper", "pred") for name in ("shell", "python"))
    assert shell.keys() == python.keys()
    assert all((shell[key] == python[key]).all() for key in shell)
    counts = [
        [line.replace(",", "").split() for line in (folder / name).read_text().splitlines()]
        for name in ("counts", "python-counts")
    ]
    totals = [
        ({rank[2] for rank in ranks}, sum(int(rank[4]) for rank in ranks)) for ranks in counts
    ]
    assert totals[0] == totals[1]
    assert totals[0][1] > 1000


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_conda_package(tmp_path):
    prefix = tmp_path / "env"
    run(ROOT / "dev", "package", tmp_path / "channel")
    channels = ["--override-channels", "-c", tmp_path / "channel", "-c", "conda-forge"]
    run("micromamba", "create", "--yes", "--prefix", prefix, *channels, "squall")
    libraries = subprocess.check_output(["ldd", prefix / "bin" / "squall"], text=True)
    assert f"{ROOT}/" not in libraries
    try_out(prefix, tmp_path)
    shutil.rmtree(prefix)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_pip_from_a_git_url(tmp_path):
    """It builds the last commit, with the checkout's layout and flags, so that ccache has most."""
    prefix, scratch = tmp_path / "env", tmp_path / "scratch"
    scratch.mkdir()
    cached = {
        "TMPDIR": str(scratch),
        "CCACHE_BASEDIR": str(scratch),
        "SKBUILD_BUILD_DIR": "build",
        "CMAKE_CXX_COMPILER_LAUNCHER": str(ROOT / ".env" / "bin" / "ccache"),
        "CMAKE_ARGS": "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON",
    }
    run(sys.executable, "-m", "venv", "--system-site-packages", prefix)
    run(prefix / "bin" / "pip", "install", f"git+file://{ROOT}", env=os.environ | cached)
    try_out(prefix, tmp_path)

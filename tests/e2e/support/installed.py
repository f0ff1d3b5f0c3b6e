"""An installation outside the checkout, and the jobs that every kind of installation must run."""

import json
import os
import re
import shutil
import subprocess

from cluster import losses_in
from program import ROOT, read_results

FLAGS = "--cf tables/mag_nc.yaml --part-config graph/mag.json --num-trainers 2"
JOB = f"""
squall generate mag tables --scale 0.005
squall construct --conf-file tables/graph.json --output-dir graph --graph-name mag \\
  --num-parts 2 --add-reverse-edges
squall train {FLAGS} --save-prediction-path shell --metrics-file shell.jsonl
"""
PYTHON_JOB = """
import json, squall, sys
assert squall.__file__.startswith(sys.prefix), squall.__file__
job = ("graph/mag.json", "tables/mag_nc.yaml")
print(json.dumps(squall.train(*job, num_trainers=2, save_prediction_path="python").losses))
"""
COUNT_BATCHES = """
import squall
loader = squall.NodeLoader(squall.Graph('graph/mag.json'), [10, 5], node_type='paper',
                           split='train_mask', global_batch_size=64)
print(len(loader), 'steps,', sum(len(batch.seeds) for batch in loader), 'seeds')
"""
CPP = """
$TOOLS/cmake -S examples/cpp -B built -GNinja -DCMAKE_MAKE_PROGRAM=$TOOLS/ninja \\
  -DCMAKE_CXX_COMPILER=$TOOLS/x86_64-conda-linux-gnu-g++ -DCMAKE_PREFIX_PATH="$PREFIX;$PACKAGE"
$TOOLS/cmake --build built
"""


def attempt_line(*line, timeout=3600, **where):
    return subprocess.run(
        line, capture_output=True, text=True, timeout=timeout, check=False, **where
    )


def run_line(*line, **where):
    result = attempt_line(*line, **where)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def _totals(printed):
    ranks = [line.replace(",", "").split() for line in printed.splitlines()]
    return {rank[2] for rank in ranks}, sum(int(rank[4]) for rank in ranks)


class Installation:
    """Its commands see only its own bin/ and /usr/bin."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.env = {"PATH": f"{prefix}/bin:/usr/bin"}

    @classmethod
    def venv(cls, python, prefix):
        run_line(python, "-m", "venv", prefix)
        return cls(prefix)

    @property
    def packages(self):
        (folder,) = {path.resolve() for path in self.prefix.glob("lib/python3*/site-packages")}
        return folder

    def install(self, *line):
        """An installer keeps the settings that lead it to its indexes."""
        cache = {"UV_CACHE_DIR": str(self.prefix.with_name("uv"))}
        run_line(*line, env=os.environ | self.env | cache | {"VIRTUAL_ENV": str(self.prefix)})

    def attempt(self, *line, cwd=None, env=None):
        return attempt_line(*line, cwd=cwd or self.prefix, env=self.env | (env or {}))

    def run(self, *line, cwd=None, env=None):
        return run_line(*line, cwd=cwd or self.prefix, env=self.env | (env or {}))

    def python(self, code, **where):
        return self.run("python", "-c", code, **where).strip()

    def check(self, folder, expected_losses):
        """The README's job on two ranks from the shell and from Python, and both APIs' loaders."""
        version = self.python("import squall; print(squall.__version__)")
        assert self.run("squall", "--version") == f"squall {version}\n"
        completion = self.prefix / "share" / "bash-completion" / "completions" / "squall"
        assert "_squall" in self.run("bash", "-c", f"source '{completion}'; complete -p squall")

        self.run("bash", "-ec", JOB, cwd=folder)
        assert losses_in(folder / "shell.jsonl") == expected_losses
        assert json.loads(self.python(PYTHON_JOB, cwd=folder)) == expected_losses
        shell, python = (
            read_results(folder / one / "paper", "pred") for one in ("shell", "python")
        )
        assert shell.keys() == python.keys()
        assert all((shell[key] == python[key]).all() for key in shell)

        shutil.copytree(ROOT / "examples", folder / "examples")
        places = {"PREFIX": self.prefix, "PACKAGE": self.packages / "squall"}
        self.run("bash", "-ec", CPP, cwd=folder, env=places | {"TOOLS": ROOT / ".env" / "bin"})
        counts = [
            _totals(self.run("squall", "launch", *line, cwd=folder))
            for line in (
                [
                    "--simulate-hosts=2",
                    "--",
                    "built/count_batches",
                    "graph/mag.json",
                    "paper",
                    "feat",
                ],
                ["--num-trainers=2", "--", "python", "-c", COUNT_BATCHES],
            )
        ]
        assert counts[0] == counts[1]
        assert counts[0][1] > 1000

        example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
        assert "[300 rows x 3 columns]" in self.python(example, cwd=folder)

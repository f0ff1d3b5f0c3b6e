"""The kernels and short jobs on the GPU, against the CPU. Each path of the GPU has a job."""

import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial

from jobs import CheckError, Job, Jobs

# By name: a generated graph, its config, and further flags.
MODELS = {
    "RGCN": ("mag", "mag_nc", "--dropout 0.2 --max-grad-norm 1 --gnn-norm layer"),
    "RGCN on links": ("mag", "mag_lp", "--num-negative-edges-eval 20 --fixed-test-size 100"),
    "RotatE with filtered ranking": (
        "mag",
        "mag_lp",
        "--lp-decoder-type rotate --eval-negative-sampler filtered --fixed-test-size 100",
    ),
    "RGCN with lists": ("mag", "mag_lp", "--eval-metric recall_at_20 --fixed-test-size 100"),
    "RGAT": ("mag", "mag_nc", "--model-encoder-type rgat"),
    "HGT": ("mag", "mag_nc", "--model-encoder-type hgt --use-mini-batch-infer false"),
    "GraphSAGE": ("papers", "papers_nc", "--model-encoder-type sage"),
    "GAT": ("papers", "papers_nc", "--model-encoder-type gat"),
    "GATv2": ("papers", "papers_nc", "--model-encoder-type gatv2"),
    "A tuned language model": ("texts", "tuning", ""),
}
SCALES = {"mag": 0.002, "papers": 0.00002, "texts": 1}
SHORT = "--max-steps 6 --global-batch-size 64 --hidden-size 32 --lr 0.001 --num-omp-threads 2"
SIZES = ("edges", "segments", "inputs")
DRAWN_THERE = "The GPU draws the samples"
FIRST_GPU = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}


@dataclass
class Case:
    model: str
    way: str = ""
    flags: str = ""
    # A pattern in the log, which shows that the job took the path that it is to check.
    said: str = DRAWN_THERE
    bound: float = 1e-4
    env: dict[str, str] = field(default_factory=dict)


CASES = [
    *(Case(model) for model, (shape, _, _) in MODELS.items() if shape != "texts"),
    Case("A tuned language model", said="language model agrees"),
    Case("RGCN", "sampled on the CPU, with hot rows", "--resident-size 1300K", r"holds \d\d%"),
    Case("RGCN", "nothing resident", "--resident-size 0", "holds 0%"),
    Case("RGAT", "reference kernels", "--kernels reference", "Device: "),
    Case("RGCN", "two hosts", "--simulate-hosts 2", "Device: "),
    Case("RGCN", "two ranks on one GPU", "--num-trainers 2", "through Gloo", env=FIRST_GPU),
    Case("RGCN", "two ranks on any GPUs", "--num-trainers 2"),
    Case("RGCN on links", "two ranks on any GPUs", "--num-trainers 2"),
    Case("RGCN", "NCCL on one rank", "--backend nccl", "through NCCL"),
    Case("RGCN", "fp16 features", "--feature-precision fp16", bound=0.02),
    Case("RGCN", "bf16 products", "--compute-precision bf16", "not fused", bound=0.02),
]
# These need a GPU for each rank.
CASES_WITH_NCCL = [
    Case(
        "GraphSAGE",
        "one table across two GPUs",
        "--num-trainers 2 --resident-size 900K",
        f"(?s)GPUs share.*{DRAWN_THERE}",
    ),
    Case(
        "GraphSAGE",
        "that table with a cold tail",
        "--num-trainers 2 --resident-size 400K",
        r"holds \d\d%.* GPUs share",
    ),
]


def gap(actual: list[float], expected: list[float]) -> float:
    if len(actual) != len(expected) or not all(map(math.isfinite, actual)):
        return math.inf
    return max(abs(ours / theirs - 1) for ours, theirs in zip(actual, expected, strict=True))


class Checks:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.on_cpu = cache(partial(self.train, more="--device cpu"))

    def train(self, model: str, more: str, env: dict[str, str] | None = None) -> Job:
        shape, config, flags = MODELS[model]
        fanout = "3,3,3" if shape == "papers" else "3,3"
        tables = self.jobs.tables(shape, SCALES[shape])
        return self.jobs.train(
            tables, config, f"{SHORT} --eval-fanout {fanout} {flags} {more}", env
        )

    def compare(self, case: Case) -> str:
        actual = self.train(case.model, f"--device cuda {case.flags}", case.env)
        expected = self.on_cpu(case.model)
        losses = gap(actual.of_steps("loss"), expected.of_steps("loss"))
        ours, theirs = (job.of("done")[0]["test"] for job in (actual, expected))
        scores = max((abs(ours[name] - theirs[name]) for name in theirs), default=0)
        sums = "".join(re.findall("; gradients go through .+", actual.log))
        found = f"losses differ by {losses:.0e}, scores by {scores:.0e}{sums}"
        # Ranks whose samples overlap count those nodes twice.
        is_alone = "[rank 0]" not in actual.log
        if not re.search(case.said, actual.log):
            found = f"the log lacks '{case.said}':\n{actual.log}"
        elif is_alone and any(actual.of_steps(size) != expected.of_steps(size) for size in SIZES):
            found = "its samples have other sizes than the CPU's"
        elif losses <= case.bound and scores <= 0.01 + case.bound:
            return found
        raise CheckError(found)

    def repeat(self, model: str) -> str:
        first, second = (self.train(model, "--device cuda").of_steps("loss") for _ in range(2))
        if first != second:
            message = f"losses differ by {gap(first, second):.0e}"
            raise CheckError(message)
        return "the losses are the same"

    def run_tests(self, name: str) -> str:
        tests = self.jobs.program.with_name(name)
        said = self.jobs.run([tests, "--gtest_brief=1"]).stdout
        if "SKIPPED" in said:
            raise CheckError(said)
        return said.splitlines()[-1]

    def count_gpus(self) -> int:
        """How many GPUs two ranks get. Ends the check if there is none."""
        try:
            log = self.train("RGCN", "--device cuda --num-trainers 2 --max-steps 1").log
        except CheckError as error:
            log = str(error)
            if "device is cuda, but" in log:
                raise SystemExit(log.splitlines()[-1]) from error
        print(*re.findall("Device: .+", log))
        return 2 if "GPUs in the job: 2" in log else 1

    def run(self, *, with_kernels: bool) -> None:
        has_two = self.count_gpus() > 1
        tests = (
            {"kernels, one by one": "device", "samples, id by id": "sample"} if with_kernels else {}
        )
        checks = {
            name: partial(self.run_tests, f"squall_{kind}_tests") for name, kind in tests.items()
        }
        for case in CASES + (CASES_WITH_NCCL if has_two else []):
            checks[", ".join(filter(None, (case.model, case.way)))] = partial(self.compare, case)
        for model in ("RGCN on links", "GAT"):
            checks[f"{model}, bit for bit again"] = partial(self.repeat, model)
        with ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0)) // 4)) as pool:
            list(pool.map(self.jobs.check, checks, checks.values()))
        if not has_two:
            print("Not checked, since that takes two GPUs: rows and features through NCCL.")

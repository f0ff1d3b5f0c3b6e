import random
import subprocess
from pathlib import Path

import pytest
from cluster import why_no_bed
from program import assert_rejected, attempt, squall

# What Slurm 22.05 expands each list to.
CASES = [
    line.split("\t") for line in (Path(__file__).parent / "hostlists.tsv").read_text().splitlines()
]


def listed(**options):
    return squall("doctor", list_hosts=True, **options).stdout.split()


@pytest.mark.parametrize(("hosts", "expected"), CASES)
def test_a_host_list_expands_as_in_slurm(hosts, expected):
    if expected == "ERROR":
        assert_rejected(attempt("doctor", list_hosts=True, hosts=hosts), hosts)
    else:
        assert listed(hosts=hosts) == expected.split(",")


@pytest.mark.skipif(bool(why_no_bed()), reason="needs the test bed's Slurm")
def test_random_host_lists_expand_as_scontrol_says(tmp_path):
    rng = random.Random(0)

    def numbers():
        low = rng.choice([0, 8, 97, 998]) + rng.randrange(3)
        return f"{low:0{rng.randint(1, 5)}}" + rng.choice(["", f"-{low + rng.randrange(4)}"])

    def name():
        brackets = [
            f"[{','.join(numbers() for _ in range(rng.randint(1, 2)))}]"
            for _ in range(rng.randint(1, 3))
        ]
        return "".join(rng.choice(["n", "nid0", "r1-c"]) + group for group in brackets)

    hosts = ",".join(name() for _ in range(150))
    (tmp_path / "slurm.conf").write_text("ClusterName=x\nSlurmctldHost=localhost\n")
    line = ["env", f"SLURM_CONF={tmp_path}/slurm.conf", "scontrol", "show", "hostnames", hosts]
    assert listed(hosts=hosts) == subprocess.check_output(line, text=True).split()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_host_file_as_people_save_it(encoding, tmp_path):
    file = tmp_path / "ip_list.txt"
    file.write_bytes(
        "# rack 1\r\n10.0.0.1 30050\r\n\r\n  me@n[1-2]\t# ours\r\nlast".encode(encoding)
    )
    assert listed(ip_config=file) == ["10.0.0.1", "me@n1", "me@n2", "last"]


@pytest.mark.parametrize("line", ["-oProxyCommand=x", "a;b", "a b", "a:22"])
def test_a_wrong_host_file_names_the_line(line, tmp_path):
    (tmp_path / "hosts").write_text(f"fine\n{line}\n")
    assert_rejected(
        attempt("doctor", list_hosts=True, ip_config=tmp_path / "hosts"), "line 2", line
    )

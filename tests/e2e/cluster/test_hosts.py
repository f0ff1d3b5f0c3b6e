import random
import subprocess

import pytest
from cluster import why_no_bed
from program import assert_rejected, attempt, squall


def listed(**options):
    return squall("doctor", list_hosts=True, **options).stdout.split()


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


def test_a_host_file_is_read_and_a_wrong_line_is_named(tmp_path):
    file = tmp_path / "ip_list.txt"
    file.write_text("10.0.0.1 30050\nme@n[1-2]\n")
    assert listed(ip_config=file) == ["10.0.0.1", "me@n1", "me@n2"]
    file.write_text("fine\na;b\n")
    assert_rejected(attempt("doctor", list_hosts=True, ip_config=file), "line 2", "a;b")

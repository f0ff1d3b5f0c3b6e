"""Runs the program so that write protection holds for it, which for root it otherwise does not."""

import os
import subprocess

from program import command


def attempt_unprivileged(*words, **options):
    drop = ["setpriv", "--bounding-set", "-dac_override", "--inh-caps", "-all"]
    line = [*(drop if os.geteuid() == 0 else []), *command(*words, **options)]
    return subprocess.run(line, capture_output=True, text=True, timeout=600, check=False)

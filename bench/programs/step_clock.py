"""Times the steps of a peer's training loop. The benchmark sets the two variables."""

import json
import os
import time
from pathlib import Path


class StepClock:
    def __init__(self) -> None:
        self._seconds: list[float] = []
        self._last = time.perf_counter()

    def tick(self) -> None:
        """Call it after each step. After the last, it writes the times and ends the process."""
        now = time.perf_counter()
        self._seconds.append(now - self._last)
        self._last = now
        if len(self._seconds) == int(os.environ["BENCH_STEPS"]):
            result = Path(os.environ["BENCH_RESULT"])
            result.with_suffix(".partial").write_text(json.dumps(self._seconds))
            result.with_suffix(".partial").rename(result)
            os._exit(0)

"""Logs the steps of a peer's training loop as Squall's metrics file does, to BENCH_RESULT."""

import json
import os
import time
from pathlib import Path


class StepClock:
    def __init__(self) -> None:
        self._last = time.perf_counter()

    def tick(self, **sizes: int) -> None:
        """Call it after each step."""
        now = time.perf_counter()
        if os.environ.get("RANK", "0") == "0":
            with Path(os.environ["BENCH_RESULT"]).open("a") as file:
                print(
                    json.dumps({"event": "step", "seconds": now - self._last, **sizes}), file=file
                )
        self._last = now

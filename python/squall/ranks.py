"""This process among the others of its job, and the calls that they make together."""

import atexit
import os
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch

from . import _core

T = TypeVar("T")


@dataclass(frozen=True)
class Place:
    rank: int
    world_size: int
    #: The GPU that falls to this rank, or the CPU.
    device: torch.device
    #: For `init_process_group`: "nccl" if every rank has a GPU to itself, or else "gloo".
    backend: str


class _Caller:
    """Makes calls in order on a thread of its own, so that Ctrl-C reaches whoever waits for one."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._process = os.getpid()
        self.busy = threading.Lock()
        threading.Thread(target=self._serve, name="squall", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._answer(*self._calls.get())

    def _answer(self, call: Callable[[], Any], future: Future[Any]) -> None:
        with self.busy:
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    def refuse_forks(self) -> None:
        if os.getpid() != self._process:
            raise _core.RunError(
                "Squall cannot be used in a forked process, such as a DataLoader's worker. "
                "Its loaders already work ahead."
            )

    def __call__(self, call: Callable[[], T]) -> T:
        self.refuse_forks()
        future: Future[T] = Future()
        self._calls.put((call, future))
        if error := future.exception():
            raise error.with_traceback(None)
        return future.result()


caller = cache(_Caller)
_joined: list[tuple[_core.Ranks, Place]] = []
#: The variables that `init` has set. They are not for other programs.
added_variables: set[str] = set()


def collectively(call: Callable[[], T]) -> T:
    return caller()(call)


def _finish(ranks: _core.Ranks, process: int) -> None:
    if os.getpid() != process:
        return
    # After an uncaught exception, the others are better told by this rank's exit.
    ranks.finish(1 if hasattr(sys, "last_value") else 60)
    caller().busy.acquire(timeout=1)


def init(timeout: int = 60) -> Place:
    """Meets the other ranks, if `squall launch`, srun, mpirun or torchrun started any.

    It sets those variables of `torch.distributed` that are unset, so `init_process_group` works
    afterwards under any of them, and alone. Opening a graph calls it, and later calls do nothing.
    """
    if not _joined:
        ranks = collectively(lambda: _core.Ranks(timeout))
        atexit.register(_finish, ranks, os.getpid())
        variables = dict(pair.split("=", 1) for pair in ranks.variables)
        before = set(os.environ)
        if "RANK" not in os.environ or "WORLD_SIZE" not in os.environ:
            for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK"):
                os.environ[name] = variables[name]
        for name in ("MASTER_ADDR", "MASTER_PORT", "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(name, variables[name])
        added_variables.update(os.environ.keys() - before)
        has_gpu = variables["SQUALL_DEVICE"] != "cpu" and torch.cuda.is_available()
        device = torch.device(variables["SQUALL_DEVICE"] if has_gpu else "cpu")
        if has_gpu:
            torch.cuda.set_device(device)
        backend = variables["SQUALL_BACKEND"] if has_gpu else "gloo"
        _joined.append((ranks, Place(ranks.rank, ranks.size, device, backend)))
    return _joined[0][1]


def core_ranks() -> _core.Ranks:
    init()
    return _joined[0][0]


def greatest(value: int) -> int:
    """Collective."""
    ranks = core_ranks()
    return collectively(lambda: ranks.greatest(value))

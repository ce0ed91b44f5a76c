"""Samples the use of CPU, memory and GPUs, on a thread of its own."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable
from functools import cache

import psutil

from ..core.machine_use import MachineUse
from . import cgroup
from .gpus import gpu_use
from .streams import say_failure

# Samples come quickly at first, so that a short run has some too.
_FIRST_SECONDS, _EARLY_SECONDS, _USUAL_SECONDS, _SLOWING = 0.25, 1.0, 3.0, 1.02
# Finding child processes reads every process of the machine. It gets this share of the time.
_SEARCH_SHARE = 0.0002
_JOIN_SECONDS = 0.25


class MachineSampler:
    """Samples on its own thread, so that a stuck GPU driver holds up nothing else."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self.stop = self._stopped.set
        self._thread: threading.Thread | None = None

    def start(self, take: Callable[[MachineUse], None]) -> None:
        """Gives `take` a sample every few seconds, until `stop`."""
        name = "tensorflow_progress machine"
        thread = threading.Thread(target=self._run, args=(take,), name=name, daemon=True)
        with contextlib.suppress(RuntimeError):  # Python is exiting, or has no thread to spare.
            thread.start()
            self._thread = thread

    def join(self) -> None:
        """After `stop`, waits briefly for the thread, so that a run leaves none behind."""
        if self._thread:
            self._thread.join(_JOIN_SECONDS)

    def _run(self, take: Callable[[MachineUse], None]) -> None:
        seconds = _FIRST_SECONDS
        try:
            meter = _meter_of(os.getpid())
            meter.restart()
            while not self._stopped.wait(seconds):
                take(meter.read(max_age=seconds / 2))
                seconds = min(max(seconds * _SLOWING, _EARLY_SECONDS), _USUAL_SECONDS)
        except Exception as error:  # Such as in a sandbox with no /proc.
            say_failure("measuring the machine", error)


class _Meter:
    """Each callback of a `fit` has a sampler. They wake together, and share one sample."""

    def __init__(self, pid: int) -> None:
        self._process, self._lock = psutil.Process(pid), threading.Lock()
        self._children: dict[psutil.Process, psutil.Process] = {}
        self._latest: MachineUse | None = None
        self._taken = self._next_search = -math.inf

    def restart(self) -> None:
        with self._lock:
            self._process.cpu_percent()  # Each call gives the use since the one before.
            self._latest, self._next_search = None, -math.inf

    def read(self, max_age: float) -> MachineUse:
        with self._lock:
            if self._latest is None or time.monotonic() - self._taken > max_age:
                self._latest, self._taken = self._sample(self._process), time.monotonic()
            return self._latest

    def _sample(self, process: psutil.Process) -> MachineUse:
        if time.monotonic() >= self._next_search:
            began = time.thread_time()
            found = process.children(recursive=True)
            self._children = {child: self._children.get(child, child) for child in found}
            self._next_search = time.monotonic() + (time.thread_time() - began) / _SEARCH_SHARE
        cpu, children_memory = process.cpu_percent(), 0
        for child in self._children.values():
            with contextlib.suppress(psutil.Error):  # It has ended.
                cpu += child.cpu_percent()
                children_memory += _memory(child)
        left, in_group = psutil.virtual_memory().available, cgroup.memory_left()
        left = left if in_group is None else min(left, in_group)
        return MachineUse(cpu, _memory(process), left, children_memory, *gpu_use())


_meter_of = cache(_Meter)  # By process, since a forked child cannot use its parent's.


def _memory(process: psutil.Process) -> int:
    """Without mapped files, where the system tells: reading through one is no leak."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))

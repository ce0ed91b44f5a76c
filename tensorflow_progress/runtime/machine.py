"""Samples the use of CPU, memory and GPUs, on a thread of its own."""

import contextlib
import threading
import time
from collections.abc import Callable

import psutil

from ..core.machine_use import MachineUse
from . import cgroup
from .gpus import gpu_use
from .streams import say_failure

# Samples come quickly at first, so that a short run has some too.
_FIRST_SECONDS, _USUAL_SECONDS, _SLOWING = 0.2, 3.0, 1.05
# Finding child processes reads every process of the machine. It gets this share of the time.
_SEARCH_SHARE = 0.001


class MachineSampler:
    """Samples on its own thread, so that a stuck GPU driver holds up nothing else."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self.stop = self._stopped.set
        self._children: dict[psutil.Process, psutil.Process] = {}
        self._next_search = 0.0

    def start(self, take: Callable[[MachineUse], None]) -> None:
        """Gives `take` a sample every few seconds, until `stop`."""
        name = "tensorflow_progress machine"
        with contextlib.suppress(RuntimeError):  # Python is exiting, or has no thread to spare.
            threading.Thread(target=self._run, args=(take,), name=name, daemon=True).start()

    def _run(self, take: Callable[[MachineUse], None]) -> None:
        seconds = _FIRST_SECONDS
        try:
            process = psutil.Process()
            process.cpu_percent()  # Each call gives the use since the one before.
            while not self._stopped.wait(seconds):
                take(self._sample(process))
                seconds = min(seconds * _SLOWING, _USUAL_SECONDS)
        except Exception as error:  # Such as in a sandbox with no /proc.
            say_failure("measuring the machine", error)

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


def _memory(process: psutil.Process) -> int:
    """Without mapped files, where the system tells: reading through one is no leak."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))

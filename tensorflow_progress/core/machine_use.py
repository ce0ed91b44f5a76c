"""What a run takes of its machine, and those figures in words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MachineUse:
    """One sample. Memory is in bytes.

    Attributes:
        cpu_percent: Of this process and those it started; 100 is one busy core.
        memory: What this process holds, without mapped files.
        memory_left: What it may still take, under the machine's limit and its cgroup's.
        children_memory: What the processes that it started hold. Pages that they share with it
            count in each of them, so this tells of growth rather than of size.
        gpu_percent: The mean use of the GPUs that the process can see.
        gpu_memory: What is in use on them.
        gpu_memory_total: What they have.
    """

    cpu_percent: float
    memory: int
    memory_left: int
    children_memory: int = 0
    gpu_percent: float | None = None
    gpu_memory: int | None = None
    gpu_memory_total: int | None = None


def format_bytes(count: float) -> str:
    """`512 MiB`, or from a gibibyte `2.4 GiB`."""
    for unit, size in (("KiB", 2**10), ("MiB", 2**20)):
        if count < 1023.5 * size:
            return f"{count / size:.0f} {unit}"
    return f"{count / 2**30:.1f} GiB"


def format_machine_use(use: MachineUse | None) -> str:
    """`cpu 180% memory 2.4 GiB (12.0 GiB left)`, and the GPUs' figures if there are any."""
    if use is None:
        return ""
    memory = f"{format_bytes(use.memory)} ({format_bytes(use.memory_left)} left)"
    text = f"cpu {use.cpu_percent:.0f}% memory {memory}"
    if use.gpu_percent is not None:
        text += f" gpu {use.gpu_percent:.0f}%"
    if use.gpu_memory is not None and use.gpu_memory_total:
        used, total = format_bytes(use.gpu_memory), format_bytes(use.gpu_memory_total)
        text += f" gpu memory {used} of {total}"
    return text

"""The use and memory of NVIDIA GPUs, if `nvidia-ml-py` is installed and finds any."""

import contextlib
import os
from collections.abc import Callable
from functools import cache
from statistics import fmean
from typing import Any

try:
    import pynvml
except ImportError:
    pynvml = None


def gpu_use() -> tuple[float | None, int | None, int | None]:
    """Of the GPUs that this process can see: the mean percent busy, the bytes used, and in all."""
    if not (devices := _devices()):
        return None, None, None
    rates = _ask(pynvml.nvmlDeviceGetUtilizationRates, devices)
    memories = _ask(pynvml.nvmlDeviceGetMemoryInfo, devices)
    return (
        fmean(rate.gpu for rate in rates) if rates else None,
        sum(memory.used for memory in memories) if memories else None,
        sum(memory.total for memory in memories) if memories else None,
    )


def _ask(question: Callable[[Any], Any], devices: list[Any]) -> list[Any]:
    """The answers of those that give one. A GPU that is split by MIG does not tell its use."""
    answers = []
    for device in devices:
        with contextlib.suppress(pynvml.NVMLError):
            answers.append(question(device))
    return answers


@cache
def _devices() -> list[Any]:
    if pynvml is None:
        return []
    try:
        pynvml.nvmlInit()
        devices = [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]
        uuids = [pynvml.nvmlDeviceGetUUID(device) for device in devices]
    except pynvml.NVMLError:  # There is no driver.
        return []
    return [devices[index] for index in visible(uuids, os.environ.get("CUDA_VISIBLE_DEVICES"))]


def visible(uuids: list[str], setting: str | None) -> list[int]:
    """The GPUs that `CUDA_VISIBLE_DEVICES` names, which CUDA reads up to its first bad entry."""
    if setting is None:
        return list(range(len(uuids)))
    chosen: list[int] = []
    for entry in map(str.strip, setting.split(",")):
        found = [i for i, uuid in enumerate(uuids) if entry == str(i) or uuid.startswith(entry)]
        if not entry or len(found) != 1:
            break
        chosen += found
    return chosen

"""Which process of a job this is, and whether it is the one that speaks for all."""

import functools
import json
import os
import reprlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

_P = ParamSpec("_P")
_R = TypeVar("_R")

# In the order of the launchers that start one another. LOCAL_RANK is not a global rank.
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_clusters: "WeakKeyDictionary[Any, Mapping[str, Any]]" = WeakKeyDictionary()


class Role(NamedTuple):
    """A process's name in its job, such as "worker 1" or "rank 3", and its duties."""

    name: str
    is_chief: bool
    is_evaluator: bool = False


def current_role() -> Role:
    """This process's role, from whichever framework or launcher knows of other processes.

    It loads no framework, and starts none that is loaded.

    Raises:
        ValueError: If `TF_CONFIG` or a rank variable is malformed.
    """
    if role := _strategy_role() or _tf_config_role():
        return role
    rank = _framework_rank()
    local = os.environ.get("LOCAL_RANK", "").strip()
    if rank is None:
        rank = _launcher_rank()
        # One Slurm task may start a process for each device. RANK, if set, tells them apart.
        if not rank and local.isdecimal() and int(local) and not os.environ.get("RANK", "").strip():
            return Role(f"local rank {int(local)}", is_chief=False)
    return Role(f"rank {rank}", rank == 0)


def is_chief() -> bool:
    """Whether this process should show progress and write logs. A lone process is a chief.

    Knows `tf.distribute` and `TF_CONFIG`, JAX, torch and its `RANK`, Slurm and MPI, and looks
    each time that it is called.

    Raises:
        ValueError: If `TF_CONFIG` or a rank variable is malformed.

    Example:
        >>> if is_chief():
        ...     model.save("model.keras")
    """
    return current_role().is_chief


def chief_only(function: Callable[_P, _R]) -> Callable[_P, _R | None]:
    """Decorates a function to run on the chief alone, and return `None` elsewhere.

    Args:
        function: Any function.

    Example:
        >>> @chief_only
        ... def export():
        ...     model.save("model.keras")
    """

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R | None:
        return function(*args, **kwargs) if is_chief() else None

    return wrapper


def _strategy_role() -> Role | None:
    distribute = getattr(sys.modules.get("tensorflow"), "distribute", None)
    resolver = getattr(distribute.get_strategy(), "cluster_resolver", None) if distribute else None
    if resolver is None or not resolver.task_type:
        return None
    if resolver not in _clusters:  # For a named Cloud TPU, each call is a network request.
        _clusters[resolver] = resolver.cluster_spec().as_dict()
    return _task_role(resolver.task_type, resolver.task_id or 0, _clusters[resolver])


def _task_role(kind: str, index: int, cluster: Mapping[str, Any]) -> Role:
    # Estimator's older clusters call their chief "master", and a TPU's job may have any name.
    jobs = ("chief", "master", "worker")
    unnamed = "worker" if kind in ("evaluator", "ps") else kind
    leader = next((job for job in jobs if job == kind or cluster.get(job)), unnamed)
    return Role(f"{kind} {index}", kind == leader and index == 0, kind == "evaluator")


def _tf_config_role() -> Role | None:
    text = os.environ.get("TF_CONFIG", "").strip()
    try:
        config = json.loads(text or "{}")
        if not isinstance(config, dict):
            raise ValueError("it is not a JSON object")
        task, cluster = config.get("task") or {}, config.get("cluster") or {}
        if not (isinstance(task, dict) and isinstance(cluster, dict)):
            raise ValueError('"task" and "cluster" must be JSON objects')
        if not task:
            return None
        kind, index = task.get("type"), str(task.get("index", 0))
        if not (isinstance(kind, str) and index.isdecimal()):
            raise ValueError('"task" needs a "type" that is a string and an "index" from 0')
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"TF_CONFIG is malformed: {error}. It is {reprlib.repr(text)}, and should be like "
            '{"cluster": {"worker": ["host:port"]}, "task": {"type": "worker", "index": 0}}.'
        ) from None
    return _task_role(kind, int(index), cluster)


def _framework_rank() -> int | None:
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return int(torch.get_rank())
    # Asking JAX before its backends are up would start them, and break a later `initialize`.
    if bridge := sys.modules.get("jax._src.xla_bridge"):
        jax = sys.modules["jax"]
        if bridge.backends_are_initialized() and jax.process_count() > 1:
            return int(jax.process_index())
        state = sys.modules["jax._src.distributed"].global_state
        if state.client is not None:
            return int(state.process_id)
    return None


def _launcher_rank() -> int:
    for name in _RANK_VARIABLES:
        if not (text := os.environ.get(name, "").strip()):
            continue
        if name == "SLURM_PROCID" and os.environ.get("SLURM_NTASKS") == "1":
            return 0
        try:
            return max(int(text), 0)  # -1 is a common way to say "not distributed".
        except ValueError:
            raise ValueError(f"{name} must be a process's rank, but is {text!r}.") from None
    return 0

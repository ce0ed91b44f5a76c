"""The memory limit that a container or a Slurm job has on Linux."""

import contextlib
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

# By version of cgroups: the files of the limit and the use, and the prefix of memory.stat's totals.
_VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
_VERSION_2 = "memory.max", "memory.current", ""
_NO_LIMIT = 2**60  # Version 1 writes "none" as a number near 2**63.


def memory_left(root: Path = Path("/")) -> int | None:
    """The bytes left under the tightest limit of this process's cgroup and those above it."""
    return min(_left_in_each(root), default=None)


def _left_in_each(root: Path) -> Iterator[int]:
    for limit_path, use_file, prefix in _groups(root):
        with contextlib.suppress(OSError, ValueError, KeyError):  # The group is gone, or "max".
            if (limit := int(limit_path.read_bytes())) < _NO_LIMIT:
                folder = limit_path.parent
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The kernel drops cached files before it kills anything.
                cached = int(stat[f"{prefix}active_file"]) + int(stat[f"{prefix}inactive_file"])
                yield max(0, limit - int((folder / use_file).read_text()) + cached)


@cache
def _groups(root: Path) -> list[tuple[Path, str, str]]:
    """For each group that can have a limit: the path of that, the file of its use, the prefix."""
    groups = [(folder / limit, use, prefix) for folder, (limit, use, prefix) in _folders(root)]
    return [group for group in groups if os.path.exists(group[0])]


def _folders(root: Path) -> Iterator[tuple[Path, tuple[str, str, str]]]:
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            mount = root / "sys/fs/cgroup" / ("memory" if controllers else "")
            # A container may be told the host's path, and have its own group at the top.
            for group in (own := PurePosixPath(path.lstrip("/")), *own.parents):
                yield mount / group, _VERSION_1 if controllers else _VERSION_2

"""Reads every scalar of a file, a run or a tree of runs: at once, or as it grows."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...runtime.storage import PathOrUrl, locate
from .results import Scalars
from .tree_reader import OnProgress, TreeReader, warn_of_damage


class ScalarReader:
    """Follows a log as it grows. Each `poll` reads only the bytes that are new, in every file.

    Args:
        path: An event file of any name, a run's folder or a tree of runs; a path or an fsspec URL.
            It need not exist yet.
        tags: The tag or tags to keep, spelt exactly. None keeps all.
        storage_options: Arguments for the fsspec file system of a URL.

    Example:
        >>> reader = ScalarReader("logs")
        >>> "run1/train" in reader.poll()
        True
        >>> len(reader.poll())  # Nothing has been written since.
        0
    """

    def __init__(
        self,
        path: PathOrUrl,
        tags: str | Iterable[str] | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._tree = TreeReader(locate(path, storage_options), tags)

    def poll(self, progress: OnProgress | None = None) -> Scalars:
        """The runs that have new events, with only their new points.

        If it raises, as when the network fails, the next poll returns what this one had read. A run
        that has lost a file is in the result's `all_runs`, with the `files` that it still has.

        Args:
            progress: Called now and then with the bytes done and the bytes in all.
        """
        return warn_of_damage(self._tree.read(self._tree.list(), progress))


def read_scalars(
    path: PathOrUrl,
    tags: str | Iterable[str] | None = None,
    *,
    progress: OnProgress | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Scalars:
    """Every scalar under `path`, in the order written, with checksums verified.

    Damaged records are skipped, warned of, and listed in the result's `damage`.

    Args:
        path: An event file of any name, a run's folder or a tree of runs; a path or an fsspec URL.
        tags: The tag or tags to keep, spelt exactly. None keeps all.
        progress: Called now and then with the bytes done and the bytes in all.
        storage_options: Arguments for the fsspec file system of a URL.

    Raises:
        FileNotFoundError: `path` is missing, or is a folder with no event file in it.
        ValueError: No file at `path` holds any event.

    Example:
        >>> loss = read_scalars("logs")["run1/train"]["epoch_loss"]
        >>> loss.steps, loss.wall_times, loss.values
    """
    tree = TreeReader(locate(path, storage_options), tags)
    result = tree.read(tree.list(), progress)
    tree.check_found(result, "No event files (*tfevents*) in")
    return warn_of_damage(result)

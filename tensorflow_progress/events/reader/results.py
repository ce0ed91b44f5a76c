"""What reading event files returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

_Item = TypeVar("_Item")


class EventFile(NamedTuple):
    """One file of a run."""

    name: str
    #: The wall time of the file's first event, which is its header. None until it has one.
    wall_time: float | None


class SessionStart(NamedTuple):
    """A `SessionLog.START` mark: training began, or began again, at `step`."""

    step: int
    wall_time: float
    #: An index into `Run.files`.
    file: int


class Text(NamedTuple):
    """A text summary whose tag starts with `progress/`, or Hugging Face's arguments.

    The start and end of a session of the HParams plugin are texts too, with JSON in them.
    """

    tag: str
    text: str
    step: int
    wall_time: float
    #: An index into `Run.files`.
    file: int


class Damage(NamedTuple):
    """A stretch of a file that held no sound record, and was skipped."""

    path: str
    offset: int
    size: int

    def __str__(self) -> str:
        return f"{self.path}: skipped {self.size:,} damaged bytes at offset {self.offset}"


class DamagedFileWarning(UserWarning):
    """Part of an event file was skipped. The result's `damage` says where."""


@dataclass(eq=False, slots=True)
class Series:
    """The points of one tag in the order written: file by file, files in name order."""

    steps: NDArray[np.int64]
    wall_times: NDArray[np.float64]
    values: NDArray[np.float64]
    #: How many of the points each file holds, by its index in `Run.files`, where it holds any.
    file_counts: Mapping[int, int] = field(repr=False)
    _files_in_run: int = field(repr=False)

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def file_starts(self) -> NDArray[np.int64]:
        """For each of `Run.files`, the index at which its points begin, or would."""
        counts = np.zeros(self._files_in_run, np.int64)
        counts[list(self.file_counts)] = list(self.file_counts.values())
        return np.cumsum(counts) - counts


class _Named(Mapping[str, _Item]):
    """A read-only mapping whose KeyError lists the names it has."""

    _noun: str

    def __init__(self, items: dict[str, _Item]) -> None:
        self._items = items

    def __getitem__(self, name: str) -> _Item:
        if name not in self._items:
            raise KeyError(f"No {self._noun} {name!r} among {self._names()}")
        return self._items[name]

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with the {self._noun}s {self._names()}>"

    def _names(self) -> str:
        names = [repr(name) for name, _ in zip(self._items, range(20), strict=False)]
        more = [f"and {len(self) - len(names):,} more"] if len(self) > len(names) else []
        return f"[{', '.join(names + more)}]"


class Run(_Named[Series]):
    """The scalars of one folder, by tag, in order of first appearance.

    Attributes:
        files: Every event file that the run has now, in name order.
        latest_wall_time: The latest wall time among the last events of its files, of any kind.
        session_starts: Its `SessionLog.START` marks, in the order written.
        texts: Its text summaries of the kinds that are kept, in the order written, whatever the
            tag filter.
        damage: The stretches that were skipped.
    """

    _noun = "tag"

    def __init__(
        self,
        series: dict[str, Series],
        files: Sequence[EventFile],
        latest_wall_time: float | None,
        session_starts: Sequence[SessionStart],
        texts: Sequence[Text],
        damage: Sequence[Damage],
    ) -> None:
        super().__init__(series)
        self.files = tuple(files)
        self.latest_wall_time = latest_wall_time
        self.session_starts = tuple(session_starts)
        self.texts = tuple(texts)
        self.damage = tuple(damage)


class Scalars(_Named[Run]):
    """The runs that hold scalars, by folder relative to the path read: `"."` for that path itself.

    Attributes:
        all_runs: Those, and the runs whose events hold no scalar that was asked for.
    """

    _noun = "run"

    def __init__(self, runs: dict[str, Run]) -> None:
        super().__init__({name: run for name, run in runs.items() if run._items})
        self.all_runs = runs

    @property
    def damage(self) -> tuple[Damage, ...]:
        """The stretches that were skipped, in all runs."""
        return tuple(damage for run in self.all_runs.values() for damage in run.damage)

    def to_dataframe(self) -> "pd.DataFrame":
        """One row a point: `run` and `tag` (categorical), `step`, `wall_time` and `value`."""
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError(
                "to_dataframe() needs pandas: pip install 'tensorflow-progress[pandas]'"
            ) from error
        keys = [(name, tag) for name, run in self.items() for tag in run]
        series = [self[name][tag] for name, tag in keys]
        rows = np.repeat(np.arange(len(keys), dtype=np.int32), [len(one) for one in series])
        columns = {
            "run": pd.Categorical([name for name, _ in keys])[rows],
            "tag": pd.Categorical([tag for _, tag in keys])[rows],
            "step": np.concatenate([np.empty(0, np.int64), *(one.steps for one in series)]),
            "wall_time": np.concatenate([np.empty(0), *(one.wall_times for one in series)]),
            "value": np.concatenate([np.empty(0), *(one.values for one in series)]),
        }
        return pd.DataFrame(columns, copy=False)

"""Writes points as rows of `run`, `tag`, `step`, `wall_time` and `value`."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import IO

import numpy as np

from ..core.formatting import encodable, printable
from ..runs.points import Points
from ..runs.raw_points import RawSeries
from .program import check_patterns, chosen

Tagged = Sequence[tuple[str, str, Points]]

_COLUMNS = ("run", "tag", "step", "wall_time", "value")
_ROWS_AT_ONCE = 50_000
# With one of these first, a spreadsheet takes a cell for a formula.
_FORMULA = ("=", "+", "-", "@")


def selected(
    series: Sequence[RawSeries], runs: Sequence[str], metrics: Sequence[str], tags: Sequence[str]
) -> Tagged:
    """The series that match. A run may be named by its folder too, and a metric by its tag."""
    for noun, patterns, fields in (
        ("run", runs, ("run", "folder")),
        ("metric", metrics, ("metric", "tag")),
        ("tag", tags, ("tag",)),
    ):
        if patterns:
            names = dict.fromkeys(getattr(one, field) for one in series for field in fields)
            check_patterns(names, patterns, noun)
            wanted = set(chosen(names, patterns))
            series = [
                one for one in series if any(getattr(one, field) in wanted for field in fields)
            ]
    once = {(one.folder, one.tag): one.points for one in series}  # One path may hold another.
    return [(*names, points) for names, points in once.items()]


def _pieces(series: Points) -> Iterator[Iterator[tuple[int, float, float]]]:
    for start in range(0, len(series.steps), _ROWS_AT_ONCE):
        columns = series.steps, series.times, series.values
        yield zip(*(one[start : start + _ROWS_AT_ONCE].tolist() for one in columns), strict=True)


def spreadsheet_text(text: str, *, terminal: bool) -> str:
    """A user's text for a CSV cell, so that it is not taken for a formula."""
    text = printable(text) if terminal else encodable(text)
    return "'" * text.lstrip().startswith(_FORMULA) + text


def _write_csv(tagged: Tagged, stream: IO[bytes]) -> None:
    stream.write(f"{','.join(_COLUMNS)}\n".encode())
    for run, tag, series in tagged:
        names = [spreadsheet_text(name, terminal=stream.isatty()) for name in (run, tag)]
        quoted = io.StringIO()
        csv.writer(quoted).writerow(names)
        key = quoted.getvalue().removesuffix("\r\n")
        for rows in _pieces(series):
            lines = [f"{key},{step},{time!r},{value!r}\n" for step, time, value in rows]
            stream.write("".join(lines).encode())


def _write_jsonl(tagged: Tagged, stream: IO[bytes]) -> None:
    for run, tag, series in tagged:
        key = f'{{"run":{json.dumps(encodable(run))},"tag":{json.dumps(tag)}'
        for rows in _pieces(series):
            lines = [
                f'{key},"step":{step},"wall_time":{time!r},"value":{value!r}}}\n'
                if math.isfinite(time + value)
                else f"{key},{_not_finite(step, time, value)}\n"
                for step, time, value in rows
            ]
            stream.write("".join(lines).encode())


def _not_finite(step: int, time: float, value: float) -> str:
    """The rest of a line that holds a number which JSON lacks."""
    fields = {"step": step, "wall_time": time if math.isfinite(time) else None}
    flagged = (
        {"value": value} if math.isfinite(value) else {"value": None, "non_finite": f"{value}"}
    )
    return json.dumps({**fields, **flagged}, separators=(",", ":"))[1:]


def _write_parquet(tagged: Tagged, stream: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    series = [one for _, _, one in tagged]
    rows = np.repeat(np.arange(len(series), dtype=np.int32), [len(one.steps) for one in series])
    names = [[encodable(run) for run, _, _ in tagged], [tag for _, tag, _ in tagged]]
    columns = [pa.array(some, pa.string()).dictionary_encode().take(rows) for some in names]
    columns += [
        pa.chunked_array([one.steps for one in series], pa.int64()),
        pa.chunked_array([one.times for one in series], pa.float64()),
        pa.chunked_array([one.values for one in series], pa.float64()),
    ]
    pq.write_table(pa.table(columns, names=list(_COLUMNS)), stream, use_dictionary=["run", "tag"])


WRITERS: dict[str, Callable[[Tagged, IO[bytes]], None]] = {
    "csv": _write_csv,
    "jsonl": _write_jsonl,
    "parquet": _write_parquet,
}

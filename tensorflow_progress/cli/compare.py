"""A ranking of runs, as a table, JSON or CSV."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import click

from ..core.formatting import format_duration, format_value
from ..core.listing import listed
from ..core.values import strict
from ..runs import RunSummary
from ..runs.comparison import beside_best, columns, records
from ..runs.ranking import Entry, Mode, Ranking, differing, rank
from ..runs.repeats import averaged, repeated_over
from ..runs.state_text import state_text
from .export import spreadsheet_text
from .grid import Cell, headings, line, note, span, widths
from .program import chosen, screen_width, show

_MAX_SETTING = 24
_MIN_NAME = 20


def setting_text(value: Any) -> str:
    """A hyperparameter in brief: `0.001`, `3e-05`, `adam`, `[64, 32]`."""
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"[{', '.join(map(setting_text, value))}]" if isinstance(value, list) else str(value)


def print_ranking(
    runs: Sequence[RunSummary],
    *,
    by: str | None,
    mode: Mode | None,
    top: int | None,
    over: Sequence[str],
    metrics: Sequence[str],
    as_json: bool,
    as_csv: bool,
) -> None:
    """The `compare` command, once the runs are read."""
    ranking = averaged(rank(runs, by, mode), over) if over else rank(runs, by, mode)
    others = chosen(dict.fromkeys(name for run in runs for name in run.latest), metrics)
    if not (as_json or as_csv):
        return show(ranking_lines(ranking, top, screen_width(), others, over))
    rows = records(ranking.top(top), others, grouped=bool(over))
    if as_json:
        click.echo(json.dumps(strict(rows), indent=2, allow_nan=False))
    else:
        click.echo(_csv_text(columns(rows)).encode(), nl=False)


def ranking_lines(
    ranking: Ranking, top: int | None, width: int, metrics: Sequence[str], over: Sequence[str]
) -> list[str]:
    """The table, with as many of the settings that differ as fit, and notes on what is left out."""
    entries, settings = ranking.top(top).entries, differing(ranking.entries)
    table = _columns(ranking, entries, metrics, grouped=bool(over))
    fixed = len(table)
    table += [_setting_column(name, entries) for name in settings]
    rows = list(zip(*table, strict=True))
    sizes = widths(rows)
    if span(sizes) > width:
        sizes[fixed:] = [min(size, _MAX_SETTING) for size in sizes[fixed:]]
        sizes[1] = max(sizes[1] - max(span(sizes) - width, 0), min(sizes[1], _MIN_NAME))
    shown = len(sizes)
    while span(sizes) > width and shown > 3:
        shown -= 1
        sizes[shown] = 0
    lines = [line(row, sizes, right=[0, 2]).rstrip() for row in rows]
    notes = list(_notes(ranking, len(entries), over))
    if hidden := [column[0].text for column in table[shown:]]:
        notes.insert(0, f"No room for {listed(hidden, 6)}; --csv has every column.")
    return lines + [text for one in notes for text in note(one, width)]


def _columns(
    ranking: Ranking, entries: Sequence[Entry], metrics: Sequence[str], *, grouped: bool
) -> list[list[Cell]]:
    def column(heading: str, texts: Sequence[str], style: str = "") -> list[Cell]:
        return [*headings(heading), *(Cell(text, style) for text in texts)]

    places = [str(place) * (one.value is not None) for place, one in enumerate(entries, 1)]
    values = [_value_text(one.value) for one in entries]
    table = [
        column("#", places, "dim"),
        column("Runs" if grouped else "Run", [one.name for one in entries]),
        column(f"{'mean ' * grouped}{ranking.mode} {ranking.metric}", values),
    ]
    if entries[0].value is not None:
        table[1][1], table[2][1] = Cell(entries[0].name, "green"), Cell(values[0], "green")
    if grouped:
        table.append(column("Std", [_value_text(one.std) for one in entries]))
        table.append(column("N", [str(len(e.runs) * (e.value is not None)) for e in entries]))
    elif any(one.best for one in entries):
        table.append(column("At", [one.best.where if one.best else "" for one in entries]))
    if any(one.seconds for one in entries):
        table.append(column("Time", [format_duration(one.seconds) for one in entries]))
    states = [", ".join(dict.fromkeys(filter(None, map(_remark, one.runs)))) for one in entries]
    if any(states):
        table.append(column("State", states, "yellow"))
    for name in metrics:
        beside = [_value_text(beside_best(one, ranking, name)) for one in entries]
        table.append(column(name, beside))
    return table


def _remark(run: RunSummary) -> str:
    """A state that bears on the run's value: it may still improve, or it broke off."""
    usual = run.outcome in ("finished", "stopped") or run.state in ("finished", "unknown")
    if usual or (not run.metrics.history.says_how_it_ends and run.fraction is None):
        return "NaN" * run.loss_went_nan
    return state_text(run)


def _value_text(value: float | None) -> str:
    return "-" if value is None else format_value(value)


def _setting_column(name: str, entries: Sequence[Entry]) -> list[Cell]:
    texts = (setting_text(one.hparams[name]) if name in one.hparams else "-" for one in entries)
    return [*headings(name), *map(Cell, texts)]


def _notes(ranking: Ranking, shown: int, over: Sequence[str]) -> Iterator[str]:
    entries = ranking.entries
    if shown < len(entries):
        yield f"... and {len(entries) - shown:,} more."
    grouped = {run.run for entry in entries for run in entry.runs}
    if over and (lacking := [run.run for run in ranking.runs if run.run not in grouped]):
        yield f"Not in the means, as they have no {ranking.metric}: {listed(lacking, 5)}."
    if over:
        return
    words = repeated_over(ranking)
    values = [entry.value for entry in entries if entry.value is not None]
    if words:
        alike = len(averaged(ranking, words).entries) == 1
    else:  # Runs with no settings may be unrelated, unless they share a folder.
        one_folder = len({re.sub(r"#\d+$", "", entry.name) for entry in entries}) == 1
        alike = not differing(entries) and (one_folder or all(one.hparams for one in entries))
    if alike and len(values) > 1:
        mean, deviation = format_value(fmean(values)), format_value(stdev(values))
        yield f"Mean of {len(values):,} runs: {mean}, with a standard deviation of {deviation}."
    if words and not alike:
        yield f"For the mean of each setting, give {' '.join(f'--over {one}' for one in words)}."


def _csv_text(table: Mapping[str, Sequence[Any]]) -> str:
    """The columns as CSV, in which no user's text is a formula to a spreadsheet."""
    terminal = sys.stdout.isatty()

    def cell(value: Any) -> Any:
        if isinstance(value, list):
            value = json.dumps(value, ensure_ascii=False)
        return spreadsheet_text(value, terminal=terminal) if isinstance(value, str) else value

    text = io.StringIO()
    rows = [list(table), *zip(*table.values(), strict=True)]
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue()

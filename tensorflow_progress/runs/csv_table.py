"""Parses a CSV log: Keras's `CSVLogger`, Lightning's `metrics.csv`, Ultralytics' `results.csv`.

Each may have been saved again by a spreadsheet.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..core.metric_names import parse_name
from .points import Floats, Integers

#: A log has at least one of these columns, in any case.
COUNTERS = ("epoch", "step")
#: Ultralytics' column of the seconds since its process began to train.
TIME = "time"
_DELIMITERS = ",;\t|"
_HEADER_LINES = 20  # The header may come after a title.
_MISSING = {"", "na", "n/a", "#n/a", "none", "null", "-"}

# A decimal mark that cannot be a thousands separator: it is not as in 1,234.
_DECIMAL = r"[-+]?(?![1-9]\d?\d?{0}\d\d\d$)\d*{0}\d+([eE][-+]?\d+)?%?"
_DECIMALS = {mark: re.compile(_DECIMAL.format(re.escape(mark))) for mark in ",."}
_EITHER = re.compile(r"[-+]?[1-9]\d?\d?[.,]\d\d\d")
_GROUPED = r"[-+]?[1-9]\d?\d?([{0}\s'\u2019]\d\d\d)+({1}\d+)?"
_GROUPED_BY = {
    ",": re.compile(_GROUPED.format(",", r"\.")),
    ".": re.compile(_GROUPED.format(".", ",")),
}
_CUT_NUMBER = re.compile(r"(\d[eE][-+]?\d?|[-.])$")


class Column(NamedTuple):
    """The cells of a column that hold a number: the line that each is on, and its value."""

    lines: Integers
    values: Floats


def find_header(text: str) -> tuple[int, str, list[str]] | None:
    """The index of the header's line, its delimiter and its names, if this starts a log."""
    for index, line in zip(range(_HEADER_LINES), io.StringIO(text, newline=""), strict=False):
        for delimiter in _DELIMITERS:
            try:
                names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            except csv.Error:
                continue
            if len(names) > 1 and any(counter in names for counter in COUNTERS):
                return index, delimiter, names
    return None


def parse_table(text: str, complain: Callable[[str], object]) -> dict[str, Column]:
    """The numeric columns by name. A vector gets a column for each element: `f1/0`, `f1/1`.

    Raises:
        ValueError: If the text is no log, or its numbers are ambiguous.
    """
    cells = _cells(text, complain)
    decimal = _decimal_mark(cells)
    columns = {}
    for name, column in cells.items():
        for element, some in _elements(name, column).items():
            if (parsed := _numbers(element, some, decimal)) is not None:
                columns[element] = parsed
    return columns


def _names(row: list[str]) -> list[str]:
    names = [cell.strip() for cell in row]
    return [name.lower() if name.lower() in (*COUNTERS, TIME) else name for name in names]


def _cells(text: str, complain: Callable[[str], object]) -> dict[str, dict[int, str]]:
    """The text of each column's cells that are not empty, by line number."""
    if (header := find_header(text)) is None:
        raise ValueError("it has no header with an 'epoch' or 'step' column, read as UTF-8")
    first, delimiter, names = header
    cells: dict[str, dict[int, str]] = {}
    overlong, line, row = [], 0, list[str]()
    for line, row in _rows(text, first, delimiter):
        if not row[0][:1].isdigit() and any(cell.lower() in COUNTERS for cell in row):
            names = _names(row)  # A restart writes the header again, perhaps with other columns.
            if twice := {name for name in names if name and names.count(name) > 1}:
                raise ValueError(f"line {line} names the column {min(twice)!r} twice")
        elif any(row[len(names) :]):
            overlong.append(line)
        else:
            for name, cell in zip(names, row, strict=False):
                if name and cell.lower() not in _MISSING:
                    cells.setdefault(name, {})[line] = cell
    if overlong:  # A restart after a half-written line makes one such line.
        fault = f"line {overlong[0]} has more cells than the header"
        if len(overlong) > max(map(len, cells.values()), default=0):
            raise ValueError(f"{fault}. Are its decimal marks commas too?")
        complain(f"{fault}, and is left out")
    last_column = cells.get(names[-1], {})
    if not text.endswith(("\n", "\r")) and (len(row) < len(names) or _is_cut(row[-1], last_column)):
        for column in cells.values():
            column.pop(line, None)
    return {name: column for name, column in cells.items() if column}


def _rows(text: str, first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="").readlines()[first:]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(row := [cell.strip() for cell in row]):
                yield first + reader.line_num, row
    except csv.Error as error:
        raise ValueError(f"line {first + reader.line_num}: {error}") from None


def _is_cut(cell: str, column: dict[int, str]) -> bool:
    """Whether the last cell of a file with no final newline is half-written, to judge by others."""
    above = list(column.values())[-20 : -1 if cell else None]
    shorter = len(cell) < min(map(len, above), default=0) - 2 and cell.lower() not in _MISSING - {
        ""
    }
    unclosed = "[" in cell and "]" not in cell
    return unclosed or bool(_CUT_NUMBER.search(cell)) or (shorter and "n" not in cell.lower())


def _decimal_mark(cells: dict[str, dict[int, str]]) -> str:
    """The decimal mark of the file, as shown by a number that can be read in only one way."""
    if not any(
        re.match(r"[-+\d.]*,\d", cell) for column in cells.values() for cell in column.values()
    ):
        return "."
    every = [item for name in cells.keys() - COUNTERS for item in cells[name].items()]
    marks = [mark for mark, form in _DECIMALS.items() if any(form.fullmatch(c) for _, c in every)]
    if len(marks) != 1 and (unclear := [item for item in every if _EITHER.fullmatch(item[1])]):
        line, cell = min(unclear)
        raise ValueError(
            f"the mark in {cell!r} on line {line} may be a decimal mark or a thousands separator. "
            "Save the file with decimal points"
        )
    return "," if "," in marks else "."


def _elements(name: str, column: dict[int, str]) -> dict[str, dict[int, str]]:
    if not next(iter(column.values())).lstrip('"').startswith("["):
        return {name: column}
    elements: dict[str, dict[int, str]] = {}
    for line, cell in column.items():
        for index, item in enumerate(re.findall(r'[^][",\s]+', cell)):
            elements.setdefault(f"{name}/{index}", {})[line] = item
    return elements


def _numbers(name: str, column: dict[int, str], decimal: str) -> Column | None:
    """The column as numbers, or `None` if it holds something else, such as dates."""
    # A spreadsheet leaves the decimal points in the text of a vector.
    decimal = "." if re.search(r"/\d+$", name) else decimal
    numbers = {line: _number(cell, decimal) for line, cell in column.items()}
    if bad := [line for line, number in numbers.items() if number is None]:
        is_metric = name in COUNTERS or parse_name(name).kind in ("loss", "accuracy", "score")
        if not is_metric and len(bad) == len(column):
            return None
        raise ValueError(
            f"{column[bad[0]]!r:.40} under {name!r} on line {bad[0]} is not a number with "
            f"{decimal!r} as its decimal mark"
        )
    return Column(np.array(list(numbers)), np.array(list(numbers.values()), float))


def _number(cell: str, decimal: str) -> float | None:
    try:
        if decimal == "." or _DECIMALS["."].fullmatch(cell):
            return float(cell)
    except ValueError:
        pass
    text, thousands = cell.replace("\u2212", "-").removesuffix("%").strip(), ",."[decimal == ","]
    if _GROUPED_BY[thousands].fullmatch(text):
        text = re.sub(rf"[{thousands}\s'\u2019]", "", text)
    try:
        number = None if thousands in text else float(text.replace(",", "."))
    except ValueError:
        return None
    return number / 100 if number and cell.endswith("%") else number

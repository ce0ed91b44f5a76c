"""Intervals, a count of steps or a time such as "30s", and the trigger that fires on them."""

import math
import re
import reprlib
from numbers import Integral, Real
from typing import Literal, NamedTuple

INT32_MAX = 2**31 - 1
_GRAMMAR = re.compile(r"([1-9][0-9]{0,9})([smh]?)")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"([0-9]{1,10}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})"
_UNITS = re.compile("".join(f"(?:{_AMOUNT} ?{unit} ?)?" for unit in _SECONDS))
# Slurm's forms with a day or three fields. "4:30" could be hours or minutes, and is refused.
_CLOCK = re.compile(r"(?:([0-9]{1,5})-|(?=.*:.*:))([0-9]{1,5})(?::([0-5][0-9])(?::([0-5][0-9]))?)?")


class Interval(NamedTuple):
    """A number of steps or of seconds."""

    value: float
    unit: Literal["count", "seconds"]


def parse_interval(value: object, name: str) -> Interval:
    """Reads `100`, `"100"`, `"30s"`, `"5m"` or `"1h"`. The result's value is an `int`.

    Raises:
        ValueError: For anything else, or an amount over int32. The message calls it `name`.
    """
    text = ""
    if isinstance(value, str):
        text = value.strip()
    elif isinstance(value, Integral) and not isinstance(value, bool) and int(value) <= INT32_MAX:
        text = str(max(int(value), 0))
    if match := _GRAMMAR.fullmatch(text):
        amount = int(match[1]) * _SECONDS.get(match[2], 1)
        if amount <= INT32_MAX:
            return Interval(amount, "seconds" if match[2] else "count")
    huge = isinstance(value, int) and value.bit_length() > 128  # repr() refuses the longest.
    raise ValueError(
        f"{name} must be a positive count of steps such as 100, or a time written <N>s, <N>m or "
        f'<N>h such as "30s", of at most {INT32_MAX} steps or seconds; '
        f"got {'an enormous integer' if huge else reprlib.repr(value)}."
    )


def update_interval(every: object) -> Interval:
    """A reporter's `every`: a count of steps, a time such as "0.5s", or `None` for never."""
    if isinstance(every, Interval):
        return every
    if every is None:
        return Interval(math.inf, "seconds")
    if isinstance(every, str) and not every.strip().isdecimal():
        return Interval(parse_duration(every, "every"), "seconds")
    return parse_interval(every, "every")


def parse_duration(value: object, name: str) -> float:
    """Seconds, from a number of them or from "0.5s", "1h30m", "2d", "04:00:00" or "1-12:00:00".

    Raises:
        ValueError: For anything else, or a time that is not positive. The message calls it `name`.
    """
    seconds = 0.0
    if isinstance(value, str):
        text = value.strip().lower()
        if match := _UNITS.fullmatch(text) or _CLOCK.fullmatch(text):
            parts = zip(match.groups("0"), _SECONDS.values(), strict=True)
            seconds = sum(float(amount) * unit for amount, unit in parts)
    elif isinstance(value, Real) and not isinstance(value, bool) and value < 1e100:
        seconds = float(value)
    if not seconds > 0:
        raise ValueError(
            f'{name} must be a positive number of seconds, or a time such as "90s", "1h30m", "2d", '
            f'"04:00:00" or "1-12:00:00"; got {reprlib.repr(value)}.'
        )
    return seconds


def check_positive_integer(value: object, name: str) -> None:
    """Checks that `value` is a Python or NumPy integer of at least 1.

    Args:
        value: What to check.
        name: What the error calls it.

    Raises:
        TypeError: If it has another type, `bool` included.
        ValueError: If it is below 1.

    Example:
        >>> check_positive_integer(100, "train_steps")
    """
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(
            f"{name} must be an integer; got {reprlib.repr(value)} ({type(value).__name__})."
        )
    if int(value) < 1:
        raise ValueError(f"{name} must be a positive integer; got {value}.")


class Trigger:
    """Fires when a multiple of a step count is reached or jumped over, or a time has passed."""

    def __init__(self, interval: Interval, step: int, now: float) -> None:
        self._interval = interval
        self.due_step = self.due_time = math.inf
        self.restart(step, now)

    def restart(self, step: int, now: float) -> None:
        """Starts the wait anew from this step and time."""
        size, unit = self._interval
        if unit == "count":
            self.due_step = (step // size + 1) * size
        else:
            self.due_time = now + size

    def fires(self, step: int, now: float) -> bool:
        """Whether the interval is over, in which case the next one starts."""
        if step < self.due_step and now < self.due_time:
            return False
        self.restart(step, now)
        return True

"""The one place where numbers become text."""

import math
import re
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from string import Formatter
from typing import Any

from .values import plain

DEFAULT_METRICS_FORMAT = "{name}: {value:0.4f}"
MAX_FORMAT_LENGTH = 1000
MAX_FIELD_WIDTH = 500
UNKNOWN = "?"
_MAX_TEXT = 40
_MAX_ELEMENTS = 6
# Control characters, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""`text` with each character that would act on a terminal spelled out, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shortened(text: str, most: int) -> str:
    """`text` on one line, cut in the middle: TensorFlow puts an error's cause at the end."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2 - 3]} ... {text[2 - most // 2 :]}"


def encodable(text: str, encoding: str = "utf-8") -> str:
    """`text` with what the encoding lacks spelled out: in UTF-8, a file name's surrogates."""
    return text.encode(encoding, "backslashreplace").decode(encoding)


def format_value(value: Any, spec: str = "") -> str:
    """A metric's value in brief.

    Floats have four decimals, with an exponent below 0.001 and from a million. Long vectors
    and strings are cut short. A format `spec` applies to each number that it suits.
    """
    return _format_plain(plain(value), spec)


def _format_plain(value: Any, spec: str) -> str:
    if isinstance(value, list):
        shown = 2 if value and isinstance(value[0], list) else _MAX_ELEMENTS
        items = [_format_plain(item, spec) for item in value[:shown]]
        return f"[{', '.join(items + ['...'] * (len(value) > shown))}]"
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, int | float):
        text = str(value)
        value = printable(text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT - 3] + "...")
    if spec:
        try:
            return printable(format(value, spec))
        except (ValueError, OverflowError):
            pass  # Such as a string under ".2f".
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.4e}"
    return str(value)


def format_duration(seconds: float | None) -> str:
    """A length of time to two units: `850us`, `12ms`, `4.2s`, `42s`, `3m 05s`, `2d 03h`.

    Args:
        seconds: The time. An unknown, infinite or negative one is `?`.

    Example:
        >>> format_duration(3725)
        '1h 02m'
    """
    if seconds is None or not 0 <= seconds < math.inf:
        return UNKNOWN
    if seconds == 0:
        return "0s"
    for limit, scale, unit in ((999.5e-6, 1e6, "us"), (0.9995, 1e3, "ms"), (59.5, 1, "s")):
        if seconds < limit:
            amount = seconds * scale
            return f"{amount:.{int(amount < 9.95)}f}{unit}"
    if (whole := round(seconds)) < 3600:
        return f"{whole // 60}m {whole % 60:02}s"
    if (minutes := round(seconds / 60)) < 1440:
        return f"{minutes // 60}h {minutes % 60:02}m"
    hours = round(seconds / 3600)
    return f"{hours // 24}d {hours % 24:02}h"


def format_rate(per_second: float | None, unit: str = "step") -> str:
    """A rate: `1,250 steps/s`, `3.20 steps/s`, or below one a second `4.2s/step`."""
    if per_second is None or not 0 < per_second < math.inf:
        return f"{UNKNOWN} {unit}s/s"
    if per_second < 1:
        return f"{format_duration(1 / per_second)}/{unit}"
    decimals = 2 if per_second < 9.995 else 1 if per_second < 99.95 else 0
    return f"{per_second:,.{decimals}f} {unit}s/s"


def format_clock(timestamp: float | None, now: float) -> str:
    """A Unix time in local time: `14:05` today, `Tue 14:05` within six days, else with a date."""
    if timestamp is None or not abs(timestamp - now) < 100 * 365 * 86400:
        return UNKNOWN
    moment = datetime.fromtimestamp(timestamp)
    days = abs((moment.date() - datetime.fromtimestamp(now).date()).days)
    return moment.strftime("%H:%M" if days == 0 else "%a %H:%M" if days < 7 else "%Y-%m-%d %H:%M")


def format_count(done: int, total: int | None, *, padded: bool = False) -> str:
    """`3/120`, or `3/?`. Padded, it keeps its width as it counts up."""
    whole = UNKNOWN if total is None else str(total)
    return f"{done:>{len(whole) if padded else 1}}/{whole}"


def format_share(share: float | None) -> str:
    """A fraction as whole percent. Only the whole is `100%`."""
    return UNKNOWN if share is None else f"{min(round(share * 100), 99 + (share >= 1))}%"


def format_shares(parts: Sequence[float]) -> list[str]:
    """Each part as whole percent of their sum, rounded so that they add up to 100%."""
    whole = sum(parts)
    if not whole > 0:
        return [UNKNOWN] * len(parts)
    exact = [100 * (part / whole) for part in parts]
    percents = [int(percent) for percent in exact]
    by_remainder = sorted(range(len(parts)), key=lambda index: percents[index] - exact[index])
    for index in by_remainder[: 100 - sum(percents)]:
        percents[index] += 1
    return [f"{percent}%" for percent in percents]


def check_format(template: str, fields: Iterable[str], name: str) -> None:
    """Checks that a `str.format` template uses only plain `fields`, at sane widths.

    Raises:
        ValueError: If it does not. The message calls it `name`.
    """
    fields = list(fields)
    try:
        if len(template) > MAX_FORMAT_LENGTH:
            raise ValueError(f"it is longer than {MAX_FORMAT_LENGTH} characters")
        for _, field, spec, conversion in Formatter().parse(template):
            if field is None or spec is None:
                continue
            if field not in fields:
                raise ValueError(
                    f"{{{printable(field)}}} is not a field. The fields are {', '.join(fields)}, "
                    "without attribute or index access"
                )
            if conversion not in (None, "r", "s", "a") or "{" in spec:
                raise ValueError(f"{{{field}}} has an unknown conversion or a nested field")
            if any(int(width) > MAX_FIELD_WIDTH for width in re.findall(r"\d+", spec)):
                raise ValueError(f"{{{field}}} has a width or precision over {MAX_FIELD_WIDTH}")
    except ValueError as error:
        raise ValueError(f"{name}={reprlib.repr(template)} is refused: {error}.") from None


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The name that is spelt like `pattern`, or else those that match it, as `*loss` does."""
    if pattern in names:
        return [pattern]
    return [name for name in names if fnmatchcase(str(name), pattern)]


class _Value:
    """Lets one format spec stand for a number, a vector or a string."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __format__(self, spec: str) -> str:
        return format_value(self._value, spec)

    def __repr__(self) -> str:
        return format_value(self._value)


class MetricFormatter:
    """Turns a mapping of metrics into one line.

    Args:
        metrics_format: A format with the fields `name` and `value`. Under the default, tiny
            and huge floats get an exponent and integers no decimals; any other applies as given.
        separator: What stands between metrics.
        metrics: Names or patterns to show, in order. By default all but `batch` and `size`.

    Raises:
        ValueError: If the format has another field, or is not valid.

    Example:
        >>> MetricFormatter().format({"loss": 0.25, "lr": 1e-5, "hits": [7, 0]})
        'loss: 0.2500 - lr: 1.0000e-05 - hits: [7, 0]'
    """

    def __init__(
        self,
        metrics_format: str = DEFAULT_METRICS_FORMAT,
        separator: str = " - ",
        metrics: Sequence[str] | None = None,
    ) -> None:
        check_format(metrics_format, ["name", "value"], "metrics_format")
        if len(separator) > MAX_FIELD_WIDTH:
            raise ValueError(f"The metrics separator is longer than {MAX_FIELD_WIDTH} characters.")
        if isinstance(metrics, str) or not all(isinstance(name, str) for name in metrics or ()):
            raise TypeError(
                f'metrics must be a list of names, such as ["loss"]; got {reprlib.repr(metrics)}.'
            )
        errors = []
        for sample in (1.5, 1, "text"):
            try:
                metrics_format.format(name="loss", value=sample)
            except ValueError as error:
                errors.append(error)
        if len(errors) == 3:
            raise ValueError(f"metrics_format={metrics_format!r} is refused: {errors[0]}.")
        default = metrics_format == DEFAULT_METRICS_FORMAT
        self._format = "{name}: {value}" if default else metrics_format
        self.names = None if metrics is None else list(metrics)
        self.separator = separator

    def chosen(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """The metrics to show, in order."""
        if self.names is None:
            return {name: value for name, value in metrics.items() if name not in ("batch", "size")}
        return {name: metrics[name] for wanted in self.names for name in matching(wanted, metrics)}

    def items(self, metrics: Mapping[str, Any]) -> list[str]:
        """The text of each metric to show."""
        return [
            self._format.format(name=printable(str(name)), value=_Value(value))
            for name, value in self.chosen(metrics).items()
        ]

    def format(self, metrics: Mapping[str, Any]) -> str:
        """The metrics to show, as one line."""
        return self.separator.join(self.items(metrics))

    __call__ = format

"""The bar's settings, and users' own tqdm formats."""

import math
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from tqdm import tqdm

from ...core.formatting import UNKNOWN, MetricFormatter, check_format, printable
from .line import BarLine

_TQDM_FIELDS = (
    *("l_bar", "bar", "r_bar", "n", "n_fmt", "total", "total_fmt", "percentage", "desc"),
    *("elapsed", "elapsed_s", "remaining", "remaining_s", "eta", "postfix", "unit"),
    *("rate", "rate_fmt", "rate_noinv", "rate_noinv_fmt", "rate_inv", "rate_inv_fmt"),
    *("ncols", "nrows", "unit_divisor", "colour"),
)
_BAR_MARK = "\0"


@dataclass(frozen=True)
class BarStyle:
    """What the bar shows; `TQDMProgressBar` describes the settings.

    Attributes:
        formatter: Chooses the metrics, and words them unless there is a `format_metrics`.
        format_metrics: The user's own wording, if there is one.

    Raises:
        ValueError: If a format is not valid, or `update_per_second` is not positive.
    """

    formatter: MetricFormatter = field(default_factory=MetricFormatter)
    format_metrics: Callable[[Mapping[str, Any]], str] | None = None
    overall_bar_format: str | None = None
    epoch_bar_format: str | None = None
    update_per_second: float = 10
    leave_epoch_progress: bool = True
    leave_overall_progress: bool = True
    show_epoch_progress: bool = True
    show_overall_progress: bool = True
    desc: str | None = None

    def __post_init__(self) -> None:
        rate = self.update_per_second
        if isinstance(rate, bool) or not 0 < rate < math.inf:
            raise ValueError(f"update_per_second must be a positive number; got {rate!r}.")
        for name in ("overall_bar_format", "epoch_bar_format"):
            if template := getattr(self, name):
                check_format(template, _TQDM_FIELDS, name)
                try:
                    formatted(template, "loss", 1, 2, 1.0, 1.0, 1.0, "steps")
                except (ValueError, TypeError) as error:
                    raise ValueError(f"{name}={template!r} is refused: {error}.") from None

    @property
    def tabulates(self) -> bool:
        """Whether epochs form a table. Any format of the user's keeps `name: value` lines."""
        return not (self.format_metrics or self.overall_bar_format or self.epoch_bar_format)

    @property
    def keeps_epochs(self) -> bool:
        return self.show_epoch_progress and self.leave_epoch_progress

    @property
    def keeps_order(self) -> bool:
        """Whether the user has put the metrics in order."""
        return self.formatter.names is not None

    @property
    def label(self) -> str:
        return printable(self.desc or "")


class _Unknown:
    """A number that is not known yet, whatever its format spec."""

    def __format__(self, spec: str) -> str:
        return UNKNOWN


def formatted(
    template: str,
    description: str,
    done: int,
    total: int | None,
    elapsed: float,
    eta: float | None,
    rate: float | None,
    unit: str,
) -> BarLine:
    """A tqdm `bar_format` filled in, with our time left in place of tqdm's."""
    fields: dict[str, Any] = {"remaining": UNKNOWN}
    if eta is not None:
        finish = datetime.now() + timedelta(seconds=min(eta, 1e10))
        fields = {"remaining": tqdm.format_interval(eta), "remaining_s": eta, "eta": finish}
    # tqdm would fill in {r_bar} before it looks at our fields.
    template = template.replace(
        "{r_bar}", "| {n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"
    )
    template = re.sub(r"(?<!{){bar}", _BAR_MARK, template.replace(_BAR_MARK, ""), count=1)
    if total is None:
        template = re.sub(r"{total[:!][^}]*}|{total}", UNKNOWN, template)
    size = shutil.get_terminal_size()
    fields["nrows"] = size.lines
    template = re.sub(r"(?<!{){ncols\b", "{terminal_columns", template)  # tqdm would trim to it.
    fields["terminal_columns"] = size.columns
    if not rate:
        fields |= {"rate_noinv": _Unknown(), "rate_inv": _Unknown()}
    text = tqdm.format_meter(
        done,
        total,  # type: ignore[arg-type]
        elapsed,
        prefix=description,
        unit=unit,
        rate=rate or 0,
        bar_format=template,
        postfix="",
        **fields,
    )
    left, mark, right = text.partition(_BAR_MARK)
    return BarLine(left, (done / total if total else 0.0) if mark else None, right)

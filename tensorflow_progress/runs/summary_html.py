"""How a notebook displays the result of `summarize`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..charts import markup
from ..charts.columns import EpochRow, MetricColumns
from ..charts.curves import Trace
from ..core.best import deciding_metric
from ..core.formatting import format_duration, format_value
from ..core.metric_names import parse_name
from ..core.time_left import format_range
from .state_text import progress_text, state_text

if TYPE_CHECKING:
    from .run_summary import RunSummary

_MOST_DETAILED = 10  # Of more runs than this, only the table of runs is shown.
_MOST_COLUMNS = 24


def runs_html(runs: Sequence["RunSummary"]) -> str:
    """A row for each run, and then the curves and the epochs of each."""
    if not runs:
        return "No training runs."
    headings = ["Run", "State", "Done", "Time", "Left", "Best"]
    page = markup.table(headings, [list(map(markup.text, _facts(run))) for run in runs])
    if len(runs) == 1:
        return page + _curves(runs[0]) + _epochs(runs[0], in_view=True)
    for run in runs if len(runs) <= _MOST_DETAILED else ():
        page += f"<h4>{markup.text(run.run)}</h4>{_curves(run)}{_epochs(run, in_view=False)}"
    return page


def _facts(run: "RunSummary") -> list[str]:
    best = ""
    if name := deciding_metric(run.best):
        best = f"{name} {format_value(run.best[name].value)} at {run.best[name].where}"
    left = format_range(run.soonest_eta_seconds, run.eta_seconds) if run.eta_seconds else ""
    time = format_duration(run.elapsed_seconds)
    return [run.run, state_text(run), progress_text(run), time, left, best]


def _curves(run: "RunSummary") -> str:
    traces, rings = [], {}
    names = [name for name in run.latest if parse_name(name).kind != "setting"]
    for name in names[:_MOST_COLUMNS]:
        if curve := run.metrics.curve(name):
            traces.append(Trace(name, *curve))
            if best := run.best.get(name):
                rings[name] = float(curve.x[(curve.values == best.value).argmax()]), best.value
    return markup.figures(traces, rings, "epoch" if run.metrics.by_epoch else "step")


def _epochs(run: "RunSummary", in_view: bool) -> str:
    """The whole epochs, of which the last are `in_view` and the others folded."""
    decisive, columns, rows = deciding_metric(run.best), MetricColumns(), []
    for epoch in run.epochs:
        if epoch.complete:
            is_best = decisive and run.best[decisive].epoch == epoch.number
            rows.append(
                EpochRow(epoch.number, epoch.seconds, epoch.metrics, decisive if is_best else None)
            )
            columns.add(epoch.metrics)
    names = [name for group in columns.groups(decisive) for name in group]
    names, left_out = names[:_MOST_COLUMNS], len(names) - _MOST_COLUMNS
    fold = markup.rows_to_fold(len(rows)) if in_view else len(rows)
    page = ""
    if fold:
        label = f"{fold} earlier" if in_view else f"{fold} epochs"
        page = markup.folded(label, markup.epoch_table(rows[:fold], columns, names))
    if rows[fold:]:
        page += markup.epoch_table(rows[fold:], columns, names)
    return page + f"<div>{left_out} more metrics are in <code>epochs</code>.</div>" * (left_out > 0)

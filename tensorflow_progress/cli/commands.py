"""The commands and their options. Each loads what it needs, so that `--help` is instant."""

import json
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from .. import __version__
from ..core.intervals import parse_duration
from ..core.listing import listed
from .program import (
    Clock,
    Program,
    check_patterns,
    chosen_runs,
    reading,
    replacing,
    require,
    say,
    screen_width,
    show,
)

if TYPE_CHECKING:
    from ..runs import RunSummary

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_TOTAL = click.IntRange(1, 2**62)
_PIPE_WIDTH = 120
_Command = Callable[..., Any]

_logdir = click.argument("logdir", nargs=-1, required=True)
_check = click.option(
    "--check", is_flag=True, help="Exit with 3 if a run failed, hung, stalled or went NaN."
)
_clock = click.make_pass_decorator(Clock, ensure=True)


def _totals(command: _Command) -> _Command:
    for unit in ("steps", "epochs"):
        text = f"The planned total of {unit}, where a log does not state it or to override it."
        command = click.option(f"--{unit}", type=_TOTAL, metavar="N", help=text)(command)
    return command


def _patterns(noun: str, verb: str = "Only") -> Callable[[_Command], _Command]:
    text = f"{verb} this {noun}, or those that match a pattern with * or ?. Can be repeated."
    flags = f"-{noun[0]}", f"--{noun}", f"{noun}s"
    return click.option(*flags, multiple=True, metavar="NAME", help=text)


def _ranking(command: _Command) -> _Command:
    text = "Whether a higher or a lower METRIC is better, where that is not known."
    command = click.option("--mode", type=click.Choice(["max", "min"]), help=text)(command)
    text = "The metric that ranks the runs. By default validation's main score, or its loss."
    return click.option("--by", metavar="METRIC", help=text)(command)


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  tensorflow-progress {line}" for line in lines)


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float:
    if text is None:
        return 0
    try:
        number = re.fullmatch(r"[\d.]+", text)
        is_zero = re.fullmatch(r"0+[smh]?", text)
        seconds = 0 if is_zero else parse_duration(float(text) if number else text, "")
    except ValueError:
        seconds = -1
    if not 0 <= seconds < 2**31:
        raise click.BadParameter(f"{text!r} is not a time such as 0.5, 30s, 1h30m or 04:00:00.")
    return seconds


@click.group(
    "tensorflow-progress",
    cls=Program,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_examples(
        "status logs", "watch logs --epochs 50", "compare logs", "plot logs -o curves.png"
    ),
)
@click.version_option(__version__, prog_name="tensorflow-progress")
@click.pass_context
def main(context: click.Context) -> None:
    """How training is going and when it will end, from its TensorBoard or CSV logs.

    LOGDIR is a folder of runs, one run, an event file, a CSV log, or a URL such as
    s3://bucket/logs. Every command takes several.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def _read(
    clock: Clock,
    logdir: tuple[str, ...],
    runs: tuple[str, ...],
    metrics: tuple[str, ...],
    epochs: int | None = None,
    steps: int | None = None,
    every_run: bool = False,
) -> list["RunSummary"]:
    from ..runs.follower import RunFollower, unused_totals

    follower = RunFollower(logdir, epochs, steps)
    with reading() as progress:
        follower.poll(progress, required=True)
    found, empty = follower.summaries(clock.now(), every_run=every_run), follower.without_scalars
    if runs:
        by_name = {one.run: one for one in found}
        check_patterns([*by_name, *empty], runs, "run")
        names = chosen_runs([*by_name, *empty], runs)
        found = [by_name[name] for name in names if name in by_name]
        empty = [name for name in names if name not in by_name]
    check_patterns((name for one in found for name in one.latest), metrics, "metric")
    if not (found or runs):
        say(f"The logs in {', '.join(logdir)} hold no scalars.")
    elif empty:
        say(f"Left out, as there are no scalars: {listed(empty, 5)}.")
    for message in unused_totals(found, epochs, steps):
        say(f"Warning: {message}")
    return found


@main.command(
    epilog=_examples(
        "status logs", "status lightning_logs --epochs 50 -m 'val_*'", "status logs --json"
    )
)
@_logdir
@_totals
@_patterns("run")
@_patterns("metric")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, one object a run.")
@_check
@_clock
def status(clock: Clock, /, as_json: bool, check: bool, **options: Any) -> None:
    """Show where each run stands, and when it will end."""
    from .check import exit_on_trouble
    from .status import labelled, status_lines, status_object

    runs = _read(clock, **options)
    if as_json:
        objects = [status_object(run, options["metrics"]) for run in runs]
        click.echo(json.dumps(objects, indent=2, allow_nan=False))
    elif runs:
        runs = labelled(runs, options["logdir"])
        show(status_lines(runs, clock.now(), screen_width(), options["metrics"]))
    if check:
        exit_on_trouble(runs)


@main.command(
    epilog=_examples(
        "watch logs --wait", "watch sweep --runs 24", "watch logs --patience 2h && echo ended"
    )
)
@_logdir
@_totals
@_patterns("run")
@_patterns("metric")
@click.option(
    "--interval",
    default="1s",
    metavar="TIME",
    callback=_seconds,
    show_default=True,
    help="The time between two looks at the logs.",
)
@click.option(
    "--patience",
    default="10m",
    metavar="TIME",
    callback=_seconds,
    show_default=True,
    help="How long to wait for a silent run to resume.",
)
@click.option(
    "--runs",
    "total_runs",
    type=_TOTAL,
    metavar="N",
    help="The number of runs in a sweep: show its time left, and end after the last.",
)
@click.option("--wait", is_flag=True, help="Wait for LOGDIR if it does not exist yet.")
@click.option("--forever", is_flag=True, help="Go on when all runs have ended, for new ones.")
@click.option(
    "--notify",
    multiple=True,
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="Send alerts to this Apprise URL; with none, to those in TENSORFLOW_PROGRESS_ALERTS.",
)
@click.option("--notify-every", metavar="TIME", callback=_seconds, help="Send the progress too.")
@click.option(
    "--time-limit", metavar="TIME", callback=_seconds, help="Alert if a run will take longer."
)
@_check
@_clock
def watch(clock: Clock, /, notify: tuple[str, ...], check: bool, **options: Any) -> None:
    """Show the status live, until every run has ended."""
    from .check import exit_on_trouble
    from .notify import Notifier
    from .watch import follow

    times = options.pop("notify_every"), options.pop("time_limit")
    if any(times) and not notify:
        raise click.UsageError("--notify-every and --time-limit need --notify.")
    runs = follow(clock, notifier=Notifier(notify, *times) if notify else None, **options)
    if check:
        exit_on_trouble(runs)


@main.command(epilog=_examples("summary logs", "summary logs --run version_3 -m '*loss'"))
@_logdir
@_totals
@_patterns("run")
@_patterns("metric")
@_clock
def summary(clock: Clock, /, **options: Any) -> None:
    """Show each run epoch by epoch. A * marks a metric's best epoch."""
    from .epoch_table import summary_lines
    from .status import labelled

    # A pipe has room for the metrics that were asked for, but not for dozens of others.
    width = screen_width() if options["metrics"] else shutil.get_terminal_size((_PIPE_WIDTH, 0))[0]
    for index, run in enumerate(labelled(_read(clock, **options), options["logdir"])):
        lines = summary_lines(run, width, options["metrics"])
        show([""] * bool(index) + lines)


@main.command(
    epilog=_examples(
        "compare logs --by val_accuracy --top 5", "compare logs --over seed", "compare logs --csv"
    )
)
@_logdir
@_ranking
@click.option("--top", type=_TOTAL, metavar="N", help="Only the best N.")
@click.option(
    "--over",
    multiple=True,
    metavar="NAME",
    help="Average over this hyperparameter, or word in the runs' names, such as seed or fold. "
    "Can be repeated.",
)
@_patterns("run")
@_patterns("metric", "Also show")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, one object a run.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, one row a run.")
@_clock
def compare(
    clock: Clock, /, logdir: tuple[str, ...], runs: tuple[str, ...], **options: Any
) -> None:
    """Rank runs by their best value, with the settings that differ."""
    from .compare import print_ranking
    from .status import labelled

    if options["as_json"] and options["as_csv"]:
        raise click.UsageError("Give --json or --csv, not both.")
    found = _read(clock, logdir, runs, options["metrics"], every_run=True)
    print_ranking(labelled(found, logdir), **options)


@main.command(
    epilog=_examples("export logs -o points.parquet", "export logs --tag 'epoch_*' > epochs.csv")
)
@_logdir
@click.option("-o", "--output", default="-", metavar="FILE", help="By default, stdout.")
@click.option(
    "-f",
    "--format",
    "kind",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    help="By default, what FILE ends in; csv for stdout.",
)
@_patterns("run")
@_patterns("metric")
@_patterns("tag")
def export(logdir: tuple[str, ...], output: str, kind: str | None, **patterns: Any) -> None:
    """Write every point as CSV, JSON Lines or Parquet."""
    from ..runs.raw_points import raw_series
    from .export import WRITERS, selected

    kind = kind or ("csv" if output == "-" else _FORMATS.get(PurePath(output).suffix.lower()))
    if kind is None:
        raise click.UsageError(f"End {output!r} in {', '.join(_FORMATS)}, or give --format.")
    if kind == "parquet":
        require("pyarrow", "pandas")
        if output == "-" and sys.stdout.isatty():
            raise click.UsageError("Parquet is not for a terminal: give -o FILE.")
    with reading() as progress:
        series = selected(list(raw_series(logdir, progress)), **patterns)
    with replacing(output) as stream:
        WRITERS[kind](series, stream)


@main.command(
    epilog=_examples("plot logs -o curves.png", "plot logs -o loss.svg -m '*loss' --log-scale")
)
@_logdir
@click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .svg or .pdf file.")
@_patterns("run")
@_patterns("metric")
@_ranking
@click.option("--log-scale", is_flag=True, help="Draw losses on a logarithmic axis.")
@_clock
def plot(
    clock: Clock, /, output: str, by: str | None, mode: Any, log_scale: bool, **options: Any
) -> None:
    """Draw training and validation curves, with the best runs in colour."""
    require("matplotlib", "plot")
    from .plot import draw, image_format
    from .status import labelled

    kind = image_format(output)
    runs = labelled(_read(clock, **options, every_run=True), options["logdir"])
    figure = draw(runs, options["metrics"], by=by, mode=mode, log_scale=log_scale)
    with replacing(output) as stream:
        figure.savefig(stream, format=kind)

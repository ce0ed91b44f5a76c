"""The commands and their options. Each loads what it needs, so that `--help` is instant."""

import json
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from .. import __version__
from ..core.intervals import parse_interval
from .program import (
    Clock,
    Program,
    check_patterns,
    chosen,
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
_Command = Callable[..., Any]

_logdir = click.argument("logdir")
_clock = click.make_pass_decorator(Clock, ensure=True)


def _totals(command: _Command) -> _Command:
    for unit in ("steps", "epochs"):
        text = f"The planned total of {unit}, where a log does not state it or to override it."
        command = click.option(f"--{unit}", type=_TOTAL, metavar="N", help=text)(command)
    return command


def _patterns(noun: str) -> Callable[[_Command], _Command]:
    text = f"Only this {noun}, or those that match a pattern with * or ?. Can be repeated."
    flags = f"-{noun[0]}", f"--{noun}", f"{noun}s"
    return click.option(*flags, multiple=True, metavar="NAME", help=text)


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  tensorflow-progress {line}" for line in lines)


def _seconds(context: click.Context, option: click.Parameter, text: str) -> float:
    try:
        seconds = float(text) if text[-1:].isdigit() else parse_interval(text, "").value
    except ValueError:
        seconds = -1
    if not 0 <= seconds < 2**31:
        raise click.BadParameter(f"{text!r} is not a time such as 0.5, 30s, 5m or 1h.")
    return seconds


@click.group(
    "tensorflow-progress",
    cls=Program,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_examples("status logs", "watch logs --epochs 50", "plot logs -o curves.png"),
)
@click.version_option(__version__, prog_name="tensorflow-progress")
@click.pass_context
def main(context: click.Context) -> None:
    """How training is going and when it will end, from its TensorBoard logs.

    LOGDIR is a folder of runs, one run, an event file, or a URL such as s3://bucket/logs.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def _read(
    clock: Clock,
    logdir: str,
    runs: tuple[str, ...],
    metrics: tuple[str, ...],
    epochs: int | None = None,
    steps: int | None = None,
) -> list["RunSummary"]:
    from ..runs import summarize

    with reading() as progress:
        found = summarize(logdir, epochs, steps=steps, now=clock.now(), progress=progress)
    if runs:
        by_name = {one.run: one for one in found}
        check_patterns(by_name, runs, "run")
        found = [by_name[name] for name in chosen(by_name, runs)]
    check_patterns((name for one in found for name in one.latest), metrics, "metric")
    if not found:
        say(f"The event files in {logdir} hold no scalars.")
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
@_clock
def status(clock: Clock, /, as_json: bool, **options: Any) -> None:
    """Show where each run stands, and when it will end."""
    from .status import labelled, status_lines, status_object

    runs = _read(clock, **options)
    if as_json:
        objects = [status_object(run, options["metrics"]) for run in runs]
        click.echo(json.dumps(objects, indent=2, allow_nan=False))
    elif runs:
        runs = labelled(runs, options["logdir"])
        show(status_lines(runs, clock.now(), screen_width(), options["metrics"]))


@main.command(epilog=_examples("watch logs --wait", "watch logs --patience 2h && echo ended"))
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
@click.option("--wait", is_flag=True, help="Wait for LOGDIR if it does not exist yet.")
@click.option("--forever", is_flag=True, help="Go on when all runs have ended, for new ones.")
@_clock
def watch(clock: Clock, /, **options: Any) -> None:
    """Show the status live, until every run has ended."""
    from .watch import follow

    follow(clock, **options)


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

    for index, run in enumerate(labelled(_read(clock, **options), options["logdir"])):
        lines = summary_lines(run, screen_width(), options["metrics"])
        show([""] * bool(index) + lines)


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
@_patterns("tag")
def export(logdir: str, output: str, kind: str | None, tags: tuple[str, ...]) -> None:
    """Write every point as CSV, JSON Lines or Parquet."""
    from ..events.reader.scalar_reader import read_scalars
    from .export import WRITERS

    kind = kind or ("csv" if output == "-" else _FORMATS.get(PurePath(output).suffix.lower()))
    if kind is None:
        raise click.UsageError(f"End {output!r} in {', '.join(_FORMATS)}, or give --format.")
    if kind == "parquet":
        require("pyarrow", "pandas")
        if output == "-" and sys.stdout.isatty():
            raise click.UsageError("Parquet is not for a terminal: give -o FILE.")
    with reading() as progress:
        scalars = read_scalars(logdir, progress=progress)
    names = dict.fromkeys(tag for run in scalars.values() for tag in run)
    check_patterns(names, tags, "tag")
    wanted = set(chosen(names, tags) or names)
    series = [
        (name, tag, run[tag]) for name, run in scalars.items() for tag in run if tag in wanted
    ]
    with replacing(output) as stream:
        WRITERS[kind](series, stream)


@main.command(
    epilog=_examples("plot logs -o curves.png", "plot logs -o loss.svg -m '*loss' --log-scale")
)
@_logdir
@click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .svg or .pdf file.")
@_patterns("run")
@_patterns("metric")
@click.option("--log-scale", is_flag=True, help="Draw losses on a logarithmic axis.")
@_clock
def plot(clock: Clock, /, output: str, log_scale: bool, **options: Any) -> None:
    """Draw training and validation curves, with each best value marked."""
    require("matplotlib", "plot")
    from .plot import draw, image_format
    from .status import labelled

    kind = image_format(output)
    runs = labelled(_read(clock, **options), options["logdir"])
    figure = draw(runs, options["metrics"], log_scale=log_scale)
    with replacing(output) as stream:
        figure.savefig(stream, format=kind)

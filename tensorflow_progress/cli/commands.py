"""The commands. Each loads what it needs, so that `--help` is instant."""

import json
import shutil
import sys
from pathlib import PurePath
from typing import Any

import click

from .. import __version__
from .options import (
    POSITIVE,
    check_option,
    examples,
    logdir_argument,
    parse_seconds,
    pass_clock,
    pattern_option,
    ranking_options,
    read_runs,
    total_options,
)
from .program import (
    Clock,
    Program,
    reading,
    replacing,
    require,
    screen_width,
    show,
)

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_PIPE_WIDTH = 120


@click.group(
    "tensorflow-progress",
    cls=Program,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples(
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


@main.command(
    epilog=examples(
        "status logs", "status lightning_logs --epochs 50 -m 'val_*'", "status logs --json"
    )
)
@logdir_argument
@total_options
@pattern_option("run")
@pattern_option("metric")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, one object a run.")
@check_option
@pass_clock
def status(clock: Clock, /, as_json: bool, check: bool, **options: Any) -> None:
    """Show where each run stands, and when it will end."""
    from .check import exit_on_trouble
    from .status import labelled, status_lines, status_object

    runs = read_runs(clock, **options)
    if as_json:
        objects = [status_object(run, options["metrics"]) for run in runs]
        click.echo(json.dumps(objects, indent=2, allow_nan=False))
    elif runs:
        runs = labelled(runs, options["logdir"])
        show(status_lines(runs, clock.now(), screen_width(), options["metrics"]))
    if check:
        exit_on_trouble(runs)


@main.command(
    epilog=examples(
        "watch logs --wait", "watch sweep --runs 24", "watch logs --patience 2h && echo ended"
    )
)
@logdir_argument
@total_options
@pattern_option("run")
@pattern_option("metric")
@click.option(
    "--interval",
    default="1s",
    metavar="TIME",
    callback=parse_seconds,
    show_default=True,
    help="The time between two looks at the logs.",
)
@click.option(
    "--patience",
    default="10m",
    metavar="TIME",
    callback=parse_seconds,
    show_default=True,
    help="How long to wait for a silent run to resume.",
)
@click.option(
    "--runs",
    "total_runs",
    type=POSITIVE,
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
@click.option(
    "--notify-every", metavar="TIME", callback=parse_seconds, help="Send the progress too."
)
@click.option(
    "--time-limit", metavar="TIME", callback=parse_seconds, help="Alert if a run will take longer."
)
@check_option
@pass_clock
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


@main.command(epilog=examples("summary logs", "summary logs --run version_3 -m '*loss'"))
@logdir_argument
@total_options
@pattern_option("run")
@pattern_option("metric")
@pass_clock
def summary(clock: Clock, /, **options: Any) -> None:
    """Show each run epoch by epoch. A * marks a metric's best epoch."""
    from .epoch_table import summary_lines
    from .status import labelled

    # A pipe has room for the metrics that were asked for, but not for dozens of others.
    width = screen_width() if options["metrics"] else shutil.get_terminal_size((_PIPE_WIDTH, 0))[0]
    for index, run in enumerate(labelled(read_runs(clock, **options), options["logdir"])):
        lines = summary_lines(run, width, options["metrics"])
        show([""] * bool(index) + lines)


@main.command(
    epilog=examples(
        "compare logs --by val_accuracy --top 5", "compare logs --over seed", "compare logs --csv"
    )
)
@logdir_argument
@ranking_options
@click.option("--top", type=POSITIVE, metavar="N", help="Only the best N.")
@click.option(
    "--over",
    multiple=True,
    metavar="NAME",
    help="Average over this hyperparameter, or word in the runs' names, such as seed or fold. "
    "Can be repeated.",
)
@pattern_option("run")
@pattern_option("metric", "Also show")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, one object a run.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, one row a run.")
@pass_clock
def compare(
    clock: Clock, /, logdir: tuple[str, ...], runs: tuple[str, ...], **options: Any
) -> None:
    """Rank runs by their best value, with the settings that differ."""
    from .compare import print_ranking
    from .status import labelled

    if options["as_json"] and options["as_csv"]:
        raise click.UsageError("Give --json or --csv, not both.")
    found = read_runs(clock, logdir, runs, options["metrics"], every_run=True)
    print_ranking(labelled(found, logdir), **options)


@main.command(
    epilog=examples("export logs -o points.parquet", "export logs --tag 'epoch_*' > epochs.csv")
)
@logdir_argument
@click.option("-o", "--output", default="-", metavar="FILE", help="By default, stdout.")
@click.option(
    "-f",
    "--format",
    "kind",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    help="By default, what FILE ends in; csv for stdout.",
)
@pattern_option("run")
@pattern_option("metric")
@pattern_option("tag")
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
    epilog=examples("plot logs -o curves.png", "plot logs -o loss.svg -m '*loss' --log-scale")
)
@logdir_argument
@click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .svg or .pdf file.")
@pattern_option("run")
@pattern_option("metric")
@ranking_options
@click.option("--log-scale", is_flag=True, help="Draw losses on a logarithmic axis.")
@pass_clock
def plot(
    clock: Clock, /, output: str, by: str | None, mode: Any, log_scale: bool, **options: Any
) -> None:
    """Draw training and validation curves, with the best runs in colour."""
    require("matplotlib", "plot")
    from .plot import draw, image_format
    from .status import labelled

    kind = image_format(output)
    runs = labelled(read_runs(clock, **options, every_run=True), options["logdir"])
    figure = draw(runs, options["metrics"], by=by, mode=mode, log_scale=log_scale)
    with replacing(output) as stream:
        figure.savefig(stream, format=kind)

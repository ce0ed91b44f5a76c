"""Options that several commands share, and the runs that they select."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ..core.intervals import parse_duration
from ..core.listing import listed
from .program import (
    Clock,
    check_patterns,
    chosen_runs,
    reading,
    say,
)

if TYPE_CHECKING:
    from ..runs import RunSummary

POSITIVE = click.IntRange(1, 2**62)
_Command = Callable[..., Any]

logdir_argument = click.argument("logdir", nargs=-1, required=True)
check_option = click.option(
    "--check", is_flag=True, help="Exit with 3 if a run failed, hung, stalled or went NaN."
)
pass_clock = click.make_pass_decorator(Clock, ensure=True)


def total_options(command: _Command) -> _Command:
    for unit in ("steps", "epochs"):
        text = f"The planned total of {unit}, where a log does not state it or to override it."
        command = click.option(f"--{unit}", type=POSITIVE, metavar="N", help=text)(command)
    return command


def pattern_option(noun: str, verb: str = "Only") -> Callable[[_Command], _Command]:
    text = f"{verb} this {noun}, or those that match a pattern with * or ?. Can be repeated."
    flags = f"-{noun[0]}", f"--{noun}", f"{noun}s"
    return click.option(*flags, multiple=True, metavar="NAME", help=text)


def ranking_options(command: _Command) -> _Command:
    text = "Whether a higher or a lower METRIC is better, where that is not known."
    command = click.option("--mode", type=click.Choice(["max", "min"]), help=text)(command)
    text = "The metric that ranks the runs. By default validation's main score, or its loss."
    return click.option("--by", metavar="METRIC", help=text)(command)


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  tensorflow-progress {line}" for line in lines)


def parse_seconds(context: click.Context, option: click.Parameter, text: str | None) -> float:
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


def read_runs(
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

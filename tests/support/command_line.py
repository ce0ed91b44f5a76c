"""Runs the command in this process, on a made-up clock."""

from click.testing import CliRunner

from tensorflow_progress.cli import main
from tensorflow_progress.cli.program import Clock
from tests.support.run_logs import HOUR, T0


def run(*args, at=100 * HOUR, on_sleep=None, **options):
    """The result of a command `at` seconds after `T0`. `on_sleep` gets each later such time."""
    time = at

    def sleep(seconds):
        nonlocal time
        time += seconds
        assert time < at + 10 * HOUR, "the command does not end"
        if on_sleep:
            on_sleep(time)

    clock = Clock(lambda: T0 + time, sleep)
    return CliRunner().invoke(main, [str(arg) for arg in args], obj=clock, **options)


def output(*args, **options):
    """What a command prints, if it succeeds with nothing on stderr."""
    result = run(*args, **options)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def error(*args, **options):
    """The one line with which a command fails."""
    result = run(*args, **options)
    assert result.exit_code != 0
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ")
    return line

"""What all commands share: one-line errors, quiet endings, colour, progress and safe output."""

import io
import os
import re
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

import click

from ..core.formatting import printable
from ..core.listing import listed
from ..runtime import atomic

_INTERRUPTED = 130
_QUIET_SECONDS = 0.5


class Clock(NamedTuple):
    """The time as the commands see it. Tests pass their own as the context's `obj`."""

    now: Callable[[], float] = time.time
    sleep: Callable[[float], object] = time.sleep


class Program(click.Group):
    """A group whose errors and warnings are each one line on stderr."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings(), _unwinding_on_sigterm():
                warnings.simplefilter("ignore", DeprecationWarning)  # Those are for programmers.
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                kwargs["standalone_mode"] = False
                sys.exit(super().main(*args, **kwargs))
        except click.Abort:
            sys.exit(_INTERRUPTED)
        except click.ClickException as error:
            hint = isinstance(error, click.UsageError) and error.ctx and error.ctx.command_path
            say(f"Error: {error.format_message()}" + (f" See '{hint} --help'." if hint else ""))
            sys.exit(error.exit_code)
        except Exception as error:  # Each remote file system has exceptions of its own.
            say(f"Error: {_described(error)}")
            sys.exit(1)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader has all it wants. Python flushes again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """So that `timeout` and `kill` leave no draft file and no broken screen."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    plain = isinstance(error, OSError | ValueError | ImportError)
    return str(error) if plain else f"{type(error).__name__}: {error}"


def say(message: str) -> None:
    """Writes one line to stderr."""
    print(printable(message), file=sys.stderr, flush=True)


def show(lines: Iterable[str]) -> None:
    """Writes lines to stdout, with their colours only on a terminal that wants them."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    click.echo("\n".join(lines), color=False if plain else None)


def screen_width() -> int:
    """The terminal's width. A pipe has room for everything."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


@contextmanager
def reading() -> Iterator[Callable[[int, int], None]]:
    """A reader's `progress` callback, which draws a bar on a terminal once a read is long."""
    quiet_until = time.monotonic() + _QUIET_SECONDS
    with ExitStack() as stack:
        bars: list[Any] = []

        def progress(done: int, total: int) -> None:
            if not bars and time.monotonic() > quiet_until and sys.stderr.isatty():
                from tqdm import tqdm

                bar = tqdm(
                    desc="Reading",
                    initial=done,
                    total=total,
                    unit="B",
                    unit_scale=True,
                    leave=False,
                )
                bars.append(stack.enter_context(bar))
            for bar in bars:
                bar.update(done - bar.n)

        yield progress


def chosen(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The names that match, in the patterns' order. A pattern that is a name means only that."""
    names = list(names)
    found = (
        [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        for pattern in patterns
    )
    return list(dict.fromkeys(name for some in found for name in some))


def chosen_runs(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """As `chosen`. A folder's name also stands for each of several runs in it, such as `name#2`."""
    meant: dict[str, list[str]] = {}
    for name in names:
        for key in {name, re.sub(r"#\d+$", "", name) or "."}:
            meant.setdefault(key, []).append(name)
    return list(dict.fromkeys(name for key in chosen(meant, patterns) for name in meant[key]))


def check_patterns(names: Iterable[str], patterns: Iterable[str], noun: str) -> None:
    """Raises ValueError for a pattern that matches none of the names."""
    names = list(dict.fromkeys(names))
    for pattern in patterns:
        if not (chosen_runs if noun == "run" else chosen)(names, [pattern]):
            raise ValueError(f"No {noun} matches {pattern!r}. The {noun}s are: {listed(names)}")


def require(module: str, extra: str) -> None:
    """Raises ImportError, with the command that installs it, if a module is missing."""
    try:
        import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}: pip install 'tensorflow-progress[{extra}]'"
        ) from error


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole. `-` is stdout."""
    if path == "-":
        yield sys.stdout.buffer
        return
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # Such as a named pipe.
        with target.open("wb") as stream:
            yield stream
        return
    with atomic.replacing(target) as new, new.open("wb") as stream:
        yield stream

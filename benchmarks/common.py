"""What the benchmarks share: the result row, timing, and the table."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from subprocess import DEVNULL
from typing import NamedTuple


class Row(NamedTuple):
    """One side-by-side measurement. Lower is better for both values."""

    case: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    at_least: float | None = None  # The target for theirs / ours.
    at_most: float | None = None  # The target for ours, in `unit`.
    error: float | None = None  # The standard error of ours.

    @property
    def ratio(self) -> float | None:
        if self.error is not None:  # An overhead, whose divisor may be mere noise.
            return None
        return None if min(self.ours, self.theirs or 0) <= 0 else self.theirs / self.ours

    @property
    def met(self) -> bool:
        fast_enough = self.at_least is None or self.theirs >= self.at_least * self.ours
        return fast_enough and (self.at_most is None or self.ours <= self.at_most)

    def __str__(self) -> str:
        targets = [f"{self.at_least:g}x"] if self.at_least is not None else []
        targets += [f"≤ {self.at_most:g} {self.unit}"] if self.at_most is not None else []
        ours = _number(self.ours) if self.error is None else f"{self.ours:.1f} ± {self.error:.1f}"
        cells = [
            self.case,
            f"{ours} {self.unit}",
            "" if self.theirs is None else f"{self.peer}: {_number(self.theirs)} {self.unit}",
            "" if self.ratio is None else f"{_number(self.ratio)}x",
            ", ".join(targets) + ("" if self.met else " **missed**"),
        ]
        return f"| {' | '.join(cells)} |"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def best_time(action: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of `action`, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def best_in_turns(actions: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """The shortest wall time of each. They take turns, so that a drift affects all alike."""
    turns = [[best_time(action, 1) for action in actions] for _ in range(repeats)]
    return list(map(min, zip(*turns, strict=True)))


def process_time(command: Sequence[str | os.PathLike], repeats: int = 3) -> float:
    """The shortest wall time of a whole process, in seconds."""
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


@contextlib.contextmanager
def terminal() -> Iterator[None]:
    """Sends stdout and stderr to a real pseudo-terminal, which another process reads."""
    screen, device = os.openpty()
    reader = subprocess.Popen("cat", stdin=screen, stdout=DEVNULL, stderr=DEVNULL)
    subprocess.run(["stty", "cols", "120", "rows", "40"], stdin=device, check=True)
    with (
        open(device, "w", encoding="utf-8") as stream,
        contextlib.redirect_stdout(stream),
        contextlib.redirect_stderr(stream),
    ):
        yield
    reader.kill()  # It would go on while a child, such as tqdm's resource tracker, has the device.
    reader.wait()
    os.close(screen)


def main(run: Callable[[], Iterable[Row]]) -> None:
    """Prints the rows as a Markdown table, and exits with 1 if a target is missed."""
    print("| Case | Ours | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    met = True
    for row in run():
        print(row, flush=True)
        met &= row.met
    sys.exit(not met)

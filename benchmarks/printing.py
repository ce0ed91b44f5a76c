"""What `print` and logging cost under a live bar, on a real pseudo-terminal."""

import contextlib
import logging
import statistics
import sys
import time
from unittest import mock

from common import Row, main, terminal

from tensorflow_progress import Monitor

TEXT = "step 1200: loss 0.2513, gradient norm 1.0425"


@contextlib.contextmanager
def live_bar():
    # The terminal's reader is our child here. With a child the bar is pinned, and prints are free.
    unpinned = mock.patch("tensorflow_progress.reporters.bar.terminal.has_children", bool)
    with unpinned, Monitor(steps=1000) as monitor:
        monitor.step(loss=0.5)
        time.sleep(0.15)  # The first frame.
        yield


def seconds_a_line(emit, lines, pause):
    """The mean of a flood, or the median of lines that come one by one."""
    times = []
    for _ in range(lines):
        start = time.perf_counter()
        emit(TEXT)
        times.append(time.perf_counter() - start)
        if pause:
            time.sleep(pause)
    return statistics.median(times) if pause else statistics.fmean(times)


def run():
    for case, logs, lines, pause in (
        ("20,000 prints at once", False, 20_000, 0),
        ("20,000 log records at once", True, 20_000, 0),
        ("A print every 30 ms", False, 30, 0.03),
    ):
        without, under = [], []
        with terminal():
            logger = logging.Logger("benchmark")
            logger.addHandler(logging.StreamHandler(sys.stderr))
            emit = logger.warning if logs else print
            for _ in range(5):
                without.append(seconds_a_line(emit, lines, pause))
                with live_bar():
                    under.append(seconds_a_line(emit, lines, pause))
        yield Row(case, min(under) * 1e6, "µs", "no bar", min(without) * 1e6, at_least=0.5)


if __name__ == "__main__":
    main(run)

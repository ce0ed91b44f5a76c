"""What one step costs in each callback and in `Monitor`, drawing on a terminal included."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

from common import Row, main, terminal

STEPS = 300_000
ROUNDS = 5
METRICS = {"loss": 0.25, "accuracy": 0.5, "mae": 1.5, "learning_rate": 1e-3}


def microseconds(loops: dict[str, Callable[[], None]], steps: int) -> dict[str, float]:
    """The best time of a step in each loop, which take turns."""
    best = dict.fromkeys(loops, float("inf"))
    with terminal():
        for _ in range(ROUNDS):
            for name, loop in loops.items():
                start = time.perf_counter()
                loop()
                best[name] = min(best[name], (time.perf_counter() - start) / steps * 1e6)
    return best


def callback_rows(folder: str) -> Iterator[Row]:
    import keras
    from tqdm.keras import TqdmCallback

    from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, TrainingReport

    def driven(make: Callable) -> Callable[[], None]:
        def loop() -> None:
            callback = make()
            callback.set_params({"verbose": 1, "epochs": 1, "steps": STEPS})
            callback.on_train_begin({})
            callback.on_epoch_begin(0, {})
            for step in range(STEPS):
                callback.on_train_batch_begin(step, {})
                callback.on_train_batch_end(step, METRICS)
            callback.on_epoch_end(0, METRICS)
            callback.on_train_end({})

        return loop

    makers = {
        "empty": keras.callbacks.Callback,
        "Keras's bar": keras.callbacks.ProgbarLogger,
        "tqdm.keras": lambda: TqdmCallback(verbose=2),
        "TQDMProgressBar": TQDMProgressBar,
        "TrainingReport": TrainingReport,
        "EventSummaryWriter": lambda: EventSummaryWriter(folder),
        "EventSummaryWriter(every=1)": lambda: EventSummaryWriter(folder, every=1),
    }
    times = microseconds({name: driven(make) for name, make in makers.items()}, STEPS)
    cost = {name: seconds - times["empty"] for name, seconds in times.items()}
    case = "A step in `{}`, above an empty callback"
    for peer, target in (("Keras's bar", 2), ("tqdm.keras", None)):
        yield Row(
            case.format("TQDMProgressBar"), cost["TQDMProgressBar"], "µs", peer, cost[peer], target
        )
    for name in list(makers)[4:]:
        yield Row(case.format(name), cost[name], "µs")


def monitor_rows(folder: str) -> Iterator[Row]:
    from tqdm import tqdm

    from tensorflow_progress import Monitor

    def monitored(**options: object) -> None:
        with Monitor(steps=STEPS, **options) as monitor:
            for _ in range(STEPS):
                monitor.step(loss=0.25, accuracy=0.5, mae=1.5, learning_rate=1e-3)

    def with_tqdm() -> None:
        with tqdm(total=STEPS) as bar:
            for _ in range(STEPS):
                bar.update()
                bar.set_postfix(loss=0.25, accuracy=0.5, mae=1.5, learning_rate=1e-3, refresh=False)

    loops = {
        "tqdm": with_tqdm,
        "the bar": monitored,
        "bar, report and events": lambda: monitored(report="30s", log_dir=folder),
    }
    cost = microseconds(loops, STEPS)
    for name in list(loops)[1:]:
        case = f"A `Monitor` step of four metrics, with {name}"
        yield Row(case, cost[name], "µs", "tqdm", cost["tqdm"], at_least=2)


MEMORY = """
import resource, sys
from tensorflow_progress import Monitor
with Monitor(steps=10**7, report="1s", log_dir=sys.argv[1]) as monitor:
    for step in range(10**7):
        monitor.step(loss=1 / (step + 1), accuracy=0.5, mae=1.5, learning_rate=1e-3)
        if step == 10**6:
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024)
"""
IMPORT = """
import time
start = time.perf_counter()
import tensorflow_progress
{}
print(time.perf_counter() - start)
"""


def printed(script: str, *arguments: str) -> float:
    command = [sys.executable, "-c", script, *arguments]
    return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])


def run() -> Iterator[Row]:
    yield Row("`import tensorflow_progress`", printed(IMPORT.format("")), at_most=0.3)
    monitor = min(printed(IMPORT.format("tensorflow_progress.Monitor()")) for _ in range(3))
    yield Row("The same, and the first `Monitor()`", monitor)
    with tempfile.TemporaryDirectory() as folder:
        yield from monitor_rows(folder)
        growth = printed(MEMORY, folder)
        yield Row("Growth of memory from 1M to 10M `Monitor` steps", growth, "MB", at_most=2)
        yield from callback_rows(folder)


if __name__ == "__main__":
    main(run)

"""What the notebook's display costs for each epoch, beside livelossplot if that is installed.

Both publish through a real IPython shell, whose messages are measured instead of being sent.
"""

import contextlib
import io
import json
import random
import time
from importlib.util import find_spec

from common import Row, main
from IPython.core.interactiveshell import InteractiveShell

from tensorflow_progress import Monitor
from tensorflow_progress.reporters.bar import BarStyle
from tensorflow_progress.reporters.bar.notebook import NotebookBar

SHELL = InteractiveShell.instance()


def results(epoch):
    loss = 2 / (epoch + 1) ** 0.5
    metrics = {"loss": loss, "accuracy": 1 - loss / 3}
    return metrics | {f"val_{n}": v * random.uniform(0.95, 1.05) for n, v in metrics.items()}


@contextlib.contextmanager
def messages():
    sent = []
    SHELL.display_pub.publish = lambda data, *_, transient=None, **__: sent.append(
        ((transient or {}).get("display_id"), json.dumps(data, default=str))
    )
    with contextlib.redirect_stdout(io.StringIO()):
        yield sent


def ours(epochs):
    """Seconds and bytes an epoch, with a redraw after each; bytes of curves; bytes that stay."""
    now = [0.0]
    with messages() as sent:
        start = time.perf_counter()
        bar = NotebookBar(BarStyle())
        with Monitor(epochs, bar=False, reporters=[bar], clock=lambda: now[0]) as monitor:
            for epoch in monitor.epochs():
                now[0] += 2
                monitor.step(results(epoch))
        seconds = time.perf_counter() - start
    curves = [len(text) for _, text in sent if "<svg" in text]
    sizes = sum(len(text) for _, text in sent), sum(map(len, dict(sent).values()))
    return seconds / epochs, sizes[0] / epochs, sum(curves) / len(curves), sizes[1]


def livelossplot(epochs):
    import matplotlib
    from livelossplot import PlotLosses

    matplotlib.use("module://matplotlib_inline.backend_inline")
    SHELL.enable_gui = lambda gui=None: None
    SHELL.enable_matplotlib("inline")
    plot = PlotLosses()
    with messages() as sent:
        for epoch in range(epochs):
            plot.update(results(epoch))
        plot.send()
        start, before = time.perf_counter(), len(sent)
        for _ in range(5):
            plot.send()
        seconds = time.perf_counter() - start
    return seconds / 5, sum(len(text) for _, text in sent[before:]) / 5


def run():
    random.seed(0)
    seconds, size, curves, _ = ours(50)
    peer, their_seconds, their_size = "livelossplot, as last measured", 0.37, 63_000
    if find_spec("livelossplot"):
        peer, (their_seconds, their_size) = "livelossplot", livelossplot(25)
    yield Row("An epoch of 50, redrawn", seconds * 1e3, "ms", peer, their_seconds * 1e3, 20)
    yield Row("Its curves", curves / 1e3, "kB", peer, their_size / 1e3, 20)
    yield Row("Its curves, table and bars", size / 1e3, "kB", peer, their_size / 1e3)
    seconds, size, curves, saved = ours(1000)
    yield Row("An epoch of 1,000, redrawn", seconds * 1e3, "ms", peer, their_seconds * 1e3, 20)
    yield Row("Its curves", curves / 1e3, "kB", peer, their_size / 1e3, 20)
    yield Row("What 1,000 epochs leave", saved / 1e3, "kB", at_most=300)


if __name__ == "__main__":
    main(run)

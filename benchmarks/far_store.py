"""Reading 100 runs from a store that takes 50 ms a request: an S3 server on 127.0.0.1, delayed."""

import logging
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import s3fs
from common import Row, best_in_turns, best_time, main, process_time
from moto.server import create_backend_app
from werkzeug.serving import make_server

from tensorflow_progress import EventWriter, summarize
from tensorflow_progress.runs.follower import RunFollower

RUNS, DELAY, URL = 100, 0.05, "s3://bucket/logs"
FETCH_AT_ONCE = "import s3fs; fs = s3fs.S3FileSystem(); fs.cat(fs.find('bucket/logs'))"
# With TensorFlow installed, TensorBoard's reader loads it. The peer is spared those seconds.
TENSORBOARD = f"""import sys; sys.modules['tensorflow'] = None
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
runs = EventMultiplexer().AddRunsFromDirectory({URL!r}).Reload()
assert sum(len(runs.Tensors(run, 'epoch_loss')) for run in runs.Runs()) == {30 * RUNS}"""


@contextmanager
def server() -> Iterator[None]:
    """Serves S3 in another process, and points every client of this one and its children at it."""
    app = create_backend_app("s3")

    def delayed(*request: object) -> object:
        time.sleep(DELAY)
        return app(*request)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    listener = make_server("127.0.0.1", 0, delayed, threaded=True)
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        del os.environ[name]
    endpoint = f"http://127.0.0.1:{listener.server_port}"
    os.environ.update(
        AWS_ACCESS_KEY_ID="dummy",
        AWS_SECRET_ACCESS_KEY="dummy",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL=endpoint,
        S3_ENDPOINT=endpoint,
        no_proxy="127.0.0.1",
    )
    process = multiprocessing.get_context("fork").Process(target=listener.serve_forever)
    process.start()
    try:
        yield
    finally:
        process.terminate()


def upload(fs: s3fs.S3FileSystem, writer: EventWriter, first: int, last: int) -> None:
    """Adds some epochs to a local log, and puts it in the store as each of the runs."""
    epochs = np.arange(first, last)
    writer.add_series("epoch_loss", 1 / (epochs + 1), epochs, time.time() + epochs)
    writer.flush()
    data, name = Path(writer.path).read_bytes(), Path(writer.path).name
    fs.pipe({f"{URL}/trial_{run}/train/{name}": data for run in range(RUNS)})


def run() -> Iterator[Row]:
    with server(), tempfile.TemporaryDirectory() as scratch, EventWriter(scratch) as writer:
        fs = s3fs.S3FileSystem(use_listings_cache=False)
        fs.mkdir("bucket")
        upload(fs, writer, 0, 30)
        assert len(summarize(URL)) == RUNS
        ours, at_once = best_in_turns([lambda: summarize(URL), lambda: fs.cat(fs.find(URL))], 3)
        yield Row(f"`summarize`, {RUNS} far runs", ours, "s", "fetching at once", at_once, 0.67)

        peer = process_time([sys.executable, "-c", FETCH_AT_ONCE], 2)
        seconds = {}
        for command in ("status", "summary", "export"):
            seconds[command] = process_time(
                [sys.executable, "-m", "tensorflow_progress", command, URL], 2
            )
            yield Row(
                f"`{command}`, {RUNS} far runs",
                seconds[command],
                "s",
                "fetching at once",
                peer,
                0.67,
            )
        loader = process_time([sys.executable, "-c", TENSORBOARD], 1)
        yield Row(
            f"`status`, {RUNS} far runs", seconds["status"], "s", "TensorBoard's loader", loader
        )

        follower = RunFollower(URL)
        follower.poll()
        yield Row(f"Idle `watch` poll, {RUNS} far runs", best_time(follower.poll))
        upload(fs, writer, 30, 31)
        polled = best_time(follower.poll, 1)
        assert {one.completed_epochs for one in follower.summaries(0)} == {31}
        yield Row(
            f"`watch` poll, news in {RUNS} far runs", polled, "s", "fetching at once", at_once, 0.67
        )


if __name__ == "__main__":
    main(run)

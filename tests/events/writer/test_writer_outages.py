"""The real S3 driver against a small server on 127.0.0.1 that fails, stalls or never answers."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tensorflow_progress import EventWriter, read_scalars
from tensorflow_progress.events.writer import delivery, object_sink
from tests.support.event_files import plain_read, python, wait_until
from tests.support.s3 import ignore_aws_settings

pytest.importorskip("s3fs")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(b"<ListBucketResult></ListBucketResult>")

    def do_HEAD(self):
        self.send_error(404)

    def do_PUT(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(b"", content)

    def answer(self, body, content=None):
        store, status = self.server, 200
        if store.fault == "silence" or (content and b"never answer" in content):
            store.refusals += 1
            store.over.wait(100)
            self.close_connection = True
            return
        if store.fault == "503":
            store.refusals += 1
            status, body = 503, b"<Error><Code>ServiceUnavailable</Code></Error>"
        elif content:
            store.objects[self.path] = content
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")  # So the client looks the host up each time.
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def store(monkeypatch):
    ignore_aws_settings(monkeypatch)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(delivery, "BACKOFF_SECONDS", (0.01, 0.05))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as store:
        store.objects, store.fault, store.refusals, store.over = {}, None, 0, threading.Event()
        store.options = {"anon": True, "endpoint_url": f"http://127.0.0.1:{store.server_port}"}
        threading.Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        yield store
        store.over.set()
        store.shutdown()


def steps_in(store, folder):
    names = sorted(name for name in list(store.objects) if name.startswith(f"/logs/{folder}/"))
    return [row[0] for name in names for row in plain_read(store.objects[name]).get("x", [])]


@pytest.mark.parametrize(("fault", "cause"), [("503", "OSError"), ("silence", "did not answer")])
def test_a_log_outlasts_an_outage_in_which_validation_begins(
    store, monkeypatch, capsys, fault, cause
):
    settings = {"flush_seconds": 0.01, "storage_options": store.options, "drop_when_full": True}
    with EventWriter("s3://logs/train", **settings) as train:
        assert train.longest_delay == 10
        if fault == "silence":
            monkeypatch.setattr(object_sink, "TIMEOUT_SECONDS", 0.5)
        store.fault = fault
        validation = EventWriter("s3://logs/validation", alongside=train, **settings)
        for step in range(2):
            train.add_scalar("x", 0, step)
            validation.add_scalar("x", 0, step)
            wait_until(lambda step=step: store.refusals > 2 + 2 * step)
        store.fault = None
        wait_until(lambda: steps_in(store, "train") == steps_in(store, "validation") == [0, 1])
    begun, ended = capsys.readouterr().err.splitlines()
    assert cause in begun
    assert ended.endswith("works again.")


@pytest.mark.parametrize("fault", ["503", "silence"])
def test_a_store_that_is_down_from_the_start_is_an_error(store, monkeypatch, fault):
    monkeypatch.setattr(object_sink, "TIMEOUT_SECONDS", 0.5)
    store.fault = fault
    with pytest.raises(OSError, match="s3://logs/train"):
        EventWriter("s3://logs/train", storage_options=store.options)


def test_the_last_upload_at_exit_can_look_up_the_host(store):
    options = {**store.options, "endpoint_url": f"http://localhost:{store.server_port}"}
    options["config_kwargs"] = {"connector_args": {"use_dns_cache": False}}
    script = f"""
        writer = EventWriter("s3://logs/train", flush_seconds=3600, storage_options={options!r})
        writer.add_scalar("x", 0, 1)
    """
    assert "tensorflow_progress:" not in python(script).stderr
    assert steps_in(store, "train") == [1]


@pytest.mark.parametrize(
    "end",
    [
        "ending.PATIENCE_SECONDS = 0.3; add()",
        "class Last:\n def __del__(self): add()\nlast = Last()",
    ],
)
def test_an_upload_that_cannot_end_does_not_keep_the_process_alive(store, tmp_path, end):
    script = f"""
import tempfile
from tensorflow_progress.events.writer import ending
tempfile.tempdir = sys.argv[1]
writer = EventWriter("s3://logs/train", storage_options={store.options!r})
def add(): writer.add_scalar("never answer", 0, 1)
{end}
"""
    done = python(script, tmp_path)
    assert (done.returncode, done.stderr.count("They are saved in")) == (0, 1), done.stderr
    assert [run["never answer"].steps.tolist() for run in read_scalars(tmp_path).values()] == [[1]]

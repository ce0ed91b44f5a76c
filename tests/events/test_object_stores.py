"""Logs on a real S3 server, which runs on 127.0.0.1 and is the only host that is contacted."""

import itertools
import os

import fsspec
import pytest

from tensorflow_progress import EventWriter, Monitor, ScalarReader, read_scalars, summarize
from tensorflow_progress.events.reader.results import DamagedFileWarning
from tensorflow_progress.events.writer import object_sink
from tests.support.event_files import HEADER, losses, python, wait_until
from tests.support.s3 import ignore_aws_settings

s3fs = pytest.importorskip("s3fs")
moto_server = pytest.importorskip("moto.server")
_buckets = itertools.count()


@pytest.fixture(scope="module")
def options():
    server = moto_server.ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        ignore_aws_settings(patch)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        yield {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}
        server.stop()


@pytest.fixture
def s3(options):
    return s3fs.S3FileSystem(**options, skip_instance_cache=True, use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    name = f"bucket-{next(_buckets)}"
    s3.mkdir(name)
    return f"s3://{name}"


def steps(result, run="."):
    return result[run]["loss"].steps.tolist() if result else []


def test_a_live_run_shows_up_unasked_and_is_read_as_it_grows(bucket, options, monkeypatch):
    monkeypatch.setattr(object_sink.ObjectSink, "interval", 0.01)
    reader = ScalarReader(bucket, storage_options=options)
    assert not reader.poll()
    with EventWriter(f"{bucket}/my run [1]", flush_seconds=0.01, storage_options=options) as writer:
        for step in range(3):
            writer.add_scalar("loss", 0, step)
            assert steps(wait_until(reader.poll), "my run [1]") == [step]
    assert steps(read_scalars(writer.path, storage_options=options)) == [0, 1, 2]


def test_a_long_run_goes_on_in_new_objects(bucket, options, s3, monkeypatch):
    monkeypatch.setattr(object_sink, "FULL_BYTES", 500)
    monkeypatch.setattr(object_sink.ObjectSink, "interval", 0)
    reader, seen = ScalarReader(bucket, storage_options=options), []
    with EventWriter(bucket, storage_options=options) as writer:
        for start in range(0, 60, 10):
            writer.add_series("loss", [0] * 10, range(start, start + 10))
            writer.flush()
            seen += steps(reader.poll())
    run = read_scalars(bucket, storage_options=options)["."]
    assert seen == run["loss"].steps.tolist() == list(range(60))
    assert len(run.files) == 3
    assert len({file.wall_time for file in run.files}) == 1


def test_a_whole_run_is_logged_with_the_drivers_own_settings(bucket, options, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    with Monitor(steps=3, bar=False, log_dir=f"{bucket}/run", log_every=1) as monitor:
        for _ in range(3):
            monitor.step(loss=0.5)
    assert read_scalars(bucket)["run/train"]["batch_loss"].values.tolist() == [0.5] * 3
    assert [run.state for run in summarize(bucket)] == ["finished"]


def test_two_writers_in_one_folder(bucket, options):
    with (
        EventWriter(bucket, storage_options=options) as first,
        EventWriter(f"{bucket}/", storage_options=options) as second,
    ):
        second.add_scalar("loss", 0, 2)
        first.add_scalar("loss", 0, 1)
    assert steps(read_scalars(f"{bucket}/", storage_options=options)) == [1, 2]


def test_a_name_that_only_starts_the_same_is_another_run(bucket, options, s3):
    for step in (1, 10):
        s3.pipe_file(f"{bucket}/run{step}/tfevents", HEADER + losses([step])[0])
    result = read_scalars(f"{bucket}/run1", storage_options=options)
    assert (list(result), steps(result)) == (["."], [1])


def test_damage_is_named_by_its_url(bucket, options, s3):
    s3.pipe_file(f"{bucket}/tfevents", b"".join([HEADER, b"?", *losses([1])]))
    with pytest.warns(DamagedFileWarning, match=f"^{bucket}/tfevents: skipped 1 "):
        assert steps(read_scalars(bucket, storage_options=options)) == [1]


def test_what_is_missing_is_an_error_and_is_not_created(bucket, options, s3):
    for url in (f"{bucket}/absent", "s3://misspelt/logs"):
        with pytest.raises(FileNotFoundError, match=url):
            read_scalars(url, storage_options=options)
    with pytest.raises(FileNotFoundError, match=r"bucket does not exist: 's3://misspelt/logs/"):
        EventWriter("s3://misspelt/logs", storage_options=options)
    assert not s3.exists("misspelt")


def test_an_outage_is_raised_and_loses_nothing(bucket, options, s3):
    with EventWriter(bucket, storage_options=options) as writer:
        writer.add_scalar("loss", 0, 1)
        writer.flush()
        s3.rm(bucket, recursive=True)
        writer.add_scalar("loss", 0, 2)
        with pytest.raises(OSError, match=bucket):
            writer.flush()
        s3.mkdir(bucket)
    assert steps(read_scalars(bucket, storage_options=options)) == [1, 2]


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_exit_and_fork_with_a_writer_left_open(bucket, options):
    # A host name has to be looked up, which the driver does in a thread pool.
    options = {**options, "endpoint_url": options["endpoint_url"].replace("127.0.0.1", "localhost")}
    script = f"""
        import multiprocessing
        writer = EventWriter({bucket!r}, flush_seconds=3600, storage_options={options!r})
        writer.add_scalar("loss", 0, 1)
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=writer.add_scalar, args=("loss", 0, 2))
        child.start()
        child.join()
    """
    done = python(script)
    assert "tensorflow_progress:" not in done.stderr
    assert steps(read_scalars(bucket, storage_options=options)) == [1, 2]

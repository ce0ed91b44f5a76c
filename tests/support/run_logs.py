"""Logs as Keras, Lightning, Hugging Face and our own callback write them, on a made-up clock."""

import itertools
from pathlib import Path

import pytest
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from tensorflow_progress import summarize
from tensorflow_progress.events import run_record
from tensorflow_progress.events.records import frame
from tensorflow_progress.events.run_record import RunEnd, RunStart

T0 = 1_700_000_000.0  # 2023-11-14 22:13:20 UTC
HOUR = 3600
REAL_RUNS = Path(__file__).parents[3] / "shared" / "events" / "runs"
needs_real_runs = pytest.mark.skipif(not REAL_RUNS.is_dir(), reason="no ../shared/events/runs")

_serials = itertools.count()


class Log:
    """One event file. Times are seconds after `T0`."""

    def __init__(self, folder, opened=0.0, pid=1):
        Path(folder).mkdir(parents=True, exist_ok=True)
        name = f"events.out.tfevents.{int(T0 + opened)}.host.{pid}.{next(_serials):06}"
        self.path = Path(folder, name)
        self._write(Event(wall_time=T0 + opened, file_version="brain.Event:2"))

    def add(self, time, step, values):
        event = Event(wall_time=T0 + time, step=step)
        for tag, value in values.items():
            event.summary.value.add(tag=tag, simple_value=value)
        return self._write(event)

    def record(self, time, step, record, tag=run_record.RUN_TAG):
        text = record if isinstance(record, str) else run_record.encode(record)
        event = Event(wall_time=T0 + time, step=step)
        value = event.summary.value.add(tag=tag)
        value.metadata.plugin_data.plugin_name = "text"
        value.tensor.dtype = 7
        value.tensor.string_val.append(text.encode())
        return self._write(event)

    def hparams(self, time, hparams, *, ended=False):
        """The start or the end of a session, from TensorBoard's own code."""
        from tensorboard.plugins.hparams import metadata, plugin_data_pb2, summary_v2

        event = Event(wall_time=T0 + time, summary=summary_v2.hparams_pb(hparams or {"a": 0}))
        if ended:
            data = plugin_data_pb2.HParamsPluginData(session_end_info={"status": 1})
            event.summary.value[0].tag = metadata.SESSION_END_INFO_TAG
            event.summary.value[0].metadata.CopyFrom(metadata.create_summary_metadata(data))
        return self._write(event)

    def session_start(self, time, step):
        mark = SessionLog(status=SessionLog.START)
        return self._write(Event(wall_time=T0 + time, step=step, session_log=mark))

    def _write(self, event):
        with self.path.open("ab") as file:
            file.write(frame(event.SerializeToString()))
        return self


def only(path, at=100 * HOUR, **options):
    """The summary of the one run under `path`, `at` seconds after `T0`."""
    (run,) = summarize(path, now=T0 + at, **options)
    return run


def falling(epoch):
    return 1 / (epoch + 1)


def keras_fit(folder, epochs, began=0.0, each=600.0, loss=falling, pid=1):
    """`keras.callbacks.TensorBoard`, over the 0-based `epochs`."""
    train = Log(folder / "train", began, pid)
    validation = Log(folder / "validation", began + each * 0.9, pid)
    for count, epoch in enumerate(epochs, 1):
        time = began + count * each
        train.add(time, epoch, {"epoch_loss": loss(epoch), "epoch_accuracy": epoch / 64})
        validation.add(time + each / 1e4, epoch, {"epoch_loss": 2 * loss(epoch)})
    return train


def lightning_fit(folder, steps, began=0.0, per_epoch=200, first_epoch=0, every=50, validate=True):
    """Lightning, over the 0-based `steps`, at 3 s a step and 60 s a validation."""
    log, time = None, began
    for step in steps:
        time += 3
        epoch = step // per_epoch + first_epoch
        if (step + 1) % every == 0:
            log = log or Log(folder, time)
            values = {"train_loss": falling(step), "train_MulticlassAccuracy": step / 4096}
            log.add(time, step, values | {"epoch": epoch})
        if validate and (step + 1) % per_epoch == 0:
            time += 60
            log = log or Log(folder, time)
            log.add(time, step, {"val_loss": falling(epoch), "epoch": epoch})
    return log


def own_fit(folder, until, total=6, first=0, began=0.0, outcome=None, loss=falling, pid=1):
    """Our callback, from epoch `first` `until` a number of them, at 100 steps and 100 s each."""
    train, validation = Log(folder / "train", began, pid), Log(folder / "validation", began, pid)
    train.record(began, first * 100, RunStart(total, 100, first, first * 100))
    for step in range(first * 100, round(until * 100) + 1, 10):
        elapsed, epoch = step - first * 100, (step - 1) // 100
        pulse = {run_record.ELAPSED_TAG: elapsed, run_record.EPOCHS_TAG: step / 100}
        if elapsed:
            pulse |= {run_record.RATE_TAG: 1, "batch_loss": loss(epoch)}
            pulse |= {run_record.ETA_TAG: total * 100 - step} if total else {}
        train.add(began + elapsed, step, pulse)
        if elapsed and step % 100 == 0:
            ended = {"epoch_loss": loss(epoch), run_record.EPOCH_SECONDS_TAG: 100}
            train.add(began + elapsed, epoch, ended)
            validation.add(began + elapsed, epoch, {"epoch_loss": 2 * loss(epoch)})
    if outcome:
        train.record(began + elapsed, step, RunEnd(outcome, int(until), step))
    return train

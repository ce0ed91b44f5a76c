"""Feeds the saved-callback loader damaged archives, damaged JSON, and records of any shape.

A file must give callbacks that can be saved again and log to no URL, or a printable ValueError.
Nothing may be imported or left on the disk.

With atheris installed: python fuzz/saved_callbacks.py -max_total_time=600 -timeout=5
"""

import importlib
import io
import json
import sys
import tempfile
import zipfile
from pathlib import Path

import atheris

importlib.import_module("keras")  # First, so that it is not instrumented.
with atheris.instrument_imports(include=["tensorflow_progress"]):
    from tensorflow_progress import attach_callbacks, load_callbacks
    from tensorflow_progress.callbacks import EventSummaryWriter, TQDMProgressBar, TrainingReport

ENTRIES = [
    {"class": f"tensorflow_progress>{type(callback).__name__}", "config": callback.get_config()}
    for callback in (TQDMProgressBar(), TrainingReport(), EventSummaryWriter("logs"))
]
STATE = {"wait": 1, "best": 0.5, "best_weights": [{"$": "stored", "value": [0, "int8", [20]]}]}
STOPPING = {"class": "keras.callbacks>EarlyStopping", "config": {}, "state": {"keras": STATE}}
KINDS = ["scalar", "stored", "float", "tuple", "set", "dict", "array", "bytes", "path"]
WORDS = [
    *KINDS,
    *("$", "value", "module", "class_name", "config", "this", "inf", "nan", "int8", "float16"),
    *("30s", "memory:", "//", "::", "file:", "{", "}", "{value", "{name", "{n", "{bar", "{eta"),
    *("{rate", "{total", "{remaining_s", "{percentage", ":", "!r", ".3f", "c", "500", "%", "\0"),
]
folder = tempfile.TemporaryDirectory()
PATH = Path(folder.name, "model.keras")


def any_value(source: atheris.FuzzedDataProvider, depth: int = 0) -> object:
    def several(make):
        return [make() for _ in range(source.ConsumeIntInRange(0, 4))]

    def inner():
        return any_value(source, depth + 1)

    def text():
        return "".join(several(lambda: source.PickValueInList(WORDS)))

    makers = [
        lambda: None,
        source.ConsumeBool,
        source.ConsumeFloat,
        lambda: source.ConsumeInt(source.PickValueInList([1, 4, 9, 200])),
        lambda: source.ConsumeUnicode(source.ConsumeIntInRange(0, 12)),
        text,
        lambda: several(inner),
        lambda: dict(several(lambda: (text(), inner()))),
        lambda: {"$": source.PickValueInList(KINDS), "value": inner()},
    ]
    return source.PickValueInList(makers if depth < 40 else makers[:6])()


def damaged(data: bytes, source: atheris.FuzzedDataProvider) -> bytes:
    result = bytearray(data)
    while source.remaining_bytes():
        at, size = source.ConsumeIntInRange(0, len(result)), source.ConsumeIntInRange(0, 4)
        result[at : at + source.PickValueInList([size, 0, 4])] = source.ConsumeBytes(size)
    return bytes(result)


def metadata(entries: list) -> bytes:
    return json.dumps({"tensorflow_progress": {"version": 2, "callbacks": entries}}).encode()


def archive(text: bytes, method: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        array = "tensorflow_progress.array.0", b"1" * 20
        for name, data in (("metadata.json", text), ("config.json", b"{}"), array):
            file.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def any_file(source: atheris.FuzzedDataProvider) -> bytes:
    layer = source.ConsumeIntInRange(0, 4)
    if layer == 0:
        method = source.PickValueInList([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
        return damaged(archive(metadata(ENTRIES[2:]), method), source)
    if layer == 1:
        return archive(damaged(metadata([*ENTRIES, STOPPING]), source))
    if layer == 2:
        state = STATE | {source.PickValueInList(list(STATE)): any_value(source)}
        return archive(metadata([{**STOPPING, "state": {"keras": state}}]))
    entry = source.PickValueInList(ENTRIES)
    changed = {source.PickValueInList(list(entry["config"])): any_value(source)}
    return archive(metadata([{**entry, "config": entry["config"] | changed}]))


def check(data: bytes) -> None:
    PATH.write_bytes(any_file(atheris.FuzzedDataProvider(data)))
    try:
        callbacks = load_callbacks(PATH)
        for callback in callbacks:
            assert "://" not in getattr(callback, "log_dir", "").removeprefix("file://")
            assert all(isinstance(name, str) for name in getattr(callback, "metrics", None) or ())
        attach_callbacks(PATH, callbacks)
    except ValueError as error:
        assert str(error).startswith(str(PATH)), error
        assert len(str(error)) < 2000 and str(error).isascii() <= str(error).isprintable()
    else:
        assert len(load_callbacks(PATH)) == len(callbacks)
    assert "this" not in sys.modules
    assert list(PATH.parent.iterdir()) == [PATH]


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()

"""Carries a `CSVLogger`'s file over to a resumed run, without the epochs that are done again."""

import csv
import os
import sys
from typing import Any

from .keras_package import keras


def is_csv_logger(callback: Any) -> bool:
    return isinstance(callback, keras.callbacks.CSVLogger)


def read(logger: Any) -> str:
    """The file's text, which is empty if there is no file."""
    if not _file_system().exists(logger.filename):
        return ""
    with _open(logger.filename, "rb") as file:
        return bytes(file.read()).decode(errors="surrogateescape")


def rewind(logger: Any, text: str, epoch: int) -> None:
    """Before `on_train_begin`, takes an appending logger's file back to `text`.

    Other runs may append to the same file, so rows are removed only if they count up from `epoch`.
    """
    current = read(logger)
    if current == text or (current and not current.startswith(text)):
        return
    rows = current[len(text) :].split("\n")[0 if text else 1 : -1]  # Less a header or half a row.
    if not all(row.split(logger.sep)[0].strip() == str(n) for n, row in enumerate(rows, epoch)):
        return
    if current and os.path.isfile(logger.filename):
        os.truncate(logger.filename, len(_encoded(text)))
    else:
        with _open(logger.filename, "wb") as file:
            file.write(_encoded(text))


def refill(logger: Any, text: str) -> None:
    """After `on_train_begin`, which has emptied the file, writes `text` to it again."""
    file = getattr(logger.csv_file, "buffer", logger.csv_file)
    file.write(_encoded(text))
    file.flush()
    if text and logger.keys is not None:  # The logger would write a header with its own writer.
        columns = ["epoch", *logger.keys]
        logger.writer = csv.DictWriter(logger.csv_file, columns, delimiter=logger.sep)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _file_system() -> Any:
    """What this Keras opens the logger's file with."""
    module = sys.modules[keras.callbacks.CSVLogger.__module__]
    return getattr(module, "file_utils", None) or module.tf.io.gfile


def _open(path: str, mode: str) -> Any:
    files = _file_system()
    return (getattr(files, "File", None) or files.GFile)(path, mode)

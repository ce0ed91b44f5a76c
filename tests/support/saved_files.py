"""`.keras` files with a callback record written by hand, as a stranger might write one."""

import json
import zipfile

BAR = "tensorflow_progress>TQDMProgressBar"
REPORT = "tensorflow_progress>TrainingReport"
WRITER = "tensorflow_progress>EventSummaryWriter"


def with_metadata(path, text, config="{}", compression=zipfile.ZIP_STORED):
    """An archive with no weights."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("metadata.json", text)
        archive.writestr("config.json", config)
    return path


def with_record(path, record):
    return with_metadata(path, json.dumps({"tensorflow_progress": record}))


def with_callback(path, name, **config):
    return with_record(path, {"version": 1, "callbacks": [{"class": name, "config": config}]})


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {member.filename: archive.read(member) for member in archive.infolist()}


def described(callbacks):
    return [(type(callback), callback.get_config()) for callback in callbacks]

"""Files that are broken, too large, or written to do harm."""

import json
import struct
import sys
import tracemalloc
import zipfile

import fsspec
import pytest

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    attach_callbacks,
    load_callbacks,
    load_model,
)
from tensorflow_progress.framework.keras_package import keras
from tests.support.models import fit, tiny_model
from tests.support.saved_files import (
    BAR,
    REPORT,
    WRITER,
    members,
    with_callback,
    with_metadata,
    with_record,
)

register = keras.saving.register_keras_serializable("stranger tests")


@register
class Wrapper(keras.callbacks.Callback):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def get_config(self):
        return {"inner": self.inner}

    @classmethod
    def from_config(cls, config):
        return cls(keras.saving.deserialize_keras_object(config["inner"]))


@register
def not_a_callback(**config):
    pytest.fail("A saved name was called.")


class JoiningWriter(EventSummaryWriter):
    def __init__(self, start, end):
        super().__init__(start + end)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "model.keras"


@pytest.fixture
def planted(tmp_path, monkeypatch):
    """A serialized object from a module that could be imported."""
    (tmp_path / "planted.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    yield {"module": "planted", "class_name": "Thing", "registered_name": "Thing", "config": {}}
    assert "planted" not in sys.modules


def test_no_module_is_imported_for_a_callback_or_its_config(path, planted):
    for name in ("planted.Thing", "planted>Thing", "CSVLogger", "keras.callbacks.CSVLogger"):
        with pytest.raises(ValueError, match=r"is not known here\. Import the module"):
            load_callbacks(with_callback(path, name))
    with pytest.raises(ValueError, match="'Thing' from the module 'planted'"):
        load_callbacks(with_callback(path, "stranger tests>Wrapper", inner=[planted]))


def test_no_module_is_imported_for_the_model(path, planted):
    config = {"module": "keras", "class_name": "Sequential", "config": {"layers": [planted]}}
    with pytest.raises(ValueError, match=r"model\.keras: it needs 'Thing' from the module"):
        load_model(with_metadata(path, "{}", json.dumps(config)))


def test_a_registered_name_that_is_no_callback_is_not_called(path):
    with pytest.raises(ValueError, match="but is not one"):
        load_callbacks(with_callback(path, "stranger tests>not_a_callback"))


def test_loading_creates_no_file_and_training_changes_none(path, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    entries = [
        {"class": WRITER, "config": {"log_dir": "logs"}},
        {"class": REPORT, "config": {"logger": str(notes)}},
    ]
    callbacks = load_callbacks(with_record(path, {"version": 1, "callbacks": entries}))
    assert set(tmp_path.iterdir()) == {notes, path}
    model = tiny_model()
    fit(model, callbacks, verbose=0)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    fit(model, load_callbacks(path), verbose=0)
    assert {file: file.read_bytes() for file in before} == before
    with pytest.raises(OSError, match=r"notes\.txt"):
        fit(model, load_callbacks(with_callback(path, WRITER, log_dir=str(notes))), verbose=0)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    "url",
    [
        *("memory://theirs", " MEMORY://theirs", "file://memory://theirs", "a/../memory://theirs"),
        *("simplecache::memory://theirs", "simplecache::memory", "file://a::memory://theirs"),
        *("zip://a::file://notes.zip", r"\\localhost\share", "file:////localhost/share"),
    ],
)
def test_a_saved_url_is_refused(path, url):
    with pytest.raises(ValueError, match=r"would send logs to .* pass that URL as log_dir"):
        load_callbacks(with_callback(path, WRITER, log_dir=url))
    with pytest.raises(ValueError, match="would send logs"):
        load_model(path, log_dir={"another": "logs"})


def test_a_url_is_found_inside_another_callback_or_put_together_by_a_subclass(path):
    attach_callbacks(with_metadata(path, "{}"), [Wrapper([EventSummaryWriter("memory://theirs")])])
    with pytest.raises(ValueError, match="would send logs"):
        load_callbacks(path)
    assert load_callbacks(path, log_dir="mine")[0].inner[0].log_dir == "mine"
    with pytest.raises(ValueError, match="JoiningWriter would send logs"):
        load_callbacks(with_callback(path, "JoiningWriter", start="memory:/", end="/theirs"))


def test_logs_go_where_the_loading_user_says(path, tmp_path):
    model, memory = tiny_model(), fsspec.filesystem("memory")
    with_callback(path, WRITER, log_dir="memory://asked for")
    fit(model, load_callbacks(path, log_dir=tmp_path / "mine"), verbose=0)
    assert list(tmp_path.glob("mine/train/*tfevents*"))
    assert not memory.exists("/asked for")
    fit(model, load_callbacks(path, log_dir="memory://asked for"), verbose=0)
    assert memory.find("/asked for")
    memory.rm("/asked for", recursive=True)


def test_several_folders_need_a_mapping(path):
    writers = [EventSummaryWriter("file://logs"), EventSummaryWriter("memory://theirs")]
    attach_callbacks(with_metadata(path, "{}"), writers)
    with pytest.raises(ValueError, match="several folders"):
        load_callbacks(path, log_dir="mine")
    loaded = load_callbacks(path, log_dir={"memory://theirs": "mine"})
    assert [writer.log_dir for writer in loaded] == ["file://logs", "mine"]


def test_a_newer_record_says_to_upgrade_and_is_not_overwritten(path):
    with_record(path, {"version": 3, "anything": "else"})
    for use in (load_callbacks, load_model, lambda file: attach_callbacks(file, [])):
        with pytest.raises(ValueError, match=r"format 3.*pip install --upgrade"):
            use(path)
    assert b"anything" in members(path)["metadata.json"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (None, "needs a version and a list"),
        ({"version": "1", "callbacks": []}, "needs a version and a list"),
        ({"version": 1, "callbacks": [[]]}, "entry 1 lacks a class or config"),
        ({"version": 1, "callbacks": [{}] * 101}, "more than the limit of 100"),
    ],
)
def test_a_broken_record(path, record, message):
    with pytest.raises(ValueError, match=message):
        load_callbacks(with_record(path, record))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"colour": "red"}, "unexpected keyword argument 'colour'"),
        ({"update_per_second": "fast"}, "update_per_second"),
        ({"metrics": ["loss", {}]}, "metrics must be a list of names"),
        ({"metrics_format": "{value.__class__}"}, "without attribute or index access"),
        ({"epoch_bar_format": "{n:999999999}"}, "width or precision"),
        ({"metrics": json.loads("[" * 40 + "]" * 40)}, "nested too deeply; the limit is 32"),
        ({"metrics": {"$": "pickle", "value": ""}}, "broken value of the kind 'pickle'"),
        ({"metrics": {"$": "array", "value": ["int8", [1], [999.5e99]]}}, "an array whose items"),
        ({"metrics": {"$": "array", "value": ["int8", [2**40], [1]]}}, "an array whose items"),
        ({"metrics": {"$": "set", "value": [2**70]}}, "64-bit"),
        ({"$": "tuple", "value": []}, "not a dict"),
        ({"\x1b[2J": 1}, r"\\x1b\[2J"),
    ],
)
def test_a_broken_config(path, config, message):
    with pytest.raises(ValueError, match=f"model.keras: .* TQDMProgressBar is refused.*{message}"):
        load_callbacks(with_callback(path, BAR, **config))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a":', "not valid JSON"),
        (b"\xff\xff\xff", "not valid JSON"),
        ("[]", "not a JSON object"),
        ("[" * 1_000_000, "nested too deeply"),
        (" " * (5 << 20), "5,242,880 bytes; the limit is 4,194,304"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_broken_metadata(path, text, message):
    with pytest.raises(ValueError, match=f"metadata.json .*{message}"):
        load_callbacks(with_metadata(path, text))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_that_understates_its_size_is_not_unpacked(path, method):
    data = bytearray(with_metadata(path, bytes(32 << 20), compression=method).read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 100)
    path.write_bytes(data)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"not a whole \.keras file"):
        load_callbacks(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16 << 20


def test_a_model_config_that_unpacks_to_too_much(path):
    with_metadata(path, "{}", bytes(17 << 20), zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match=r"config\.json has .* the limit is 16,777,216"):
        load_model(path)


def test_a_logger_name_that_would_fill_the_memory(path):
    # `logging` keeps a string for each dot in a name: gigabytes, for this one.
    with pytest.raises(ValueError, match=r"TrainingReport is refused.*logger"):
        load_callbacks(with_callback(path, REPORT, logger="a." * 100_000))


def test_damage_to_any_byte_gives_the_callbacks_or_an_error_that_names_the_file(path):
    whole = with_callback(path, BAR).read_bytes()
    cut = [whole[:size] for size in range(0, len(whole), 7)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(len(whole))]
    for data in cut + flipped:
        path.write_bytes(data)
        try:
            assert [type(callback) for callback in load_callbacks(path)] == [TQDMProgressBar]
        except ValueError as error:
            assert str(error).startswith(str(path))

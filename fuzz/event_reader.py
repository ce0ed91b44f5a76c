"""Fuzzes the event reader, and holds what it returns against plain protobuf.

    pip install atheris
    python fuzz/event_reader.py -max_total_time=600

A fuzzer never guesses a checksum, so an input is a list of payloads, which are framed here. Each is
repeated, so that the bulk decoder takes it. The same bytes then go in unframed, as damage.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["tensorflow_progress.events"]):
    from tensorflow_progress import ScalarReader, read_scalars
    from tensorflow_progress.events.reader import file_buffer
    from tensorflow_progress.events.reader.results import DamagedFileWarning
    from tests.support import event_files as files

SEPARATOR = b"\xfe\xed"
REPEATS = [1, 13, 50, 130]
WINDOWS = [64, 700, 9000, 1 << 20]


def check(folder: Path, data: bytes) -> None:
    if len(data) < 4:
        return
    file_buffer.BUFFER_SIZE = WINDOWS[data[0] % 4]
    records = [files.record(payload) for payload in data[3:].split(SEPARATOR)[:8]]
    records *= REPEATS[data[0] // 4 % 4]
    path = files.write(folder, records)
    sound = path.read_bytes()
    found = files.rows_of(read_scalars(path))
    files.assert_same(found, files.plain_read(sound))

    at = len(files.HEADER) + data[1] * (len(sound) - len(files.HEADER)) // 256
    damaged = sound[:at] + data[3:] + sound[at + data[2] :]
    path.write_bytes(damaged[:at])
    reader = ScalarReader(path)
    polls = [reader.poll()]
    files.append(path, damaged[at:])
    polls.append(reader.poll())
    for damage in polls[0].damage + polls[1].damage:
        assert 0 < damage.size <= len(damaged) - damage.offset
    for tag, rows in files.rows_of(polls[0]).items():  # What came before the damage is intact.
        files.assert_same({tag: rows}, {tag: found[tag][: len(rows)]})


def write_seeds(folder: Path) -> None:
    text = files.value("progress/run", 0, "uint8 content", plugin="text")
    text.tensor.string_val.append(b"{}" * 40)
    for index, encoding in enumerate(files.ENCODINGS):
        named, bare = (files.value("loss", 1, encoding, plugin) for plugin in ("scalars", None))
        events = [files.event(index, named), files.event(1 << 2 * index, bare, named)]
        events += [files.event(0, files.image(90) if index % 2 else text)]
        payloads = SEPARATOR.join(files.payloads(b"".join(events)))
        (folder / str(index)).write_bytes(bytes([index * 5, 128, 3]) + payloads)


if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", DamagedFileWarning)
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory() as corpus:
        write_seeds(Path(corpus))
        # Under atheris's instrumentation, and only then, the process grows by 30 kB an input.
        options = ["-max_len=1500", "-timeout=20", "-rss_limit_mb=8000", "-malloc_limit_mb=100"]
        atheris.Setup(
            [sys.argv[0], *options, *sys.argv[1:], corpus], lambda data: check(Path(logs), data)
        )
        atheris.Fuzz()

"""Reading event files: `read_scalars` beside TensorBoard's readers and a plain protobuf loop.

Set EVENT_FILES to a folder of real logs to time it as well.
"""

import os
import re
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import google_crc32c
import numpy as np
import tensorboard_data_server
from common import Row, best_in_turns, best_time, main
from tensorboard.compat.proto.event_pb2 import Event

from tensorflow_progress import ScalarReader, read_scalars
from tensorflow_progress.events.records import frame

REAL_FILES = Path(os.environ.get("EVENT_FILES", Path(__file__).parents[2] / "shared/events/runs"))
TAGS = [
    "batch_loss",
    "batch_accuracy",
    "batch_learning_rate",
    "grad/norm",
    "batch_steps_per_second",
]
RANDOM = np.random.default_rng(0)


def write(folder: Path, events: Iterator[Event]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "events.out.tfevents.1700000000.host").open("wb") as file:
        file.write(frame(Event(wall_time=1.7e9, file_version="brain.Event:2").SerializeToString()))
        file.writelines(frame(event.SerializeToString()) for event in events)
    return folder


def scalars(steps: int, tags: list[str], per_event: int = 1, tensors: bool = False) -> Iterator:
    """Events as PyTorch writes them or, with `tensors`, as `tf.summary.scalar` does."""
    events = [Event() for _ in tags[::per_event]]
    values = [events[i // per_event].summary.value.add(tag=tag) for i, tag in enumerate(tags)]
    for value in values if tensors else ():
        value.metadata.plugin_data.plugin_name = "scalars"
        value.tensor.dtype = 1
        value.tensor.tensor_shape.SetInParent()
    for step in range(steps):
        for value, number in zip(values, RANDOM.random(len(values)).tolist(), strict=True):
            if tensors:
                value.tensor.tensor_content = struct.pack("<f", number)
            else:
                value.simple_value = number
        for index, event in enumerate(events):
            event.step, event.wall_time = step, 1.7e9 + step * 0.0137 + index * 1e-5
            yield event


def with_images(events: Iterator[Event], every: int, size: int) -> Iterator[Event]:
    image = Event(wall_time=1.7e9)
    image.summary.value.add(tag="samples").image.encoded_image_string = RANDOM.bytes(size)
    for index, event in enumerate(events):
        if index % every == 0:
            yield image
        yield event


def plain_loop(path: Path) -> dict:
    """The same job, done the obvious way."""

    def checksum(data: bytes) -> int:
        crc = google_crc32c.value(data)
        return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

    result, plugins = {}, {}
    for file in [path] if path.is_file() else sorted(path.rglob("*tfevents*")):
        points = defaultdict(list)
        with file.open("rb") as stream:
            while header := stream.read(12):
                length, stored = struct.unpack("<QI", header)
                assert checksum(header[:8]) == stored
                payload = stream.read(length)
                assert checksum(payload) == struct.unpack("<I", stream.read(4))[0]
                event = Event.FromString(payload)
                for value in event.summary.value:
                    tag = value.tag
                    if value.HasField("simple_value"):
                        points[tag].append((event.step, event.wall_time, value.simple_value))
                    elif (
                        plugins.setdefault(tag, value.metadata.plugin_data.plugin_name) == "scalars"
                    ):
                        tensor = value.tensor
                        number = (tensor.float_val or struct.unpack("<f", tensor.tensor_content))[0]
                        points[tag].append((event.step, event.wall_time, number))
        result[file] = {
            tag: list(map(np.array, zip(*rows, strict=True))) for tag, rows in points.items()
        }
    return result


def rust_server(folder: Path) -> float:
    """The time that the server itself logs for its load cycle."""
    command = [tensorboard_data_server.server_binary(), "--logdir", folder, "--host", "127.0.0.1"]
    command += ["--port", "0", "--reload", "once", "--checksum", "--die-after-stdin", "-v"]
    command += ["--samples-per-plugin", "scalars=all"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:
        for line in server.stderr:
            if match := re.search(r"Finished load cycle \(([\d.]+)(m?)s\)", line):
                server.stdin.close()
                return float(match[1]) / (1000 if match[2] else 1)
    raise RuntimeError("The server ended without loading")


def in_new_process(imports: str, statement: str, folder: Path) -> tuple[float, float]:
    """The seconds that `statement` takes, and the peak megabytes of the whole process."""
    script = f"""{imports}
import re, time
path, start = {str(folder)!r}, time.perf_counter()
result = {statement}
print(time.perf_counter() - start)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    output = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    seconds, kilobytes = map(float, output.split()[-2:])
    return seconds, kilobytes / 1000


def ours(folder: Path) -> tuple[float, float]:
    imports = "from tensorflow_progress import read_scalars"
    return min(in_new_process(imports, "read_scalars(path)", folder) for _ in range(5))


PYTHON_PEERS = {
    "EventAccumulator": (
        "import tensorflow\n"
        "from tensorboard.backend.event_processing.event_accumulator import EventAccumulator",
        "EventAccumulator(path, {'scalars': 0, 'tensors': 0}).Reload()",
    ),
    "tbparse": ("import tensorflow, tbparse", "tbparse.SummaryReader(path).scalars"),
}


def million(root: Path) -> Iterator[Row]:
    for name, tensors in [("simple_value", False), ("tensors", True)]:
        folder = write(root / name, scalars(200_000, TAGS, tensors=tensors))
        case, (seconds, megabytes) = f"Read 1M scalars, {name}", ours(folder)
        rust = min(rust_server(folder) for _ in range(3))
        yield Row(case, seconds, peer="Rust server", theirs=rust, at_least=5)
        yield Row(f"{case}: peak memory", megabytes, "MB", at_most=150)
        for peer, (imports, statement) in PYTHON_PEERS.items():
            statement = statement.replace(").scalars", ").tensors") if tensors else statement
            theirs, _ = in_new_process(imports, statement, folder)
            yield Row(case, seconds, peer=peer, theirs=theirs, at_least=30)
        if tensors:
            continue
        larger = write(root / "larger", scalars(2_000_000, TAGS))
        yield Row("Read 10M scalars, against 1M", ours(larger)[0] / seconds, "times", at_most=11)
        reader = ScalarReader(larger)
        reader.poll()
        yield Row("Poll an idle log of 10M scalars", best_time(reader.poll, 20) * 1e3, "ms")


def beside_plain_loop(case: str, path: Path, repeats: int = 7) -> Row:
    mine, theirs = best_in_turns([partial(read_scalars, path), partial(plain_loop, path)], repeats)
    return Row(case, mine * 1e3, "ms", "protobuf loop", theirs * 1e3)


def shapes(root: Path) -> Iterator[Row]:
    many = [f"layer_{index}/{'weights' * (index % 4)}/norm" for index in range(20_000)]
    cases = {
        "1,000 scalars": scalars(200, TAGS),
        "2,000 tags": scalars(100, many[:2000]),
        "2,000 tags, tensors": scalars(100, many[:2000], tensors=True),
        "20,000 tags of one point": scalars(1, many),
        "5 values an event": scalars(40_000, TAGS, per_event=5),
        "2,000 values an event": scalars(100, many[:2000], per_event=2000),
        "scalars between 10 kB images": with_images(scalars(20_000, TAGS), 20, 10_000),
        "scalars between 200 kB images": with_images(scalars(1000, TAGS), 5, 200_000),
        "scalars between 5 MB images": with_images(scalars(2000, TAGS), 250, 5_000_000),
    }
    for case, events in cases.items():
        yield beside_plain_loop(f"Read {case}", write(root / "shape", events))
    for steps in (4, 40):
        for run in range(1000):
            write(root / "small" / f"run{run}", scalars(steps, TAGS))
        yield beside_plain_loop(f"Read 1,000 files of {steps * 5} scalars", root / "small")


def real_files() -> Iterator[Row]:
    if files := [
        file for file in REAL_FILES.rglob("*tfevents*") if file.suffix != ".profile-empty"
    ]:
        yield beside_plain_loop(f"Read {len(files)} real files", REAL_FILES)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as root:
        yield from million(Path(root))
        yield from shapes(Path(root))
    yield from real_files()


if __name__ == "__main__":
    main(run)

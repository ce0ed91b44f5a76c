import pytest

from tensorflow_progress.events.writer import delivery, file_sink
from tests.support.disk import Disk


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setattr(file_sink, "os", disk := Disk())
    monkeypatch.setattr(delivery, "BACKOFF_SECONDS", (0.001, 0.01))
    yield disk
    disk.moving.set()

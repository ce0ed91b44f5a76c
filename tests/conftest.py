import os
import signal
import time
from importlib.util import find_spec

import pytest
from hypothesis import settings

from tests.support.clock import Clock

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.pop("TENSORFLOW_PROGRESS_ALERTS", None)  # Or tests would send to a developer's targets.
for name in ("COLUMNS", "LINES"):  # readline sets these for the workers of pytest-xdist.
    os.environ.pop(name, None)
os.environ["TZ"] = "UTC"
time.tzset()
# A shell starts a background job with Ctrl-C ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

if not find_spec("keras"):
    collect_ignore = ["callbacks", "resuming", "saving", "calibration/test_calibration.py"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def little_patience(monkeypatch, tmp_path):
    """Writers give up soon at the end, and save what is unsent under the test's own folder."""
    monkeypatch.setattr("tensorflow_progress.events.writer.ending.PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

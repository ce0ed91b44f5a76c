from functools import partial

import pytest

from tensorflow_progress.callbacks import relay


@pytest.fixture
def keras_clock(clock, monkeypatch):
    """A clock for the callbacks. It moves only when told to, and no thread runs."""
    monkeypatch.setattr(relay, "Engine", partial(relay.Engine, clock=clock))
    return clock

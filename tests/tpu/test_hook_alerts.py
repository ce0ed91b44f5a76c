import pytest

tf = pytest.importorskip("tensorflow")

from tensorflow_progress import IterationsPerLoopHook, ProgressHook  # noqa: E402
from tests.support.alert_servers import Inbox  # noqa: E402
from tests.support.device_loop import device_loop, train, v1  # noqa: E402


def test_a_session_that_ends_and_one_that_crashes():
    inbox = Inbox()
    with tf.Graph().as_default():
        hook = ProgressHook(last_step=20, bar=False, desc="tpu job", alerts=inbox)
        train(loop := device_loop(), [hook, IterationsPerLoopHook(10, last_step=20)])
        assert "\nstep 20/20 (100%)" in inbox.wait()[0]
        with pytest.raises(KeyError), v1.train.MonitoredSession(hooks=[hook]) as session:
            session.run(loop)
            raise KeyError("label")
    assert inbox.news == ["finished", "failed"]
    assert inbox.texts[1].startswith("tpu job on ")
    assert "KeyError: 'label'" in inbox.texts[1]

import os
import threading

import pytest

from tensorflow_progress.engine.locks import fork_safe_lock

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def test_a_child_never_inherits_a_lock_that_another_thread_holds():
    lock, holding, forking = fork_safe_lock(), threading.Event(), threading.Event()
    os.register_at_fork(before=forking.set)  # Runs before the hooks that were registered earlier.

    def draw():
        with lock:
            holding.set()
            forking.wait()

    thread = threading.Thread(target=draw)
    thread.start()
    holding.wait()
    if not (pid := os.fork()):
        os._exit(not lock.acquire(blocking=False))
    thread.join()
    assert os.waitpid(pid, 0)[1] == 0

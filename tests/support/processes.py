"""Child processes that cannot outlive a test."""

import contextlib
import subprocess


@contextlib.contextmanager
def running(command, **options):
    """`Popen`, but the child is killed if the block fails, where `Popen` would wait for ever."""
    with subprocess.Popen(command, **options) as child:
        try:
            yield child
            child.wait(timeout=60)
        finally:
            child.kill()

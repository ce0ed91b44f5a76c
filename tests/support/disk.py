"""A disk that a test can stall or fill, and a check of what reached it."""

import errno
import os
import threading

import pytest

from tensorflow_progress import read_scalars

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


class Disk:
    """Stands between writers and their files, to stall them or to fail."""

    def __init__(self):
        self.moving, self.refusals = threading.Event(), 0
        #: The bytes that still fit, and the error after those.
        self.room, self.code = None, errno.ENOSPC
        self.moving.set()

    def __getattr__(self, name):
        return getattr(os, name)

    def write(self, descriptor, data):
        assert self.moving.wait(100)
        if self.room == 0:
            self.refusals += 1
            raise OSError(self.code, os.strerror(self.code))
        written = os.write(descriptor, data[: self.room])
        self.room = self.room and self.room - written
        return written


def steps_in(folder):
    return read_scalars(folder)["."]["x"].steps.tolist()

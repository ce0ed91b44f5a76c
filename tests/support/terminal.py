"""A real pseudo-terminal as stdout and stderr, with its screen read by pyte."""

import contextlib
import os
import struct
import sys
import termios
import threading
from fcntl import ioctl
from unittest import mock

import pyte

_SYNC = b"\0"


class Terminal:
    def __init__(self, columns=80, rows=100, encoding="utf-8", term="xterm"):
        self._master, self._device = os.openpty()
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._encoding, self._term = encoding, term
        self._synced = threading.Semaphore(0)
        self.received = b""
        self.resize(columns)

    def __enter__(self):
        self._stack = stack = contextlib.ExitStack()
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        stack.callback(os.close, self._master)
        stack.callback(reader.join)
        stack.callback(os.close, self._device)
        stack.callback(self._sync)
        for name in ("stdout", "stderr"):
            stream = open(os.dup(self._device), "w", encoding=self._encoding)
            stack.enter_context(mock.patch.object(sys, name, stack.enter_context(stream)))
        stack.enter_context(mock.patch.dict(os.environ, TERM=self._term))
        return self

    def __exit__(self, *_):
        self._stack.close()
        self._device = None

    def resize(self, columns):
        ioctl(self._device, termios.TIOCSWINSZ, struct.pack("4H", self.screen.lines, columns, 0, 0))
        self.screen.resize(columns=columns)

    @property
    def lines(self):
        """The lines that hold text, those that have scrolled away included."""
        if self._device is not None:
            self._sync()
        columns = range(self.screen.columns)
        gone = ["".join(row[x].data for x in columns) for row in self.screen.history.top]
        return [line.rstrip() for line in gone + self.screen.display if line.strip()]

    @property
    def text(self):
        return "\n".join(self.lines)

    def _sync(self):
        os.write(self._device, _SYNC)
        assert self._synced.acquire(timeout=60)

    def _read(self):
        stream = pyte.ByteStream(self.screen)
        with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
            while data := os.read(self._master, 65536):
                self.received += data.replace(_SYNC, b"")
                stream.feed(data)
                for _ in range(data.count(_SYNC)):
                    self._synced.release()

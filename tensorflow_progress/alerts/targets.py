"""Where alerts go. Each target has a queue and a thread, so a slow one holds nothing up."""

import atexit
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from ..runtime.streams import say
from .services import Service
from .wording import Message

VARIABLE = "TENSORFLOW_PROGRESS_ALERTS"
#: How long a crash or an exit waits for messages that are still on their way.
LAST_SECONDS = 10.0
_MAX_WAITING = 100
# A comma may also stand within a URL, as between the recipients of a mail.
_BETWEEN_URLS = re.compile(r"[\s,;]+(?=[A-Za-z][A-Za-z0-9+]*://)")

Target = str | Callable[[str], object]
_busy: set["_Outbox"] = set()
_urls: set[str] = set()


def hide_urls(text: str) -> str:
    """`text` without the URL of any target of this process, which an exception might quote."""
    for url in sorted(_urls, key=len, reverse=True):
        text = text.replace(url, "[alert URL]")
    return text


class _Outbox:
    """The messages that wait for one target. Its thread lives only while there are some."""

    def __init__(self, name: str, send: Callable[[Message], bool]) -> None:
        self._name, self._send = name, send
        self._waiting: deque[Message] = deque(maxlen=_MAX_WAITING)
        self._changed = threading.Condition()
        self._sending_since = time.monotonic()
        self.complained = False

    def post(self, message: Message) -> None:
        with self._changed:
            self._waiting.append(message)
            idle = self not in _busy
            _busy.add(self)
        if not idle:
            if time.monotonic() - self._sending_since > LAST_SECONDS:
                self._complain("it does not answer")
            return
        self._sending_since = time.monotonic()
        thread = threading.Thread(target=self._run, name="tensorflow_progress alerts", daemon=True)
        try:
            thread.start()
        except RuntimeError:  # Python is exiting.
            self._run()

    def _run(self) -> None:
        while message := self._next():
            self._sending_since = time.monotonic()
            try:
                if not self._send(message):
                    self._complain("it cannot be reached, or refused the message")
            except (Exception, SystemExit) as error:  # Its text may quote a webhook's URL.
                self._complain(f"it raised {type(error).__name__}")

    def _next(self) -> Message | None:
        with self._changed:
            if self._waiting:
                return self._waiting.popleft()
            _busy.discard(self)
            self._changed.notify_all()
            return None

    def wait(self, deadline: float, *, last: bool) -> None:
        with self._changed:
            done = self._changed.wait_for(lambda: self not in _busy, deadline - time.monotonic())
        if last and not done:
            self._waiting.clear()
            self._complain("it does not answer")

    def _complain(self, reason: str) -> None:
        if not self.complained:
            self.complained = True
            say(
                f"an alert to {self._name} was not delivered: {reason}. Later ones are still tried."
            )


class Targets:
    """Functions and Apprise URLs; with none, the URLs in the environment variable.

    A copy shares them. A pickle holds none, and reads the variable when it is loaded.

    Raises:
        TypeError: If one is neither a string nor a function.
        ValueError: If a URL is not valid.
        ImportError: If there is a URL, and Apprise is not installed.
    """

    def __init__(self, targets: Iterable[Target] = ()) -> None:
        self._outboxes: list[_Outbox] = []
        for target in targets:
            self._add(target, "")
        if not self._outboxes and (urls := os.environ.get(VARIABLE, "").strip()):
            self._add(urls, f" in {VARIABLE}")

    def _add(self, target: object, source: str) -> None:
        if callable(target):
            name = f"target {len(self) + 1} ({getattr(target, '__name__', 'a function')})"
            self._outboxes.append(_Outbox(name, lambda message: _call(target, message)))
        elif isinstance(target, str):
            for url in _BETWEEN_URLS.split(target.strip()):
                service = Service(url, f"Alert target {len(self) + 1}{source}")
                name = f"target {len(self) + 1} ({service.name})"
                self._outboxes.append(_Outbox(name, service.send))
                _urls.add(url)
        else:
            raise TypeError(
                f"Alert target {len(self) + 1} must be an Apprise URL or a function; got a "
                f"{type(target).__name__}."
            )

    def __len__(self) -> int:
        return len(self._outboxes)

    def __deepcopy__(self, memo: Any) -> "Targets":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Targets, ()

    def send(self, message: Message) -> None:
        """Queues a message for each target."""
        for outbox in self._outboxes:
            outbox.post(message)

    def wait(self, seconds: float, *, last: bool = False) -> None:
        """Waits for the queued messages. If this is their `last` chance, says which missed it."""
        _wait([one for one in self._outboxes if last or not one.complained], seconds, last)


def _call(function: Callable[[str], object], message: Message) -> bool:
    function(f"{message.title}\n{message.body}")
    return True


def _wait(outboxes: Iterable[_Outbox], seconds: float, last: bool) -> None:
    deadline = time.monotonic() + seconds
    for outbox in outboxes:
        outbox.wait(deadline, last=last)


def _forget_parent() -> None:
    while _busy:
        _busy.pop()._waiting.clear()


atexit.register(lambda: _wait(_busy.copy(), LAST_SECONDS, last=True))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)

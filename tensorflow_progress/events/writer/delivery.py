"""When a backlog is written to its sink, and what the user is told when that fails."""

import io
import os
import tempfile
from time import monotonic

from ...runtime.streams import say
from .backlog import Backlog
from .sink import Sink

#: The wait after a failed write doubles from the first of these to the second.
BACKOFF_SECONDS = 0.5, 10.0


class Outage:
    """Says once that a log cannot be written, and once that it is back, for all its writers."""

    def __init__(self) -> None:
        self._failing: set[str] = set()
        self._first = ""
        self._dropped = 0

    def begin(self, folder: str, cause: str) -> None:
        is_first = not self._failing
        self._failing.add(folder)
        if is_first:
            self._first = folder
            say(f"cannot write to {folder}; events are kept and retried. {cause}")

    def end(self, folder: str) -> None:
        if folder in self._failing:
            self._failing.discard(folder)
            if not self._failing:
                say(f"writing to {self._first} works again.{self.take_dropped()}")

    def drop(self, folder: str, points: int) -> None:
        """Counts points that found the buffer full, which is how a write that hangs shows."""
        self._dropped += points
        self.begin(folder, "The buffer is full, so new step points are dropped.")

    def take_dropped(self) -> str:
        """A sentence on the points that were dropped since the last call, if there were any."""
        dropped, self._dropped = self._dropped, 0
        return f" {dropped:,} points were dropped while the buffer was full." if dropped else ""


class Delivery:
    """Writes a backlog every `delay` seconds, or as seldom as the sink or a failure demands.

    It has no thread: a caller waits for `seconds_until_due` and then calls `attempt`.

    Attributes:
        error: Why the latest attempt failed, if it did.
        failed_to_close: Whether all was written and closing failed, as it can on a network disk.
        was_rescued: Whether nothing has been stored since the last `rescue`.
    """

    def __init__(self, backlog: Backlog, sink: Sink, delay: float, outage: Outage) -> None:
        self.backlog, self.sink, self.outage = backlog, sink, outage
        self.error: Exception | None = None
        self.failed_to_close = self.was_rescued = False
        self._delay = delay
        self._backoff = BACKOFF_SECONDS[0]
        self._due = monotonic() + delay
        self._rescue_folder = ""

    def seconds_until_due(self) -> float:
        return max(self._due - monotonic(), 0)

    def hurry(self, *, urgently: bool = False) -> None:
        """Skips the delay, and if `urgently` the sink's interval too, but never the backoff."""
        if self.error is None:
            self._due = 0 if urgently else min(self._due, self.sink.ready_at)

    def attempt(self, *, announce: bool = True, close: bool = False) -> Exception | None:
        """Writes the backlog now, and returns the error if that fails.

        Args:
            announce: Whether to tell the user of a failure. A caller that gets the error need not.
            close: Whether to close the sink once all is written.
        """
        began, sink, had_backlog = monotonic(), self.sink, bool(self.backlog)
        try:
            sink.open()
            self.backlog.write(sink)
            if close:
                sink.close()
            else:
                sink.sync()
        except Exception as error:
            self.error, self._due = error, monotonic() + self._backoff
            self.failed_to_close |= close and not self.backlog
            self._backoff = min(2 * self._backoff, BACKOFF_SECONDS[1])
            if announce:
                self.outage.begin(sink.folder, describe(error))
            return error
        self.error, self._backoff = None, BACKOFF_SECONDS[0]
        self._due = max(began + self._delay, sink.ready_at)
        if had_backlog or not self.was_rescued:  # With nothing left to write, any store works.
            self.was_rescued = False
            self.outage.end(sink.folder)
        return None

    def rescue(self) -> None:
        """Moves the backlog to an event file in the temporary folder, and says where."""
        self.was_rescued = True
        cause = describe(self.error) if self.error else "It did not answer in time."
        try:
            outcome = f"They are saved in {self._save_unsent()}; copy it there."
        except OSError as error:
            outcome = f"They are lost: {describe(error)}"
        problem = f"the last events could not be written to {self.sink.folder}. {cause}"
        say(f"{problem} {outcome}{self.outage.take_dropped()}")

    def _save_unsent(self) -> str:
        self._rescue_folder = self._rescue_folder or tempfile.mkdtemp(prefix="unsent-events-")
        path = os.path.join(self._rescue_folder, self.sink.new_name())
        # The builtin `open` is gone while Python tears down its modules.
        with io.BufferedWriter(io.FileIO(path, "x")) as file:
            file.write(self.sink.header)
            file.writelines(self.backlog.take_unsent(self.sink))
        return path


def describe(error: Exception) -> str:
    """The error as a sentence, without the path that an `OSError` would repeat."""
    reason = getattr(error, "strerror", None) or str(error)
    return f"{type(error).__name__}: {reason.rstrip('.')}."

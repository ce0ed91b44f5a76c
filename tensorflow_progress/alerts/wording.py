"""The words of an alert, which are the same from within a run and from its log."""

from typing import Literal, NamedTuple

from ..core.formatting import format_clock, format_duration, format_share, printable, shortened

Level = Literal["info", "success", "warning", "failure"]
_MAX_NAME, _MAX_DETAIL = 80, 400


class Message(NamedTuple):
    """A title of one line, a body of a few, and a level that services show as a colour."""

    title: str
    body: str
    level: Level


class Standing(NamedTuple):
    """What each message says of its run.

    Attributes:
        done: Such as "3/10 epochs".
        metric: Such as "best val_loss 0.3100 at epoch 2".
        eta: The time left, for a run that goes on.
    """

    run: str
    done: str
    fraction: float | None
    metric: str | None
    elapsed: float | None
    eta: float | None
    now: float

    def message(self, news: str, level: Level, detail: str | None = None) -> Message:
        """The message titled "RUN: `news`"."""
        share = "" if self.fraction is None else f" ({format_share(self.fraction)})"
        parts = [self.done + share, self.metric and _brief(self.metric, _MAX_DETAIL)]
        if self.elapsed is not None:
            parts.append(f"elapsed {format_duration(self.elapsed)}")
        if self.eta is not None:
            ends = format_clock(self.now + self.eta, self.now)
            parts.append(f"{format_duration(self.eta)} left, ends {ends}")
        lines = [detail and _brief(detail, _MAX_DETAIL), ", ".join(filter(None, parts))]
        title = f"{_brief(self.run, _MAX_NAME)}: {_brief(news, _MAX_NAME)}"
        return Message(title, "\n".join(filter(None, lines)), level)


def _brief(text: str, most: int) -> str:
    return printable(shortened(text, most))

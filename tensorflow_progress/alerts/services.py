"""Sends to an Apprise URL. A URL holds secrets, so none of it goes into a log or an error."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar

from .wording import Message

# These log a URL's path or a request's headers, at levels that programs do turn on.
_TALKATIVE = ("apprise", "urllib3", "requests", "requests_oauthlib", "oauthlib")
_muted = ContextVar("muted", default=False)


def _is_allowed(record: logging.LogRecord) -> bool:
    return not _muted.get()


@contextlib.contextmanager
def _muting() -> Iterator[None]:
    """Drops what those libraries log, on this thread alone."""
    for name, logger in logging.root.manager.loggerDict.copy().items():
        if isinstance(logger, logging.Logger) and name.partition(".")[0] in _TALKATIVE:
            logger.addFilter(_is_allowed)
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


class Service:
    """The service, such as Slack or a mail server, that a URL names.

    Args:
        url: One URL, or several with commas or spaces between them.
        where: What an error calls the URL.

    Raises:
        ImportError: If Apprise is not installed.
        ValueError: If Apprise cannot use the URL.
    """

    def __init__(self, url: str, where: str) -> None:
        try:
            import apprise
        except ImportError as error:
            raise ImportError(
                "Alerts to a URL need apprise: pip install 'tensorflow-progress[alerts]'"
            ) from error
        # With no timeout of its own, Apprise sends from our thread. Its pool would delay an exit.
        asset = apprise.AppriseAsset(service_timeout=0, async_mode=False)
        self._apprise, valid = apprise.Apprise(asset=asset), False
        with _muting(), contextlib.suppress(Exception):  # Its text could quote the URL.
            valid = self._apprise.add(url)
        if not valid:
            raise ValueError(
                f"{where} is not a URL that Apprise can use. (It is not shown, as it may hold a "
                "secret.) A webhook is jsons://HOST/PATH, and mail is mailtos://USER:PASSWORD@HOST"
                "; `apprise --details` lists every service."
            )
        self.name = ", ".join(str(service.service_name) for service in self._apprise)

    def send(self, message: Message) -> bool:
        """Whether the service took the message."""
        with _muting():
            title, body, level = message
            return bool(self._apprise.notify(body, title, level, body_format="text"))

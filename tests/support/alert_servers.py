"""A real webhook and a real SMTP server on 127.0.0.1, and a function, that collect alerts."""

import contextlib
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.ports import free_addresses

SECRET = "T0kenThatMustNotLeak"


class Inbox:
    """A function target. `texts` are the messages so far, each a title and then a body."""

    def __init__(self):
        self.texts = []
        self._changed = threading.Condition()

    def __call__(self, text):
        with self._changed:
            self.texts.append(text)
            self._changed.notify_all()

    def wait(self, count=1):
        """The messages, once there are this many."""
        with self._changed:
            assert self._changed.wait_for(lambda: len(self.texts) >= count, 60), self.texts
        return self.texts

    @property
    def news(self):
        """Each title, without the run's name."""
        return [text.splitlines()[0].partition(": ")[2] for text in self.texts]


@contextlib.contextmanager
def webhook():
    """An inbox with a `url`. It answers with its `status`, once its event `answering` is set."""
    inbox = Inbox()
    inbox.status, inbox.answering, inbox.levels = 200, threading.Event(), []
    inbox.answering.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = inbox.status
            inbox.levels.append(sent["type"])
            inbox(f"{sent['title']}\n{sent['message']}")
            inbox.answering.wait(60)
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        inbox.url = f"json://127.0.0.1:{server.server_port}/hook/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield inbox
        finally:
            inbox.answering.set()
            server.shutdown()


@contextlib.contextmanager
def mail_server():
    """An inbox with a `url`. `mails` are the whole mails."""
    from aiosmtpd.controller import Controller

    inbox = Inbox()
    inbox.mails = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
            inbox.mails.append(mail)
            inbox(f"{mail['Subject']}\n{mail.get_body(['plain']).get_content()}")
            return "250 OK"

    (address,) = free_addresses(1)
    port = int(address.partition(":")[2])
    server = Controller(Handler(), "127.0.0.1", port, server_hostname="localhost")
    server.start()
    inbox.url = f"mailto://{address}?smtp=127.0.0.1&from=run@example.test&to=me@example.test"
    try:
        yield inbox
    finally:
        server.stop()

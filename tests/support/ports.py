"""Addresses for the servers that tests start."""

import contextlib
import socket


def free_addresses(count):
    """This many different `127.0.0.1:port`, on which nothing listens."""
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in held]

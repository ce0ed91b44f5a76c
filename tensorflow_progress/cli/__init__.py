"""The `tensorflow-progress` command."""

from .commands import main

__all__ = ["main"]

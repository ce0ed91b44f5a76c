"""The engine that drives displays from a run's events, and its API for hand-written loops."""

from .loop import Monitor

__all__ = ["Monitor"]

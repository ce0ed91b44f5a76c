"""Wrapping a method of one object for a while, such as `write` of `sys.stdout`."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any


class Patches:
    """Sets wrappers on the objects themselves, since logging handlers hold on to a stream."""

    def __init__(self) -> None:
        self._set: list[tuple[Any, str, Any, Any]] = []

    def wrap(self, target: Any, method: str, wrapper: Callable[..., Any]) -> None:
        """Calls of the method go to `wrapper`, with the method itself as the first argument."""
        with contextlib.suppress(AttributeError, TypeError):  # It may take no attributes.
            ours, earlier = partial(wrapper, getattr(target, method)), vars(target).get(method)
            setattr(target, method, ours)
            self._set.append((target, method, ours, earlier))

    def undo(self) -> None:
        """A wrapper that someone else has wrapped in turn stays, and must pass calls on."""
        while self._set:
            target, method, ours, earlier = self._set.pop()
            if vars(target).get(method) is ours:
                delattr(target, method)
                if earlier:
                    setattr(target, method, earlier)

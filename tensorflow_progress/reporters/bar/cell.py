"""Outputs of a notebook's cell that are updated in place."""

import uuid
from collections.abc import Callable
from typing import Any

from .patches import Patches


class NotebookCell:
    """Named outputs, in the order of their first use. One is sent only when it changes.

    An update to an output that `clear_output` has removed goes nowhere. So that call is watched,
    and the outputs are then displayed anew.
    """

    def __init__(self) -> None:
        self._contents: dict[str, dict[str, str]] = {}
        self._id = uuid.uuid4().hex
        self._cleared = False
        self._patches = Patches()

    def set(self, name: str, html: str, text: str = "") -> None:
        """`text` is for readers of the saved notebook that show no HTML."""
        if not self._contents:
            from IPython import get_ipython

            self._patches.wrap(get_ipython().display_pub, "clear_output", self._clear_output)
        if self._cleared:
            self._cleared, old_id, self._id = False, self._id, uuid.uuid4().hex
            for other, content in self._contents.items():
                # If it was only a widget's area that was cleared, the old output is still there.
                _publish(_bundle("", ""), old_id + other, update=True)
                self._add(other, content)
        content = _bundle(html, text)
        if name not in self._contents:
            self._add(name, content)
        elif content != self._contents[name]:
            _publish(content, self._id + name, update=True)
        self._contents[name] = content

    def close(self) -> None:
        self._patches.undo()

    def _add(self, name: str, content: dict[str, str]) -> None:
        # A console would print the text of a new output, and never replace it.
        _publish(_bundle("", ""), self._id + name, update=False)
        if any(content.values()):
            _publish(content, self._id + name, update=True)

    def _clear_output(self, clear: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = clear(*args, **kwargs)
        self._cleared = True
        return result


def _bundle(html: str, text: str) -> dict[str, str]:
    return {"text/html": html, "text/plain": text}


def _publish(content: dict[str, str], display_id: str, update: bool) -> None:
    from IPython.display import publish_display_data

    publish_display_data(content, transient={"display_id": display_id}, update=update)

"""The bar in a notebook: outputs that are updated in place, and so stay small."""

import html
import sys
from collections import deque
from importlib.util import find_spec
from typing import Any

from .line import BarLine, clean

_FIRST_KEPT, _LAST_KEPT = 3, 17


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def notebook_view() -> "TextView":
    return WidgetView() if find_spec("ipywidgets") else TextView()


class _Output:
    """One output of the cell, which is sent only when it changes."""

    def __init__(self) -> None:
        from IPython.display import display

        self._content: dict[str, Any] = {"text/plain": ""}
        self._handle = display(self._content, raw=True, display_id=True)

    def set(self, text: str, other_forms: dict[str, Any] | None = None) -> None:
        content = {**(other_forms or {}), "text/plain": text}
        if content != self._content:
            self._content = content
            self._handle.update(content, raw=True)


class TextView:
    """One block of text: the first and the latest of the lines that stay, then the live ones."""

    width = 110

    def __init__(self) -> None:
        self._output = _Output()
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=_LAST_KEPT)
        self._hidden = 0

    def keep(self, lines: list[BarLine]) -> None:
        self._hidden += len(self._last) == _LAST_KEPT
        (self._first if len(self._first) < _FIRST_KEPT else self._last).append(self._text(lines))

    def show(self, lines: list[BarLine]) -> None:
        gap = [f"... {self._hidden} more ..."] if self._hidden else []
        blocks = [*self._first, *gap, *self._last, self._text(lines)]
        self._output.set("\n".join(filter(None, blocks)))

    def end(self, lines: list[BarLine]) -> None:
        self.show(lines)

    def close(self) -> None:
        pass

    def _text(self, lines: list[BarLine]) -> str:
        return "\n".join(line.render(self.width) for line in lines)


class WidgetView(TextView):
    """Widgets for the live lines. Those that stay are text, which a saved notebook keeps."""

    def __init__(self) -> None:
        import ipywidgets

        super().__init__()
        self._widgets = ipywidgets
        self._rows: list[Any] = []
        self._box = ipywidgets.VBox()
        self._widget_output = _Output()
        self._widget_output.set("", self._box._repr_mimebundle_())

    def show(self, lines: list[BarLine]) -> None:
        super().show([])
        while len(self._rows) < len(lines):
            bar = self._widgets.FloatProgress(max=1, layout={"flex": "0 0 20%", "width": "auto"})
            labels = [self._widgets.HTML(layout={"flex": "0 0 auto"}) for _ in range(2)]
            self._rows.append(self._widgets.HBox([labels[0], bar, labels[1]]))
        for row, line in zip(self._rows, lines, strict=False):
            left, bar, right = row.children
            left.value, right.value = _markup(line.left), _markup(line.right)
            bar.value = line.fraction or 0
            bar.layout.display = "none" if line.fraction is None else None
        self._box.children = self._rows[: len(lines)]

    def end(self, lines: list[BarLine]) -> None:
        self.show(lines)
        # The text is for viewers that have no widgets, or no longer have these.
        forms = self._box._repr_mimebundle_() if lines else None
        self._widget_output.set(self._text(lines), forms)
        for row in self._rows[len(lines) :]:
            for widget in (*row.children, row):
                widget.close()


def _markup(text: str) -> str:
    return f'<span style="font-family:monospace;white-space:pre">{html.escape(clean(text))}</span>'

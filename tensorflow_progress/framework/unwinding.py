"""Hears of an exception as it leaves a running function, which Keras tells no callback of."""

import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

Action = Callable[[BaseException], None]

_TOOL_NAME = "tensorflow_progress"
_FREE_TOOL_IDS = (4, 3)  # The others are meant for debuggers, profilers and the like.
_monitoring: Any = getattr(sys, "monitoring", None)  # New in Python 3.12.
_actions: dict[Action, FrameType] = {}
_codes: set[CodeType] = set()
_lock = threading.RLock()


def on_exception(frame: FrameType, action: Action) -> Callable[[], None] | None:
    """Has `action` called if an exception leaves `frame`, before any handler outside it runs.

    Returns:
        A function that cancels this; or `None` if Python cannot tell.
    """
    with _lock:
        if (tool := _claim_tool()) is None:
            return None
        _actions[action] = frame
        _codes.add(frame.f_code)
        _monitoring.register_callback(tool, _monitoring.events.PY_UNWIND, _on_unwind)
        _monitoring.set_events(tool, _monitoring.events.PY_UNWIND)
    return lambda: _cancel(action, tool)


def _claim_tool() -> int | None:
    for tool in _FREE_TOOL_IDS if _monitoring else ():
        if _monitoring.get_tool(tool) is None:
            _monitoring.use_tool_id(tool, _TOOL_NAME)
        if _monitoring.get_tool(tool) == _TOOL_NAME:
            return tool
    return None


def _cancel(action: Action, tool: int) -> None:
    with _lock:
        if _actions.pop(action, None) and not _actions:
            _monitoring.set_events(tool, 0)
            _monitoring.free_tool_id(tool)


def _on_unwind(code: CodeType, offset: int, error: BaseException) -> None:
    if code in _codes:
        frame = sys._getframe(1)
        for action, watched in list(_actions.items()):
            if watched is frame:
                action(error)

"""Looks at the stack of the thread that trains, from any other, when no step comes."""

import inspect
import os
import re
import sys
import threading
from traceback import walk_stack
from types import FrameType

from ..core.formatting import printable

_PAUSE = re.compile(
    r"sav(e|ing)|checkpoint(?!ed)|ckpt|backup|(?<![a-z])eval(uate|uation)?(?![a-z])"
)


class TrainingThread:
    """The thread that makes this object. It holds no frame, and so none of the run's data."""

    def __init__(self) -> None:
        self._id = threading.get_ident()
        self._outer = {frame.f_code for frame, _ in walk_stack(inspect.currentframe())}

    def _frames(self) -> list[tuple[FrameType, int]]:
        """Each frame and its line, the innermost first."""
        frame = sys._current_frames().get(self._id)
        return list(walk_stack(frame)) if frame else []

    def is_pausing(self) -> bool:
        """Whether it has since entered a function named like `save_model` or `evaluate`."""
        codes = {frame.f_code for frame, _ in self._frames()} - self._outer
        return any(_PAUSE.search(code.co_name) for code in codes)

    def stack(self, most: int) -> list[str]:
        """Where it stands, the innermost frame last. The program's own frames are cut last."""
        frames = self._frames()
        ranked = sorted(enumerate(frames), key=lambda one: bool(one[0]) and _is_library(one[1][0]))
        return [
            printable(f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}")
            for _, (frame, line) in sorted(ranked[:most], reverse=True)
        ]


def _is_library(frame: FrameType) -> bool:
    path = frame.f_code.co_filename
    return "-packages" in path or path.startswith((os.path.dirname(os.__file__), "<frozen"))

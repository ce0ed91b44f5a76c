"""Runs the Python and shell blocks of Markdown pages, in order, each page in a new folder.

usage: python docs.py [PAGE...]

With no page, it runs the examples in the docstrings.
The folder holds one finished run in `logs/run1`, and `keras`, `model`, `x` and `y` are defined.
"""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SETUP = """
import keras
import numpy as np
from tensorflow_progress import EventSummaryWriter as _Writer

x = np.random.default_rng(0).normal(size=(128, 3)).astype("float32")
y = x.sum(axis=1, keepdims=True)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile("sgd", "mse", metrics=["mae"])
model.fit(x, y, epochs=3, validation_split=0.25, verbose=0, callbacks=[_Writer("logs/run1")])
"""
# These need the checkout. CI runs them, and the benchmarks are too slow for a test.
ELSEWHERE = re.compile(r"(?m)^(pip install|\./configure\.sh|\.ci/|bazel |\.venv/bin/python ).*")


def blocks(page):
    return re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", Path(page).read_text("utf-8"))


def run(page):
    names, found = {"__name__": "__main__"}, blocks(page)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exec(SETUP, names)
        for language, code in found:
            if language == "python":
                exec(compile(code, page, "exec"), names)
            else:
                command = ["sh", "-ec", ELSEWHERE.sub("", code)]
                subprocess.run(command, check=True, env=os.environ | {"PATH": path})
        os.chdir("/")
    print(f"{page}: {len(found)} blocks ran")


def run_examples():
    """Runs the Example in the docstring of each public name, each in a new folder."""
    import tensorflow as tf

    import tensorflow_progress as package

    public = {name: getattr(package, name) for name in package.__all__}
    for name, value in public.items():
        examples = doctest.DocTestParser().get_examples(value.__doc__)
        assert examples, f"{name} has no Example"
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec(SETUP, names := {"__name__": "__main__", "tf": tf, **public})
            for example in examples:
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec(compile(example.source, name, "single"), names)
                got = printed.getvalue()
                assert not example.want or got == example.want, (name, got)
    print(f"{len(public)} examples ran")


if __name__ == "__main__":
    for page in [os.path.abspath(page) for page in sys.argv[1:]]:
        run(page)
    if not sys.argv[1:]:
        run_examples()

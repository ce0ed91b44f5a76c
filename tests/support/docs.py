"""Runs the Python and shell blocks of Markdown pages, in order, each page in a new folder.

usage: python docs.py PAGE...

The folder holds one finished run in `logs/run1`, and `keras`, `model`, `x` and `y` are defined.
"""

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


if __name__ == "__main__":
    for page in [os.path.abspath(page) for page in sys.argv[1:]]:
        run(page)

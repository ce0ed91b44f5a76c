import ast
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import tensorflow_progress

FRAMEWORK_FREE = """
import sys
from tensorflow_progress import (
    EventWriter, LoopSizer, Monitor, cli, init_logger, is_chief, parse_iterations_per_loop,
    read_scalars, summarize,
)
with Monitor(steps=1, report=1, log_dir="logs") as monitor:
    monitor.step(loss=1)
summarize("logs")
LoopSizer("30s")(0)
assert not {"tensorflow", "keras", "jax", "torch"} & set(sys.modules)
"""


def test_only_the_callbacks_and_hooks_load_a_framework(tmp_path):
    subprocess.run([sys.executable, "-c", FRAMEWORK_FREE], cwd=tmp_path, check=True)


@pytest.mark.parametrize("missing", [["tensorflow"], ["tensorflow", "keras", "tf_keras"]])
def test_a_star_import_takes_what_can_be_loaded(missing):
    script = f"""
import sys
sys.modules.update(dict.fromkeys({missing}))
import tensorflow_progress
print(*tensorflow_progress.__all__)
if {len(missing)} > 1:
    from tensorflow_progress import *
    help(tensorflow_progress)
"""
    names = (
        subprocess.check_output([sys.executable, "-c", script], text=True).split("\n")[0].split()
    )
    assert "Monitor" in names and "ProgressHook" not in names
    assert ("TQDMProgressBar" in names) == ("keras" not in missing and bool(find_spec("keras")))


def test_type_checkers_see_the_names_that_load_lazily():
    tree = ast.parse(Path(tensorflow_progress.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]
    assert {node.names[0].name: node.module for node in imports} == tensorflow_progress._MODULES


@pytest.mark.parametrize("name", ["TQDMProgressBar", "load_model"])
def test_without_keras_one_message_says_what_to_install(name):
    script = f"import sys; sys.modules['keras'] = None; from tensorflow_progress import {name}"
    env = {**os.environ, "TF_USE_LEGACY_KERAS": "0"}
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, env=env).stderr
    assert stderr.count(b"Traceback") == 1
    assert b"keras is not installed: pip install tensorflow" in stderr.splitlines()[-1]

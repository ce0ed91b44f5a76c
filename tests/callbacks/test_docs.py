"""The manual's code blocks and the examples, as a user runs them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tensorflow_progress.framework.keras_package import BACKEND, KERAS_3
from tests.support.docs import blocks

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.skipif(
    not (KERAS_3 and BACKEND == "tensorflow"), reason="written for Keras 3 on TensorFlow"
)


def run(folder, *arguments):
    ended = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert ended.returncode == 0 and "the run goes on" not in ended.stdout, ended.stdout
    return ended.stdout


def test_every_code_block_runs(tmp_path):
    pages = [page for page in PAGES if blocks(page)]
    printed = run(tmp_path, ROOT / "tests/support/docs.py", *pages)
    assert printed.count(" blocks ran") == len(pages)


def test_every_public_name_has_an_example_that_runs(tmp_path):
    assert " examples ran" in run(tmp_path, ROOT / "tests/support/docs.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_demo(tmp_path):
    printed = run(tmp_path, ROOT / "examples/demo.py")
    assert (
        "Best epoch" in printed
        and "resum" in printed
        and re.search(r"finished +6/6 epochs", printed)
    )


def test_the_hand_written_loop(tmp_path):
    printed = run(tmp_path, ROOT / "examples/custom_loop.py")
    assert "val_noisy_loss" in printed and "150/150 finished" in printed

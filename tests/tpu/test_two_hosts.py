import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tensorflow_progress import summarize


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
def test_a_real_recovery_restarts_the_data_and_takes_the_step_back(tmp_path):
    process = subprocess.run(
        [sys.executable, "-m", "tests.support.two_hosts", tmp_path],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 0, process.stderr
    steps, sums = zip(*json.loads(process.stdout), strict=True)
    # Step 18 is lost, and training goes on from the checkpoint at 10 with fresh iterators.
    assert steps == (4, 8, 10, 14, 18, 14, 18, 20, 23)
    assert sums == (1006, 1014, 1018, 1026, 1034, 1006, 1014, 1018, 1024)
    assert "23/23" in process.stderr
    (summary,) = summarize(tmp_path / "logs")
    assert (summary.state, summary.step) == ("finished", 23)

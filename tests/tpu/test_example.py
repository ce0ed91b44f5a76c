import runpy
from pathlib import Path

import pytest

pytest.importorskip("tensorflow")


def test_the_example_trains_to_its_last_step(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "device_loop.py"))["main"](3000)
    printed = capsys.readouterr()
    assert "3000/3000" in printed.err
    learnt = [float(weight) for weight in printed.out.split("[")[1].split("]")[0].split()]
    assert learnt == pytest.approx([0.9, -1.35, 0.22], abs=0.15)

import json

import pytest

from tests.support.notebook import run_notebook, shown_text

CELL = """
from tensorflow_progress import Monitor
now = [1.8e9]
with Monitor(500, clock=lambda: now[0]) as monitor:
    for epoch in monitor.epochs():
        for batch in monitor.iterate(range(2)):
            now[0] += 0.01
            monitor.step({"<b>loss</b>": 0.5})
"""
NO_WIDGETS = "import sys; sys.modules['ipywidgets'] = None"


@pytest.mark.parametrize("widgets", [True, False])
def test_500_epochs_leave_a_small_clean_output(widgets):
    notebook = run_notebook("" if widgets else NO_WIDGETS, CELL)
    cell = notebook.cells[-1]
    lines = shown_text(cell).splitlines()
    assert lines[0] == "Epoch   1/500 2/2   20ms  <b>loss</b>: 0.5000"
    assert lines[3] == "... 480 more ..." and "500/500 finished in 10s" in lines[-1]
    assert {output.output_type for output in cell.outputs} == {"display_data"}
    saved = json.dumps(notebook)
    assert ("FloatProgressModel" in saved) == widgets
    assert len(saved) < 40_000
    assert "<b>" not in json.dumps(notebook.metadata)

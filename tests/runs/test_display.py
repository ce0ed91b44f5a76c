"""The two ends of the time left in a summary, and how a notebook displays summaries."""

import re

from tensorflow_progress import summarize
from tensorflow_progress.cli.status import status_lines
from tensorflow_progress.events.run_record import ETA_TAG, SOONEST_ETA_TAG
from tests.support.run_logs import T0, keras_fit, only, own_fit


def test_the_soonest_end_counts_down_and_lasts_only_while_it_is_logged(tmp_path):
    log = own_fit(tmp_path, until=2.5)
    log.add(250, 250, {ETA_TAG: 350, SOONEST_ETA_TAG: 20})
    assert [only(tmp_path, at).soonest_eta_seconds for at in (255, 275)] == [15, 0]
    run = only(tmp_path, at=255)
    assert "15s to 5m 45s" in status_lines([run], T0 + 255, 80)[1] and list(run.latest) == [
        *("loss", "val_loss")
    ]
    log.add(260, 260, {ETA_TAG: 340})
    assert only(tmp_path, at=260).soonest_eta_seconds is None


def test_one_run_has_its_curves_and_every_epoch(tmp_path):
    keras_fit(tmp_path, range(30))
    runs = summarize(tmp_path)
    page = runs._repr_html_()
    assert page == runs[0]._repr_html_() and "<svg" in page and "18 earlier" in page
    assert re.findall(r"<tr><td>(\d+)<", page) == [str(number) for number in range(1, 31)]
    assert f"at epoch {runs[0].best['val_loss'].epoch}" in page and page.count("#2a5") == 1


def test_several_runs_each_have_a_row_and_their_names_stay_text(tmp_path):
    for name in ("<script>", "b"):
        own_fit(tmp_path / name, until=2.5)
    page = summarize(tmp_path, now=T0 + 255)._repr_html_()
    assert "<tr><td>&lt;script&gt;<td>running<td>2/6 epochs<td>4m 10s<td>5m 45s" in page
    assert "<script>" not in page and page.count("<svg") == 2

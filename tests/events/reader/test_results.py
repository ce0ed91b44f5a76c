import pickle
import sys

import pytest

from tensorflow_progress import read_scalars
from tests.support.event_files import T0, event, losses, value, write


@pytest.fixture
def result(tmp_path):
    write(tmp_path / "train", [*losses([1, 2]), event(2, value("accuracy", 0.5))])
    write(tmp_path / "validation", losses([2]))
    return read_scalars(tmp_path)


def test_a_wrong_name_is_answered_with_the_right_ones(result):
    with pytest.raises(KeyError, match=r"No run '\.' among \['train', 'validation'\]"):
        result["."]
    with pytest.raises(KeyError, match=r"No tag 'acc' among \['loss', 'accuracy'\]"):
        result["train"]["acc"]


def test_a_long_list_of_names_is_cut(tmp_path):
    write(tmp_path, [event(0, *(value(str(index), 0) for index in range(2000)))])
    assert repr(read_scalars(tmp_path)["."]).endswith("'19', and 1,980 more]>")


def test_arrays_can_be_changed_in_place_and_the_change_stays(result):
    result["train"]["loss"].values *= 2
    assert result["train"]["loss"].values.tolist() == [2, 4]


def test_a_result_can_be_sent_to_another_process(result):
    assert pickle.loads(pickle.dumps(result))["train"]["loss"].steps.tolist() == [1, 2]


def test_the_frame_has_a_row_for_each_point(result):
    pytest.importorskip("pandas")
    frame = result.to_dataframe()
    assert list(frame) == ["run", "tag", "step", "wall_time", "value"]
    assert list(map(str, frame.dtypes)) == ["category", "category", "int64", "float64", "float64"]
    assert frame.values.tolist() == [
        ["train", "loss", 1, T0 + 1, 1],
        ["train", "loss", 2, T0 + 2, 2],
        ["train", "accuracy", 2, T0 + 2, 0.5],
        ["validation", "loss", 2, T0 + 2, 2],
    ]


def test_an_empty_frame_has_the_columns(tmp_path):
    pytest.importorskip("pandas")
    assert read_scalars(write(tmp_path, [])).to_dataframe().shape == (0, 5)


def test_without_pandas_the_error_names_the_extra(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"tensorflow-progress\[pandas\]"):
        result.to_dataframe()

import json
import sys
from unittest import mock

import pytest

from tensorflow_progress import Monitor, chief_only, is_chief


def tf_config(kind, index, *jobs):
    cluster = {job: ["127.0.0.1:1", "127.0.0.1:2"] for job in jobs}
    return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})}


@pytest.mark.parametrize(
    ("environment", "chief"),
    [
        ({}, True),
        ({"TF_CONFIG": "{}"}, True),
        (tf_config("worker", 0, "worker"), True),
        (tf_config("worker", "1", "worker"), False),
        (tf_config("worker", 0, "chief", "worker"), False),
        (tf_config("chief", 0, "chief", "worker"), True),
        (tf_config("ps", 0, "ps", "worker"), False),
        (tf_config("evaluator", 0, "worker"), False),
        ({"RANK": "0", "SLURM_PROCID": "1"}, True),
        ({"RANK": "2", "LOCAL_RANK": "0"}, False),
        ({"LOCAL_RANK": "1"}, False),
        ({"SLURM_PROCID": "0", "LOCAL_RANK": "1"}, False),
        ({"SLURM_PROCID": "0", "LOCAL_RANK": "0"}, True),
        ({"RANK": "0", "LOCAL_RANK": "1"}, True),
        ({"RANK": "-1"}, True),
        ({"SLURM_PROCID": "1", "SLURM_NTASKS": "2"}, False),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, True),
        ({"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8"}, True),
        ({"OMPI_COMM_WORLD_RANK": "1"}, False),
        ({"PMI_RANK": "1"}, False),
    ],
    ids=str,
)
def test_who_is_chief(monkeypatch, environment, chief):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert is_chief() is chief


def test_chief_only_looks_when_it_is_called(monkeypatch):
    double = chief_only(lambda number: 2 * number)
    assert double(2) == 4
    monkeypatch.setenv("RANK", "1")
    assert double(2) is None


@pytest.mark.parametrize("text", ["{'task': 1}", "[]", '{"task": 1}', '{"task": {"index": 0}}'])
def test_a_malformed_tf_config(monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(ValueError, match="TF_CONFIG is malformed"):
        is_chief()


def test_a_worker_shows_and_writes_nothing_but_knows_its_progress(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("RANK", "1")
    with Monitor(steps=1, report=1, log_dir=tmp_path) as monitor:
        monitor.step(loss=1)
    assert monitor.progress.step == 1
    assert capsys.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_a_tpus_client_is_chief_whatever_its_job_is_called_and_is_asked_once(monkeypatch):
    resolver = mock.Mock(task_type="tpu_worker", task_id=0)
    resolver.cluster_spec.return_value.as_dict.return_value = {"tpu_worker": ["tpu:8470"]}
    tensorflow = mock.Mock()
    tensorflow.distribute.get_strategy.return_value.cluster_resolver = resolver
    monkeypatch.setitem(sys.modules, "tensorflow", tensorflow)
    assert is_chief() and is_chief()
    assert resolver.cluster_spec.call_count == 1

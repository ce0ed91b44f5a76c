import logging
import re
import shutil

import pytest

from tensorflow_progress import init_logger


@pytest.fixture
def name(request):
    yield request.node.name
    init_logger(request.node.name)  # Closes the file.


def test_lines_go_to_stdout_and_are_appended_to_a_new_folder(name, tmp_path, capsys):
    path = tmp_path / "new é" / "train.log"
    for word in ("one", "two"):
        logger = init_logger(name, path, "info")
        logger.debug("hidden")
        logger.info("%s 損失", word)
    text = path.read_text("utf-8")
    assert re.fullmatch(r"[\d-]{10} [\d:]{8} INFO one 損失\n.{19} INFO two 損失\n", text)
    assert capsys.readouterr().out == text


def test_a_bare_file_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init_logger(name, "train.log", logging.INFO).info("here")
    assert (tmp_path / "train.log").read_text().endswith("here\n")


def test_the_root_logger_and_the_users_handlers_are_left_alone(name):
    own, before = logging.NullHandler(), (logging.root.level, list(logging.root.handlers))
    logging.getLogger(name).addHandler(own)
    logger = init_logger(name, None, "DEBUG")
    assert (logging.root.level, logging.root.handlers) == before
    assert own in logger.handlers and not logger.propagate


@pytest.mark.parametrize("level", ["DEBUG", "CRITICAL"])
def test_a_worker_prints_only_errors_with_its_rank(name, level, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RANK", "3")
    logger = init_logger(name, tmp_path / "logs" / "train.log", level)
    logger.warning("quiet")
    logger.error("loud")
    assert capsys.readouterr().out[20:] == "ERROR [rank 3] loud\n"
    assert not list(tmp_path.iterdir())


def test_a_deleted_file_is_made_again(name, tmp_path):
    logger = init_logger(name, tmp_path / "logs" / "train.log")
    shutil.rmtree(tmp_path / "logs")
    logger.info("after")
    assert (tmp_path / "logs" / "train.log").read_text().endswith("after\n")


def test_a_full_disk_is_said_once(name, capsys):
    logger = init_logger(name, "/dev/full")
    for _ in range(3):
        logger.info("line")
    printed = capsys.readouterr()
    assert printed.out.count("line") == 3
    assert printed.err.count("\n") == 1 and "No space left" in printed.err


def test_bad_arguments(name, tmp_path):
    with pytest.raises(ValueError, match="'loud' is not DEBUG"):
        init_logger(name, None, "loud")
    with pytest.raises(ValueError, match="root logger"):
        init_logger("")
    with pytest.raises(IsADirectoryError):
        init_logger(name, tmp_path)

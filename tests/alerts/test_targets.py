import copy
import logging
import pickle
import sys
import threading
import traceback

import pytest

from tensorflow_progress.alerts.targets import VARIABLE, Targets
from tensorflow_progress.alerts.wording import Message, Standing
from tests.support.alert_servers import SECRET, mail_server, webhook
from tests.support.clock import NOON
from tests.support.ports import free_addresses

MESSAGE = Message("run: failed", "ValueError: <b>x</b> & é", "failure")
TEXT = "run: failed\nValueError: <b>x</b> & é"


def deliver(targets, count=1):
    for _ in range(count):
        targets.send(MESSAGE)
    targets.wait(60, last=True)


def test_a_webhook_a_mail_server_and_a_function_get_the_same_text(hook, inbox, capsys):
    with mail_server() as mail:
        deliver(Targets([hook.url, mail.url, inbox]))
    assert hook.texts == inbox.texts == [TEXT]
    assert hook.levels == ["failure"]
    assert mail.texts[0].split() == TEXT.split()
    assert mail.mails[0]["To"] == "me@example.test"
    assert mail.mails[0].get_content_type() == "text/plain"
    assert not capsys.readouterr().err


@pytest.mark.parametrize("between", [" ", ",", ", ", "\r\n", ";"])
def test_the_variable_may_hold_several_urls(hook, monkeypatch, between):
    with webhook() as other:
        monkeypatch.setenv(VARIABLE, f" {hook.url}{between}{other.url}\n")
        deliver(Targets())
    assert hook.texts == other.texts == [TEXT]


def test_given_targets_replace_the_variable(hook, inbox, monkeypatch):
    monkeypatch.setenv(VARIABLE, hook.url)
    deliver(Targets([inbox]))
    assert (hook.texts, inbox.texts) == ([], [TEXT])


@pytest.mark.parametrize("url", [SECRET, f"nosuch://127.0.0.1/{SECRET}", f"json://:{SECRET}@", ""])
def test_a_bad_url_is_refused_and_not_quoted(url, caplog, inbox):
    with caplog.at_level(1), pytest.raises(ValueError, match="target 2 is not a URL") as caught:
        Targets([inbox, url])
    assert SECRET not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_list_is_no_target_and_is_not_quoted(hook):
    with pytest.raises(TypeError, match=r"URL or a function; got a list\.$"):
        Targets([[hook.url]])


def test_only_urls_need_apprise(monkeypatch, hook, inbox):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert len(Targets([inbox])) == 1
    with pytest.raises(ImportError, match=r"tensorflow-progress\[alerts\]"):
        Targets([hook.url])


def test_a_failing_target_is_reported_once_with_no_secret_and_recovers(hook, capsys, caplog):
    def broken(text):
        raise OSError(f"cannot reach {hook.url}")

    dead = f"json://{free_addresses(1)[0]}/{SECRET}"
    with caplog.at_level(1):
        hook.status, targets = 500, Targets([hook.url, dead, broken])
        deliver(targets, 3)
        hook.status = 200
        deliver(targets)
        logging.getLogger("urllib3.connectionpool").debug("the program's own request")
    lines = sorted(capsys.readouterr().err.splitlines())
    assert [line.split(" was not")[0][-15:] for line in lines] == [
        "target 1 (JSON)",
        "target 2 (JSON)",
        "rget 3 (broken)",
    ]
    assert len(hook.texts) == 4
    assert caplog.messages[-1] == "the program's own request"
    assert SECRET not in "".join(lines) + caplog.text + repr(targets)


def test_a_stuck_target_holds_up_no_other_and_is_reported_once(inbox, capsys):
    release = threading.Event()
    targets = Targets([lambda text: release.wait(60), inbox])
    for count in (1, 2):
        targets.send(MESSAGE)
        inbox.wait(count)
        targets.wait(0.2, last=True)
    release.set()
    assert capsys.readouterr().err.count("does not answer") == 1


def test_a_copy_keeps_the_targets_and_a_pickle_does_not(hook):
    targets = Targets([hook.url])
    deliver(copy.deepcopy(targets))
    assert hook.texts == [TEXT]
    assert SECRET.encode() not in pickle.dumps(targets)
    assert len(pickle.loads(pickle.dumps(targets))) == 0


def test_a_message_is_short_and_its_text_stays_text():
    at = Standing("a\nb\x1b[2J", "3/10 epochs", 0.3, "best loss 0.5 at epoch 2", 90, 210, NOON)
    title, body, _ = at.message("failed", "failure", "Error: " + "x\n" * 10_000 + "the cause")
    error, standing = body.splitlines()
    assert title == r"a b\x1b[2J: failed"
    assert (len(error), error[:8], error[-9:]) == (400, "Error: x", "the cause")
    assert standing == (
        "3/10 epochs (30%), best loss 0.5 at epoch 2, elapsed 1m 30s, 3m 30s left, ends 12:03"
    )

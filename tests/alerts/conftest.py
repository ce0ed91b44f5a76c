import pytest

from tests.support.alert_servers import Inbox, webhook


@pytest.fixture
def inbox():
    return Inbox()


@pytest.fixture
def hook():
    with webhook() as server:
        yield server

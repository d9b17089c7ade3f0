import pytest

from support.embedded import Embedded, shorten_watcher_step


@pytest.fixture
def app(home, monkeypatch):
    """The first host."""
    shorten_watcher_step(monkeypatch)
    with Embedded(home / "store", "postgres") as embedded:
        yield embedded


@pytest.fixture
def other(app, home):
    """A second host on the same database."""
    with app.other_host(home / "other") as embedded:
        yield embedded

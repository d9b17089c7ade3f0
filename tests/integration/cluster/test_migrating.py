"""A migration beside other hosts brings back nothing that was purged, and loses nothing that is in use."""

import pytest

from sessiond.daemon.admin.migrate import migrate
from sessiond.protocol.errors import Conflict
from sessiond.protocol.locations import locate
from sessiond.storage.log.postgres.backend import PostgresBackend
from sessiond.storage.log.store import StoreUnreachable
from support.damage import files_with
from support.postgres import run_in
from support.talk import user


def move(host, kind, skip_damaged=False):
    """Migrate the store of a host whose daemon is stopped."""
    return migrate(locate({"SESSIOND_HOME": str(host.home)}), kind, skip_damaged, False, lambda *_: None)


def until_all_is_erased(host):
    host.until(lambda: not run_in(host.home, "SELECT 1 FROM sessiond.erasures"))


def keys(host):
    return sorted(entry["key"] for entry in host.entries())


@pytest.fixture
def returned(app, other):
    """Both daemons are stopped, and the first host has used files and migrated to the database again."""
    app.append("k", user("Never feed the quagga."))
    app.append("kept", user())
    other.stop()
    app.stop()
    move(app, "files")
    app.start()
    assert keys(app) == ["k", "kept"]
    app.stop()
    move(app, "postgres")


@pytest.mark.parametrize("is_known", [True, False], ids=["known", "never started on the database"])
def test_a_purge_that_a_host_has_yet_to_hear_of_is_not_undone_by_going_back(app, other, returned, is_known):
    if not is_known:
        run_in(app.home, "DELETE FROM sessiond.hosts")
        move(app, "postgres")
    other.start()
    other.call("store.purge", sessions=["k"])
    other.stop()
    with pytest.raises(Conflict, match="start the daemon once"):
        move(app, "files")

    app.start()
    until_all_is_erased(app)
    app.stop()
    move(app, "files")
    app.start()
    assert keys(app) == ["kept"]


def test_a_host_that_has_left_erases_nothing_from_a_database_that_another_went_on_with(app, other):
    app.append("k", user("Before"))
    other.stop()
    app.stop()
    move(app, "files")
    other.start()
    other.append("k", user("After"))
    other.stop()

    app.start()
    app.call("store.purge", sessions=["k"])
    other.start()
    assert keys(other) == ["k"]


def test_a_purge_reaches_a_database_that_all_hosts_have_left(app, other):
    app.append("k", user("Never feed the quagga."))
    other.stop()
    app.stop()
    move(app, "files")
    move(other, "files")
    app.start()
    app.call("store.purge", sessions=["k"])
    assert files_with(app.home, "quagga") == []


def test_an_outage_is_no_damage_to_skip(app, monkeypatch):
    app.append("k", user())
    app.stop()

    def fail(*_):
        raise StoreUnreachable("the database cannot be reached")

    with monkeypatch.context() as patch, pytest.raises(StoreUnreachable):
        patch.setattr(PostgresBackend, "replay", fail)
        move(app, "files", skip_damaged=True)
    move(app, "files")
    app.start()
    assert keys(app) == ["k"]

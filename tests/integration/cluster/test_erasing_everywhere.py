"""A purge reaches the database's rows and every host's disk."""

import pytest

from support.damage import files_with
from support.postgres import run_in
from support.talk import user


@pytest.fixture
def session_id(app, other):
    """A session of which both hosts have traces."""
    session_id = app.append("k", user("Never feed the quagga."), settings={"memory_scope": "zoo"})["id"]
    app.append("kept", user("Feed the okapi."))
    app.call("session.archive", session="k")
    for host in (app, other):
        assert (
            host.call("search", query="quagga")["hits"]
            and host.call("memory.recall", scope="zoo", query="quagga")["items"]
        )
        host.restart()
        assert {"search.sqlite", "memory.sqlite"} <= {path.name for path in files_with(host.home, "quagg")}
    return session_id


def until_all_is_erased(app):
    app.until(lambda: not run_in(app.home, "SELECT 1 FROM sessiond.erasures"))


@pytest.mark.parametrize("is_off", [False, True], ids=["running", "off"])
def test_a_purge_reaches_the_other_host(app, other, session_id, is_off):
    if is_off:
        other.stop()
    app.call("store.purge", sessions=["k"])
    if is_off:
        other.start()
    until_all_is_erased(other)

    for host in (app, other):
        assert files_with(host.home, "quagg") + files_with(host.home, session_id) == []
        assert len(host.call("search", query="okapi")["hits"]) == 1


def test_a_host_that_was_away_too_long_to_be_told_drops_its_caches(app, other, session_id):
    other.stop()
    run_in(app.home, "UPDATE sessiond.hosts SET seen_at = now() - interval '31 days' WHERE NOT is_running")
    app.run(app.parts.cluster.upkeep.tidy())
    app.call("store.purge", sessions=["k"])
    assert files_with(app.home, session_id) == []

    other.start()
    assert len(other.call("search", query="okapi")["hits"]) == 1
    other.stop()
    assert files_with(other.home, "quagg") == []


def test_forgetting_reaches_the_other_host(app, other):
    item_id = app.call("memory.remember", scope="zoo", content="The quagga bites")["id"]
    assert other.call("memory.recall", scope="zoo", query="quagga")["items"]
    app.call("memory.forget", id=item_id)
    until_all_is_erased(other)
    assert files_with(app.home, "quagg") + files_with(other.home, "quagg") == []

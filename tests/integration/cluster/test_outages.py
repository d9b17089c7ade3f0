"""A daemon goes on rightly after its database was out of reach, or has crashed."""

import signal

import pytest

from sessiond.protocol.errors import Unavailable
from sessiond.storage.log.store import StoreUnreachable
from support.embedded import Embedded, shorten_watcher_step
from support.postgres import Server, run_in
from support.talk import chat, user


@pytest.fixture
def server():
    """A server that writes nothing out unless it is told to."""
    with Server(synchronous_commit="off", wal_writer_delay="10s") as made:
        yield made


@pytest.fixture
def host(server, home, monkeypatch):
    """A daemon on that server."""
    shorten_watcher_step(monkeypatch)
    (home / "host").mkdir(0o700)
    (home / "host/config.toml").touch(0o600)
    (home / "host/config.toml").write_text(f'store = "postgres"\npostgres_url = "{server.url()}"')
    with Embedded(home / "host") as embedded:
        yield embedded


def crash(server):
    server.stop(signal.SIGQUIT)
    server.start()


def test_a_position_holds_when_a_crash_has_transaction_ids_given_out_again(server, host):
    feed = host.parts.cluster.feed
    host.append("k", user())
    for _ in range(20):
        server.run("SELECT pg_current_xact_id()")
    host.run(feed.catch_up())
    position = feed.take_position()

    crash(server)
    reply = host.append("k", user())

    assert host.run(feed.written_since(position)) == {reply["id"]: reply["seq"] - 1}


def test_what_a_transaction_has_written_outlasts_a_crash(server, host):
    """A long log is sent in several, and a later one counts on those before it."""
    database = host.parts.admin.database
    database.transact(lambda connection: connection.run("INSERT INTO sessiond.intents VALUES ('step', '')"))
    crash(server)
    assert server.run("SELECT name::text FROM sessiond.intents") == [("step",)]


def test_a_compaction_whose_lease_is_gone_ends_as_a_refusal_and_not_as_a_fault(app, other, home, caplog):
    gate = home / "gate"
    script = f"cat >/dev/null; until [ -e {gate} ]; do sleep 0.02; done"
    app.configure(f'summarizer = "command"\nsummarizer_command = ["sh", "-c", "{script}"]\nkeep_messages = 2')
    session_id = app.append("k", *chat(10))["id"]
    compaction = app.begin("session.compact", session="k")
    app.until(lambda: app.cataloged(session_id).session.status == "compacting")
    run_in(app.home, "DELETE FROM sessiond.leases")
    assert other.get("k")["status"] == "active"

    gate.touch()
    app.until(compaction.done)

    assert isinstance(compaction.exception(), Unavailable)
    assert "another host" in str(compaction.exception())
    assert not any(record.exc_info for record in caplog.records)


def test_a_timer_that_an_outage_has_held_up_fires_when_its_claim_ends(clock, app, wait, monkeypatch):
    async def fail(*_):
        raise StoreUnreachable("the connection was lost")

    session_id = app.append("k", user())["id"]
    with monkeypatch.context() as patch:
        patch.setattr(app.parts.store, "append", fail)
        wait(minutes=30)
    assert app.cataloged(session_id).session.status == "active"

    wait(seconds=11)
    assert app.cataloged(session_id).session.status == "idle"

"""A daemon goes on rightly after its database was out of reach, or has crashed."""

import signal

import pytest

from support.embedded import Embedded, shorten_watcher_step
from support.postgres import Server
from support.talk import user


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

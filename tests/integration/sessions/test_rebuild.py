"""What the daemon answers while it rebuilds its catalog, or its disk is stuck."""

import asyncio
import shutil
import threading
from types import SimpleNamespace

import pytest

from sessiond.client.cli.rebuild_notes import RebuildNotes
from sessiond.daemon.retention.purge import Purger
from sessiond.daemon.rpc.dispatch import Dispatcher
from sessiond.daemon.runtime import disk_probe, systemd
from sessiond.daemon.sessions import scanner, timers
from sessiond.daemon.sessions.loader import SessionLoader
from sessiond.protocol.errors import Unavailable

pytestmark = pytest.mark.one_backend


@pytest.fixture
def rebuilding(app, monkeypatch):
    """Restart with no catalog and five logs. The rebuild waits at the third, until the event that this gives is set."""
    for key in "abcde":
        app.call("session.append", session=key, messages=[{"role": "user", "content": key}])
    app.stop()
    shutil.rmtree(app.home / "cache")
    reached, go_on = asyncio.Event(), asyncio.Event()
    loaded = []
    load = SessionLoader.load_to_read

    async def load_slowly(loader, session_id):
        loaded.append(session_id)
        if len(loaded) == 3:
            reached.set()
            await go_on.wait()
        return await load(loader, session_id)

    monkeypatch.setattr(SessionLoader, "load_to_read", load_slowly)
    monkeypatch.setattr(scanner, "_BRIEF_SECONDS", 0)
    app.start()
    app.run(reached.wait())
    yield go_on
    go_on.set()


def test_status_and_ping_give_the_progress_of_a_rebuild(app, rebuilding):
    assert app.call("daemon.status")["rebuild"] == app.call("daemon.ping")["rebuild"] == {"done": 2, "total": 5}
    rebuilding.set()
    assert len(app.entries()) == 5
    assert app.call("daemon.status")["rebuild"] is None


def test_a_stop_ends_a_rebuild_and_the_next_start_goes_on_with_it(app, rebuilding, caplog):
    caplog.set_level("INFO")
    app.call("daemon.stop")
    rebuilding.set()
    with pytest.raises(Unavailable, match="stopped while it rebuilt"):
        app.call("session.list")
    app.restart()
    assert len(app.entries()) == 5
    assert "reading 2 logs" in caplog.text


def test_an_unfinished_purge_holds_requests_but_not_readiness_or_status(app, monkeypatch):
    # The timers have not begun then, so a status waits for them in vain.
    monkeypatch.setattr(timers, "_SETTLE_SECONDS", 0.1)
    seen, dispatchers = [], []
    hold = Dispatcher.holding_requests

    async def resume(_purger):
        ask = dispatchers[0].answer
        caller = SimpleNamespace(client="test")
        held = asyncio.create_task(ask(b'{"id": 1, "method": "memory.list"}', caller))
        status = await ask(b'{"id": 1, "method": "daemon.status"}', caller)
        seen.extend([b'"pid"' in status, held.done(), held])

    app.stop()
    monkeypatch.setattr(Dispatcher, "holding_requests", lambda self: dispatchers.append(self) or hold(self))
    monkeypatch.setattr(Purger, "resume", resume)
    monkeypatch.setattr(systemd, "notify", lambda _, state: seen.append(state))
    app.start()
    assert seen[:3] == ["READY=1", True, False]
    assert b'"result"' in app.run(asyncio.wait_for(seen[3], None))


def test_a_ping_finds_a_stuck_disk(app, monkeypatch):
    assert app.call("daemon.ping", disk=True)["disk_wait"] == 0
    answers = threading.Event()
    monkeypatch.setattr(disk_probe, "durable", SimpleNamespace(sync=lambda _: answers.wait()))
    monkeypatch.setattr(disk_probe, "_SLOW_SECONDS", 0.1)
    assert app.call("daemon.ping", disk=True)["disk_wait"] >= 0.1
    assert "has not answered" in app.call("daemon.status")["problems"][0]
    answers.set()


def test_a_waiting_command_notes_each_step_once(capsys):
    notes = RebuildNotes()
    for done in (0, 1, 500, 501):
        notes.show({"done": done, "total": 1000})
    first, second = capsys.readouterr().err.splitlines()
    assert "0 of 1,000 logs" in first and "500 of 1,000 logs" in second

"""What one host has not seen or has not finished, because another was quicker, does no harm."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from sessiond.daemon.cluster import shared_feed
from sessiond.daemon.records import attachments
from sessiond.daemon.retention.traces import TraceEraser
from sessiond.protocol.errors import Conflict, Unavailable
from sessiond.protocol.methods.events import Subscribe
from sessiond.storage.log.store import StoreUnreachable
from support.damage import files_with
from support.postgres import run_in
from support.talk import assistant, user
from support.transcripts import ONE, claude, claude_path, put


@pytest.fixture(autouse=True)
def slow_feed(monkeypatch):
    """No host looks at the table of changes by itself."""
    monkeypatch.setattr(shared_feed, "_QUIET_SECONDS", 3600)
    monkeypatch.setattr(shared_feed, "_SUBSCRIBED_SECONDS", 3600)


def test_a_file_that_both_hosts_import_at_once_is_one_session(app, other, home):
    path = home / "chat.json"
    path.write_text(json.dumps([user(), assistant()]))

    async def import_on_both():
        await asyncio.gather(*(host.ask("session.import", path=str(path)) for host in (app, other)))

    app.run(import_on_both())
    assert len(app.entries()) == 1


def test_a_backup_has_a_log_that_another_host_took_out_of_the_catalog(app, other, home):
    app.append("k", user())
    assert len(other.entries()) == 1
    # As after a host has found the log unusable, or has died in the middle of an undelete.
    run_in(app.home, "DELETE FROM sessiond.sessions")
    assert other.call("store.backup", path=str(home / "backup"))["sessions"] == 1


class Subscriber:
    """A connection that follows one session."""

    def __init__(self, host, name):
        self.received = b""
        subscribe = Subscribe(session=name)
        host.run(host.parts.subscriptions.subscribe(subscribe, self))

    def notify(self, notifications):
        self.received += b"".join(notifications.slices)

    def deletions(self):
        lines = [json.loads(each)["params"]["line"] for each in self.received.splitlines()]
        return [line["seq"] for line in lines if line.get("type") == "deleted"]


def until_all_is_erased(host):
    host.until(lambda: not run_in(host.home, "SELECT 1 FROM sessiond.erasures"))


@pytest.mark.parametrize("was_seen_in_trash", [False, True])
def test_subscribers_hear_once_of_a_session_that_is_purged(app, other, was_seen_in_trash):
    last_seq = app.append("k", user())["seq"]
    here, there = Subscriber(app, "k"), Subscriber(other, "k")
    # Each feed is woken by its new subscriber, and then sleeps.
    app.until(lambda: not any(host.parts.cluster.feed._has_subscriber.is_set() for host in (app, other)))
    if was_seen_in_trash:
        app.call("session.delete", session="k")
        other.run(other.parts.feed.catch_up())
    app.call("store.purge", sessions=["k"])
    until_all_is_erased(other)
    assert here.deletions() == [last_seq]
    assert len(there.deletions()) == 1


async def cut_off(*_):
    raise StoreUnreachable("the database cannot be reached")


def begin_purge(host, name, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(TraceEraser, "erase_mentions", cut_off)
        host.call("store.purge", sessions=[name])


def test_a_purge_that_another_host_has_finished_is_no_problem_any_more(app, other, monkeypatch):
    app.append("k", user())
    begin_purge(app, "k", monkeypatch)
    other.run(other.parts.cluster.upkeep.finish_abandoned())
    app.run(app.parts.cluster.upkeep.finish_abandoned())
    assert app.call("daemon.status")["problems"] == []


def test_what_was_forgotten_just_before_an_outage_is_erased_after_it(app, monkeypatch):
    item_id = app.call("memory.remember", scope="zoo", content="The quagga bites")["id"]
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(app.parts.store.cluster.leases, "acquire", cut_off)
        app.call("memory.forget", id=item_id)
    app.run(app.parts.cluster.upkeep.finish_abandoned())
    assert (files_with(app.home, "quagga"), app.call("daemon.status")["problems"]) == ([], [])


def test_a_session_whose_purge_has_begun_does_not_come_back(app, other, monkeypatch):
    app.append("k", user())
    for host in (app, other):
        monkeypatch.setattr(host.parts.cluster.upkeep, "_finish_intents", cut_off)
    begin_purge(app, "k", monkeypatch)
    with pytest.raises(Conflict, match="is being purged"):
        other.call("session.undelete", session="k")


def test_a_host_that_lost_its_lock_erases_nothing_of_a_session_that_came_back(app, other, monkeypatch):
    session_id = app.append("k", user())["id"]
    app.call("memory.remember", scope="zoo", content="The quagga bites", session="k")
    app.call("session.delete", session="k")
    monkeypatch.setattr(app.parts.store.cluster.leases, "renew", lambda: asyncio.sleep(0))

    async def wake_up_with_an_old_plan():
        async with app.parts.trash.lock:
            run_in(app.home, "UPDATE sessiond.leases SET expires_at = now() - interval '1 second'")
            await other.ask("session.undelete", session="k")
            await app.parts.purger.erase_trashed({session_id})

    with pytest.raises(StoreUnreachable, match="lost a lock"):
        app.run(wake_up_with_an_old_plan())
    assert len(other.call("memory.list")["items"]) == 1


def test_a_client_that_vanishes_in_an_outage_has_its_session_interrupted_afterwards(app, monkeypatch):
    session_id = app.append("k", user())["id"]
    before = app.lines(session_id)
    find = app.parts.reader.find

    async def fail_once(name):
        app.parts.reader.find = find
        await cut_off()

    async def vanish():
        app.parts.attachments.interrupt_all_of(SimpleNamespace(attached={"k"}, client="test"))

    monkeypatch.setattr(attachments, "_RETRY_SECONDS", 0)
    app.parts.reader.find = fail_once
    app.run(vanish())
    app.until(lambda: not app.parts.attachments._interrupting)
    assert "went away" in json.dumps(app.lines(session_id)[len(before) :])


def test_an_outage_is_not_taken_for_a_transcript_that_is_gone(app, home, monkeypatch):
    app.take_in(put(claude_path(home, ONE), [claude("user", "a", None, "Why is billing slow?")]))
    session = app.cataloged(ONE).session
    monkeypatch.setattr(app.parts.sync, "take", cut_off)
    with pytest.raises(StoreUnreachable):
        app.run(app.parts.sync.refresh(session, whole=True))

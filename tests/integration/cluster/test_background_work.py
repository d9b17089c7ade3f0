"""Timers, actions and compactions happen once, on whichever host comes to them, also when one is gone or frozen."""

import asyncio
from datetime import timedelta

import pytest

from sessiond.daemon.retention.traces import TraceEraser
from sessiond.protocol.errors import Unavailable
from sessiond.state.log import events
from sessiond.state.sessions import lifecycle
from sessiond.storage.log.postgres.leases import LeaseLost
from support.actions import Script
from support.damage import files_with
from support.postgres import run_in
from support.talk import chat, user


def let_leases_run_out(app):
    run_in(app.home, "UPDATE sessiond.leases SET expires_at = now() - interval '1 second'")


def events_of(app, session_id, event_type):
    return [line for line in app.lines(session_id) if line.get("type") == event_type]


def test_each_transition_is_made_once_and_its_action_run_once(clock, app, other, home):
    script = Script(home)
    for host in (app, other):
        host.configure(f"on_idle = {script.toml}\non_archive = {script.toml}")
    ids = [(app, other)[number % 2].append(f"k{number}", user())["id"] for number in range(30)]

    clock.tick(timedelta(days=2))
    other.parts.timers.recheck()
    app.settle()
    app.until(lambda: not run_in(app.home, "SELECT 1 FROM sessiond.owed_actions") and len(script.delivered) >= 60)

    for session_id in ids:
        assert [to for to, _, _ in app.states(session_id)] == ["active", "idle", "archived"]
        assert [event["to"] for event in script.delivered if event["session"] == session_id] == ["idle", "archived"]


def test_the_timers_of_a_host_that_is_gone_fire_on_another(clock, app, other):
    session_id = app.append("k", user())["id"]
    app.stop()
    other.run(other.parts.feed.catch_up())
    clock.tick(timedelta(hours=1))
    other.parts.scheduler.check_clock()
    other.until(lambda: other.cataloged(session_id).session.status == "idle")


def test_a_host_without_an_action_leaves_it_to_one_that_has_it(app, other, home, monkeypatch):
    monkeypatch.setattr("sessiond.daemon.actions.lane._DROP_AFTER_SECONDS", 0)
    script = Script(home)
    script.goes_down()
    app.configure(f"on_archive = {script.toml}")
    other.until(other.parts.cluster.membership.problems)
    session_id = app.append("k", user())["id"]
    app.call("session.archive", session="k")

    other.until(other.parts.actions.problems)
    assert events_of(app, session_id, "actions_settled") == []


@pytest.fixture
def gate(app, other, home):
    """A file. Until it is there, summaries are not written."""
    path = home / "gate"
    command = f'["sh", "-c", "cat >/dev/null; until [ -e {path} ]; do sleep 0.02; done; echo The summary"]'
    for host in (app, other):
        host.configure(f'summarizer = "command"\nsummarizer_command = {command}\nkeep_messages = 2')
    return path


def begin_compaction(app):
    session_id = app.append("k", *chat(10))["id"]
    compaction = app.begin("session.compact", session="k")
    app.until(lambda: app.cataloged(session_id).session.status == "compacting")
    return session_id, compaction


def test_another_host_appends_during_a_compaction_and_does_not_end_it(app, other, gate):
    session_id, compaction = begin_compaction(app)
    assert other.append("k", user("Meanwhile"))["status"] == "compacting"
    other.restart()
    assert other.get("k")["status"] == "compacting"

    gate.touch()
    app.until(compaction.done)
    assert compaction.result()["compacted"]
    assert [reason for _, reason, _ in app.states(session_id)] == ["message", "compact", "done"]
    assert other.context("k")[-1]["content"] == "Meanwhile"


def test_a_compaction_that_both_hosts_find_due_is_made_once(app, other, gate):
    settings = {"context_window": 1000}
    session_id = app.append("k", *chat(20), settings=settings)["id"]

    async def find_it_due():
        other.parts.compactor.consider(await other.parts.reader.get("k"), chat(1)[-1])

    other.run(find_it_due())
    gate.touch()
    for host in (app, other):
        host.settle()
    assert len(events_of(app, session_id, "compaction")) == 1


def test_a_frozen_hosts_compaction_is_ended_by_another_and_its_result_refused(app, other, gate, monkeypatch):
    monkeypatch.setattr(app.parts.store.cluster.leases, "renew", lambda: asyncio.sleep(0))
    session_id, compaction = begin_compaction(app)
    let_leases_run_out(app)
    other.run(other.parts.cluster.upkeep.finish_abandoned())

    gate.touch()
    app.until(compaction.done)
    assert isinstance(compaction.exception(), Unavailable)
    assert [reason for _, reason, _ in app.states(session_id)] == ["message", "compact", "interrupted"]
    assert events_of(app, session_id, "compaction") == []


@pytest.mark.parametrize("rule", [lambda change: change.record(events.Restored()), lifecycle.clear])
def test_a_write_under_a_lock_that_was_lost_is_refused(app, other, rule):
    session_id = app.append("k", user())["id"]
    before = app.lines(session_id)

    async def wake_up_inside_the_lock():
        async with app.parts.writer.locks.key("k"):
            let_leases_run_out(app)
            async with other.parts.writer.locks.key("k"):
                pass
            await app.parts.writer.update(session_id, rule)

    with pytest.raises(LeaseLost):
        app.run(wake_up_inside_the_lock())
    assert app.lines(session_id) == before


def test_a_purge_that_was_cut_short_is_finished_by_another_host(app, other, monkeypatch):
    app.append("k", user("quagga"))

    async def fail(*_):
        raise OSError("the host is gone")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(TraceEraser, "erase_mentions", fail)
        app.call("store.purge", sessions=["k"])
    app.stop()
    assert files_with(other.home, "quagga")

    other.run(other.parts.cluster.upkeep.finish_abandoned())
    assert (files_with(other.home, "quagga"), other.call("trash.list")["sessions"]) == ([], [])


def test_tidying_keeps_the_counts_and_forgets_old_positions(app):
    feed = app.parts.cluster.feed
    old_position = feed.take_position()
    for key in "abc":
        app.append(key, user())
    app.call("session.archive", session="a")
    counts = app.call("daemon.status")["sessions"]
    assert len(app.run(feed.written_since(old_position))) == 3
    run_in(app.home, "UPDATE sessiond.changes SET at = now() - interval '31 days'")
    app.run(feed.catch_up())
    new_position = feed.take_position()
    last = app.append("b", user())

    app.run(app.parts.cluster.upkeep.tidy())

    assert app.call("daemon.status")["sessions"] == counts
    assert len(run_in(app.home, "SELECT 1 FROM sessiond.count_changes")) == 2
    assert app.run(feed.written_since(new_position)) == {last["id"]: last["seq"] - 1}
    for unknown in (old_position, "nonsense", "1:999999999999:"):
        assert app.run(feed.written_since(unknown)) is None

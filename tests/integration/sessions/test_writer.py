"""When a write is tried again, and that it is never stored twice."""

import errno
import os
import threading

import pytest

from sessiond.protocol.errors import Unavailable
from sessiond.state.log import events
from support.damage import rewrite
from support.talk import contents, user


def lose_catalog(app):
    app.parts.catalog._tables.cache.reset()


def test_a_rule_runs_again_on_a_log_that_another_program_changed_under_it(app):
    session = app.append("k", user("tulip"))["id"]
    titles_seen = []

    def rule(change):
        titles_seen.append(change.session.title)
        if len(titles_seen) == 1:
            rewrite(app.home, app.kind, session, lambda data: data.replace(b"tulip", b"orchid"))
        change.record(events.Titled(f"{change.session.title}!"))

    app.run(app.parts.writer.update(session, rule))

    assert titles_seen == ["tulip", "orchid"]
    assert [line["title"] for line in app.lines(session) if line.get("type") == "title"] == ["orchid!"]


def test_a_rule_that_always_loses_is_given_up_and_stores_nothing(app, monkeypatch):
    monkeypatch.setattr("sessiond.daemon.sessions.writer._MOST_RETRIES", 5)
    session = app.append("k", user("tulip"))["id"]

    def rule(change):
        rewrite(app.home, app.kind, session, lambda data: data.replace(b"tulip", b"tulips"))
        change.record(events.Titled("Never"))

    with pytest.raises(Unavailable, match="another writer"):
        app.run(app.parts.writer.update(session, rule))
    assert b"Never" not in app.logs.read(session)


@pytest.mark.local_store
def test_a_rule_that_meets_a_lost_catalog_runs_again_after_the_rebuild(app):
    session = app.append("k", user("one", id="m"))["id"]
    runs = []

    async def rule(change):
        runs.append("run")
        if len(runs) == 1:
            lose_catalog(app)
        return await app.parts.catalog.nowait.seqs_of(session, ["m"])

    updated = app.run(app.parts.writer.update(session, rule))

    assert (len(runs), updated.result) == (2, {"m": app.read("k")[0]["seq"]})


@pytest.mark.local_store
def test_a_catalog_that_is_lost_just_after_a_commit_stores_nothing_twice(app, monkeypatch):
    session = app.append("k", user())["id"]
    task = app.call("record.add", session="k", kind="task", content="Ship it")
    real_append = app.parts.store.append

    async def append_and_lose_catalog(*given):
        head = await real_append(*given)
        lose_catalog(app)
        return head

    monkeypatch.setattr(app.parts.store, "append", append_and_lose_catalog)
    line_count = len(app.lines(session))

    assert app.call("task.update", id=task["id"], status="done")["status"] == "done"
    assert len(app.lines(session)) == line_count + 1
    app.append("k", user("two"))
    assert contents(app.read("k")).count("two") == 1


@pytest.mark.local_store
def test_a_catalog_that_is_lost_during_a_rule_still_knows_the_earlier_messages(app):
    session = app.append("k", user("one", id="m"))["id"]

    def rule(change):
        lose_catalog(app)
        change.record(events.Titled("Title"))

    app.run(app.parts.writer.update(session, rule))
    app.append("k", user("one", id="m"))

    assert contents(app.read("k")) == ["one"]


@pytest.mark.files_layout
def test_a_full_disk_is_named_when_it_refuses_a_due_transition_before_an_append(clock, app, monkeypatch):
    app.append("k", user())
    app.settle()
    real_write = os.write

    def write_a_little(descriptor, data):
        real_write(descriptor, data[:5])
        raise OSError(errno.ENOSPC, "No space left on device")

    clock.tick(3600)
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write_a_little)
        with pytest.raises(Unavailable, match="No space"):
            app.append("k", user("refused"))


@pytest.mark.local_store
def test_only_a_clients_messages_are_written_on_the_event_loop(app, monkeypatch):
    app.append("k", user())
    real_append, threads = app.parts.admin.append, []
    monkeypatch.setattr(
        app.parts.admin, "append", lambda appends: threads.append(threading.current_thread()) or real_append(appends)
    )

    app.append("k", user("two"))
    app.call("session.title", session="k", title="Title")

    assert [thread is threading.main_thread() for thread in threads] == [True, False]

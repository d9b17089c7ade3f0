"""The lifecycle at its real durations, on a frozen clock."""

from datetime import timedelta

import pytest

from sessiond.daemon.runtime import scheduler
from sessiond.daemon.sessions import timers
from support.embedded import START
from support.talk import assistant, contents, user

pytestmark = pytest.mark.usefixtures("clock")


def status(app, session_id):
    return app.states(session_id)[-1][0]


def test_idle_after_half_an_hour_and_archived_a_day_later(app, wait):
    session = app.append("k", user(), assistant())["id"]
    wait(minutes=29, seconds=59)
    assert status(app, session) == "active"
    wait(seconds=1)
    assert status(app, session) == "idle"
    wait(hours=23, minutes=59, seconds=59)
    assert not app.logs.is_compressed(session)
    wait(seconds=1)
    assert app.logs.is_compressed(session)
    assert app.get("k") == {
        "id": session,
        "startedAt": START,
        "lastMessageAt": START,
        "status": "archived",
        "messageCount": 2,
        "summary": "Moved the billing job to a queue.",
        "project": None,
        "branch": None,
        "key": "k",
        "title": "Why is billing slow?",
        "agent": None,
        "host": None,
        "parentId": None,
        "pinned": False,
        "lastKey": None,
        "next": None,
    }
    assert app.append("k", user("Back again"))["status"] == "active"
    assert not app.logs.is_compressed(session)
    assert len(app.read("k")) == 3


def test_transitions_missed_while_stopped_are_stamped_with_their_deadlines(app, clock):
    session = app.append("k", user())["id"]
    app.stop()
    clock.tick(timedelta(days=400))
    app.start()
    assert app.entries()[0]["status"] == "archived"
    assert app.states(session)[1:] == [
        ("idle", "idle_after", "2026-04-06T08:30:00Z"),
        ("archived", "archive_after", "2026-04-07T08:30:00Z"),
    ]
    assert contents(app.read("k")) == ["Why is billing slow?"]


def test_a_suspend_is_noticed_with_no_request(app, clock, monkeypatch):
    monkeypatch.setattr(scheduler, "RECHECK_SECONDS", 0.05)
    session = app.append("k", user())["id"]
    app.settle()
    clock.tick(timedelta(hours=1))
    app.until(lambda: status(app, session) == "idle")


def test_a_clock_set_back_fires_nothing_early_and_undoes_nothing(app, wait):
    session = app.append("k", user())["id"]
    wait(hours=-5)
    wait(hours=5, minutes=29)
    assert status(app, session) == "active"
    wait(minutes=1)
    wait(hours=-5)
    assert status(app, session) == "idle"


def test_a_message_counts_from_its_arrival_not_its_timestamp(app, wait):
    old = app.append("old", user(timestamp="2001-01-01T00:00:00Z"))["id"]
    future = app.append("future", user(timestamp="2099-01-01T00:00:00Z"))["id"]
    wait(minutes=29)
    assert (status(app, old), status(app, future)) == ("active", "active")
    wait(minutes=1)
    assert (status(app, old), status(app, future)) == ("idle", "idle")


def test_heartbeats_reads_and_bookkeeping_keep_nothing_alive(app, wait):
    session = app.append("k", user(), assistant())["id"]
    for n in range(75):
        wait(minutes=20)
        app.append("k", user("poll", origin="heartbeat"))
        app.append("k", assistant("HEARTBEAT_OK"))
        app.read("k", last=1)
        app.context("k")
        app.call("session.title", session="k", title=f"Title {n}")
    assert [at for *_, at in app.states(session)] == [START, "2026-04-06T08:30:00Z", "2026-04-07T08:30:00Z"]
    assert app.logs.is_compressed(session)
    assert len(app.read("k")) == 152


def test_a_pinned_session_idles_but_is_not_archived(app, wait):
    session = app.append("k", user())["id"]
    app.call("session.pin", session="k")
    wait(days=30)
    assert status(app, session) == "idle"
    assert app.call("session.pin", session="k", pinned=False)["status"] == "archived"


def test_archive_and_restore_are_idempotent_and_restore_restarts_the_clock(app, wait):
    session = app.append("k", user())["id"]
    for _ in range(2):
        assert app.call("session.archive", session="k")["status"] == "archived"
    for _ in range(2):
        wait(minutes=20)
        assert app.call("session.restore", session="k")["status"] == "active"
    wait(hours=1)
    assert app.states(session)[1:] == [
        ("archived", "archive", START),
        ("active", "restore", "2026-04-06T08:20:00Z"),
        ("idle", "idle_after", "2026-04-06T09:10:00Z"),
    ]


def test_deadlines_follow_the_settings_unless_the_session_has_its_own(app, wait):
    plain = app.append("plain", user())["id"]
    own = app.append("own", user(), settings={"idle_after": "2h", "archive_after": "never"})["id"]
    wait(minutes=10)
    app.configure('idle_after = "5m"')
    app.settle()
    assert (status(app, plain), status(app, own)) == ("idle", "active")
    wait(days=9)
    assert (status(app, plain), status(app, own)) == ("archived", "idle")
    app.call("session.configure", session="own", settings={"archive_after": None})
    assert status(app, own) == "archived"


def test_a_transition_that_cannot_be_written_is_tried_again(app, wait, monkeypatch):
    session = app.append("k", user())["id"]

    def full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(app.parts.store, "append", full)
        wait(minutes=30)
        assert len(app.read("k")) == 1
    wait(minutes=1)
    assert app.states(session)[-1] == ("idle", "idle_after", "2026-04-06T08:30:00Z")


@pytest.mark.parametrize("with_restarts", [False, True])
def test_a_message_that_arrived_while_the_clock_was_ahead_counts_from_when_that_is_seen(app, wait, with_restarts):
    wait(days=365)
    session = app.append("k", user())["id"]
    wait(days=-365)
    for _ in range(3):
        assert status(app, session) == "active"
        if with_restarts:
            app.restart()
        wait(minutes=10)
    assert app.states(session)[-1] == ("idle", "idle_after", "2026-04-06T08:30:00Z")
    assert app.get("k")["lastMessageAt"] == START


def test_a_clock_that_is_set_back_is_noticed_with_no_request(app, clock, monkeypatch):
    monkeypatch.setattr(timers, "_LOOK_SECONDS", 0)
    monkeypatch.setattr(scheduler, "RECHECK_SECONDS", 0.05)
    app.restart()
    session = app.append("k", user())["id"]
    app.settle()
    clock.tick(timedelta(days=-365))
    app.until(lambda: app.lines(session)[-1].get("type") == "retimed")


def test_a_clock_that_starts_in_the_past_and_is_then_corrected_moves_nothing(app, wait):
    app.configure('delete_after = "7d"')
    session = app.append("k", user())["id"]
    wait(days=-9000)
    wait(days=9000, minutes=1)
    assert (status(app, session), app.get("k")["lastMessageAt"]) == ("active", START)
    wait(minutes=29)
    assert app.states(session)[-1] == ("idle", "idle_after", "2026-04-06T08:30:00Z")


@pytest.mark.parametrize("days_wrong", [2, 9000])
def test_a_clock_that_stays_in_the_past_has_nothing_deleted_early(app, wait, days_wrong):
    app.configure('delete_after = "7d"')
    session = app.append("k", user())["id"]
    wait(days=-days_wrong)
    wait(hours=1)
    wait(days=days_wrong + 6, hours=-1)
    assert status(app, session) == "archived"
    assert app.call("store.cleanup")["trashed"] == []
    assert [step["at"] for step in app.call("session.forecast", within="2d")["steps"]] == ["2026-04-13T08:00:00Z"]
    wait(days=1)
    app.call("store.cleanup")
    assert app.entries() == []


def test_retention_does_not_wait_for_a_time_that_a_clock_far_ahead_has_left(app, wait):
    app.configure('delete_after = "7d"')
    wait(days=365)
    app.append("k", user())
    wait(days=-365)
    assert app.call("session.forecast", within="8d")["steps"][-1]["at"] == "2026-04-13T08:00:00Z"
    wait(days=7)
    app.call("store.cleanup")
    assert app.entries() == []

"""Storing a reply without waking its session."""

from datetime import timedelta

import pytest

from sessiond.protocol.errors import NotFound

HELLO = {"role": "user", "content": "My order is late"}
REPLY = {"role": "assistant", "content": "Anything else?"}


def test_a_quiet_reply_is_an_ordinary_message_that_moves_no_timer(clock, app):
    session_id = app.append("k", HELLO)["id"]
    clock.tick(timedelta(hours=1))
    before = app.call("session.describe", session="k")

    assert app.append("k", REPLY, wake=False)["status"] == "idle"

    app.run(app.parts.catalog.invalidate(session_id))
    after = app.call("session.describe", session="k")
    assert (after["next"], after["session"]["lastMessageAt"]) == (before["next"], before["session"]["lastMessageAt"])
    assert [to for to, _, _ in app.states(session_id)] == ["active", "idle"]
    assert app.context("k")[-1]["content"] == "Anything else?"
    assert "Anything else" in str(app.call("search", query="anything else"))


def test_a_quiet_reply_does_not_keep_an_active_session_awake(clock, app):
    app.append("k", HELLO)
    clock.tick(timedelta(minutes=29))
    app.append("k", REPLY, wake=False)
    clock.tick(timedelta(minutes=1))
    assert app.get("k")["status"] == "idle"


def test_a_quiet_reply_to_a_cleared_key_goes_to_its_last_session(app):
    session_id = app.append("k", HELLO)["id"]
    app.call("session.clear", session="k")
    for _ in range(2):
        appended = app.append("k", REPLY | {"id": "event-1"}, wake=False)
        assert (appended["id"], appended["status"]) == (session_id, "archived")
    assert [entry["messageCount"] for entry in app.entries()] == [2]


def test_a_quiet_reply_starts_no_session(app):
    with pytest.raises(NotFound):
        app.append("k", REPLY, wake=False)
    assert app.entries() == []

"""What a verb does to the sessions that a selector chooses."""

import pytest

from sessiond.protocol.errors import Invalid
from support.talk import user
from support.transcripts import ONE, claude_chat, claude_path, put

USED = "it was used in the meantime"


def choices(app, verb, **filters):
    return app.call("selection.list", verb=verb, **filters)["choices"]


def apply(app, verb, choice, **params):
    session_id = choice["session"]["id"]
    return app.call("selection.apply", verb=verb, session=session_id, stamp=choice["stamp"], **params)["spared"]


def reasons(app, verb, **filters):
    return {choice["session"]["key"]: choice["spared"] for choice in choices(app, verb, **filters)}


def archived(app, key):
    app.append(key, user())
    return app.call("session.archive", session=key)["id"]


def import_with_subagent(app, home, subagent_time):
    put(claude_path(home), claude_chat("Plan", "Yes", time="2026-01-01T08:00:00Z"))
    subagent = claude_chat("Look", "Found", time=subagent_time, isSidechain=True, agentId="a1")
    put(claude_path(home).with_suffix("") / "subagents/agent-a1.jsonl", subagent)
    app.take_in(home / ".claude")
    app.settle()
    (child,) = app.call("session.list", parent=ONE)["sessions"]
    return child["id"]


def test_no_filter_chooses_nothing(app):
    for filters in ({}, {"status": []}, {"agent": ""}, {"key": ""}):
        with pytest.raises(Invalid):
            choices(app, "delete", **filters)


@pytest.mark.parametrize("verb", ["archive", "clear", "delete"])
def test_pins_and_open_flags_are_spared_even_from_a_caller_who_insists(app, verb):
    for key in ("plain", "pinned", "flagged"):
        archived(app, key) if verb == "delete" else app.append(key, user())
    app.call("session.pin", session="pinned")
    app.call("record.add", session="flagged", kind="flag", content="Open")
    expected = {"plain": None, "pinned": "it is pinned", "flagged": "it has an open flag"}
    assert reasons(app, verb, key="*") == expected
    spared = [app.get("pinned"), app.get("flagged")]
    assert {each["session"]["key"]: apply(app, verb, each) for each in choices(app, verb, key="*")} == expected
    assert [app.get("pinned"), app.get("flagged")] == spared
    assert "plain" not in reasons(app, verb, key="*")


def test_delete_takes_what_is_not_archived_only_if_its_state_is_named(app):
    app.append("k", user())
    assert reasons(app, "delete", key="k") == {"k": "it is not archived"}
    (choice,) = choices(app, "delete", status="active")
    assert apply(app, "delete", choice) == "it is not archived"
    assert apply(app, "delete", choice, status="active") is None
    assert [entry["key"] for entry in app.call("trash.list")["sessions"]] == ["k"]


@pytest.mark.parametrize("verb", ["archive", "clear", "delete"])
def test_a_session_that_was_used_since_it_was_listed_is_spared(clock, app, verb):
    archived(app, "k") if verb == "delete" else app.append("k", user())
    (choice,) = choices(app, verb, key="k")
    app.append("k", user("More"))
    if verb == "delete":
        app.call("session.archive", session="k")
    before = app.get("k")
    assert apply(app, verb, choice) == USED
    assert app.get("k") == before


def test_going_idle_is_no_use_of_a_session(clock, app):
    app.append("k", user())
    (choice,) = choices(app, "archive", key="k")
    clock.tick(3600)
    assert app.get("k")["status"] == "idle"
    assert (apply(app, "archive", choice), app.get("k")["status"]) == (None, "archived")


def test_restore_spares_nothing_and_the_latest_of_a_key_gets_it(clock, app):
    ids = []
    for _ in range(3):
        ids.append(app.append("k", user())["id"])
        app.call("session.clear", session="k")
        clock.tick(1)
    app.call("session.pin", session=ids[0])
    assert [apply(app, "restore", each) for each in choices(app, "restore", key="k")] == [None] * 3
    assert [(entry["status"], entry["key"]) for entry in app.entries()] == [("active", "k"), *[("active", None)] * 2]
    assert app.call("selection.list", verb="restore", key="k") == {"choices": [], "already": 3, "cursor": None}


def test_clear_spares_a_followed_session(clock, app, home):
    put(claude_path(home), claude_chat("One", "Two", time="2026-04-06T07:59:00Z"))
    app.call("follow.add", agents=["claude"], environment={"HOME": str(home)})
    assert reasons(app, "clear", agent="claude") == {None: "it is followed from claude"}
    assert reasons(app, "archive", agent="claude") == {None: None}


def test_a_session_and_its_subagents_are_deleted_or_spared_as_one(clock, app, home):
    child = import_with_subagent(app, home, "2026-03-01T08:00:00Z")
    spared = f"its sub-agent {child} is spared: "
    assert reasons(app, "delete", before="2026-02-01T00:00:00Z") == {None: spared + "it has a later message"}
    assert choices(app, "delete", since="2026-02-01T00:00:00Z") == []
    (stale,) = choices(app, "delete", agent="claude")
    app.call("session.pin", session=child)
    assert reasons(app, "delete", agent="claude") == {None: spared + "it is pinned"}
    app.call("session.pin", session=child, pinned=False)
    assert apply(app, "delete", stale) == USED
    (choice,) = choices(app, "delete", agent="claude")
    assert (choice["subagents"], apply(app, "delete", choice), app.entries()) == (1, None, [])
    app.call("session.undelete", session=ONE)
    assert len(app.entries()) == 2


def test_delete_spares_what_a_rule_keeps_for_ever(app):
    archived(app, "legal:1")
    app.configure('[[rule]]\nkey = "legal:*"\ndelete_after = "never"')
    assert reasons(app, "delete", key="*") == {"legal:1": "delete_after of rule 1 (legal:*) is never"}

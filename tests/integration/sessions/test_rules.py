"""Rules on stored sessions, on a frozen clock."""

import json

import pytest

from sessiond.protocol.errors import Invalid
from sessiond.storage.log.local import tables
from sessiond.storage.sessions import catalog
from support.talk import user

pytestmark = pytest.mark.usefixtures("clock")

RULES = """
[[rule]]
key = "*:dm:*"
idle_after = "4h"
context_window = 8000

[[rule]]
key = "cron:*"
idle_after = "0s"
archive_after = "1h"
"""


def status(app, session_id):
    return app.states(session_id)[-1][0]


def start(app, *keys):
    return [app.append(key, user())["id"] for key in keys]


def source(app, name, setting):
    described = app.call("daemon.config", session=name)["settings"]
    return next((each["value"], each["source"]) for each in described if each["name"] == setting)


def test_each_kind_of_session_has_its_own_timers_and_window(app, wait):
    app.configure(RULES)
    sessions = start(app, "tg:dm:ann", "cron:digest", "other")
    assert [status(app, each) for each in sessions] == ["active", "idle", "active"]
    wait(hours=1)
    assert [status(app, each) for each in sessions] == ["active", "archived", "idle"]
    wait(hours=3)
    assert status(app, sessions[0]) == "idle"
    assert app.call("session.describe", session="tg:dm:ann")["context"]["window"] == 8000


@pytest.mark.parametrize("while_stopped", [False, True])
def test_rules_apply_to_what_is_stored_with_no_request_and_stop_when_removed(app, wait, monkeypatch, while_stopped):
    monkeypatch.setattr(catalog, "_RESCHEDULED_AT_ONCE", 2)
    jobs = start(app, *(f"cron:{number}" for number in range(5)))
    (chat,) = start(app, "tg:dm:ann")
    wait(minutes=10)
    if while_stopped:
        app.stop()
        (app.home / "config.toml").write_text((app.home / "config.toml").read_text() + RULES)
        app.start()
    else:
        app.configure(RULES)
    wait(minutes=50)
    assert [status(app, each) for each in (*jobs, chat)] == ["archived"] * 5 + ["active"]
    app.configure("")
    app.settle()
    assert status(app, chat) == "idle"


def test_a_change_of_rules_that_a_stop_cut_short_is_finished_at_the_next_start(app, wait):
    (job,) = start(app, "cron:a")
    app.settle()
    app.parts.timers.recheck = lambda: None
    app.configure(RULES)
    app.restart()
    app.settle()
    assert status(app, job) == "idle"


@pytest.mark.local_store
def test_a_change_of_settings_rewrites_only_the_rows_whose_deadlines_move(app, monkeypatch):
    job, _ = start(app, "cron:a", "other")
    app.settle()
    rewritten = []
    rewrite = tables.CatalogTables.rewrite
    monkeypatch.setattr(tables.CatalogTables, "rewrite", lambda *given: (rewritten.append(given[1]), rewrite(*given)))
    app.configure('[[rule]]\nkey = "*"\nkeep_turns = 3\n[[rule]]\nkey = "cron:*"\nidle_after = "1h"')
    app.settle()
    assert rewritten == [job]


def test_an_entry_has_its_next_step_and_sessions_json_follows_the_rules(app):
    start(app, "tg:dm:ann")
    app.call("session.pin", session="tg:dm:ann")
    app.restart()
    app.configure(RULES)
    app.settle()
    (entry,) = app.entries()
    assert (entry["pinned"], entry["next"]) == (True, {"status": "idle", "at": "2026-04-06T12:00:00Z"})
    app.stop()
    assert json.loads((app.home / "sessions/sessions.json").read_text()) == [entry]
    app.start()


def test_a_cleared_session_goes_by_the_key_that_it_had(app, wait):
    app.configure(RULES)
    old, _ = start(app, "tg:dm:ann", "other")
    cleared = app.call("session.clear", session=old)
    assert (cleared["key"], cleared["lastKey"]) == (None, "tg:dm:ann")
    start(app, "tg:dm:ann")
    app.call("session.restore", session=old)
    assert source(app, old, "idle_after") == ("4h", "rule 1 (*:dm:*)")
    wait(hours=3)
    assert status(app, old) == "active"


def test_the_settings_of_a_key_with_no_session_are_those_that_it_will_have(app):
    app.configure(RULES)
    assert source(app, "cron:new", "archive_after") == ("1h", "rule 2 (cron:*)")
    assert app.entries() == []
    app.append("cron:a", user(), settings={"archive_after": "2h"})
    app.call("session.clear", session="cron:a")
    assert source(app, "cron:a", "archive_after") == ("2h", "session")
    assert [rule["name"] for rule in app.call("daemon.config", session="cron:a")["rules"]] == ["rule 2 (cron:*)"]


def test_a_session_cannot_set_when_it_is_deleted(app):
    with pytest.raises(Invalid, match="a rule can give it"):
        app.append("k", user(), settings={"delete_after": "1s"})


def test_a_history_has_each_timers_value_and_source_when_it_fired_and_every_clear(app, clock):
    app.configure(RULES)
    (session,) = start(app, "tg:dm:ann")
    app.stop()
    clock.move_to("2026-04-09T09:00:00Z")
    app.start()
    app.call("session.clear", session=session)
    timeline = app.call("session.timeline", session=session)
    assert [(each["at"], each["after"], each["set_by"], each["fired_at"]) for each in timeline["transitions"][1:]] == [
        ("2026-04-06T12:00:00Z", "4h", "rule 1 (*:dm:*)", "2026-04-09T09:00:00Z"),
        ("2026-04-07T12:00:00Z", "24h", "default", "2026-04-09T09:00:00Z"),
    ]
    assert [(each["at"], each["key"]) for each in timeline["keys"]] == [("2026-04-09T09:00:00Z", None)]

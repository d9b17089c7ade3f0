"""Retention under rules that give sessions their own `delete_after`."""

import pytest

from sessiond.daemon.retention.trash import Trash
from support.talk import user

DAY = 86_400
RULES = """
[[rule]]
key = "cron:*"
delete_after = "7d"
[[rule]]
key = "long:*"
delete_after = "100d"
[[rule]]
key = "legal:*"
delete_after = "never"
"""
CRON = "delete_after of rule 1 (cron:*)"
LONG = "delete_after of rule 2 (long:*) is 100d"
LEGAL = "delete_after of rule 3 (legal:*) is never"


@pytest.fixture
def keys(clock, app):
    """By id, the keys that four cleared sessions had. They are 40 days old."""
    made = {app.append(key, user())["id"]: key for key in ("cron:1", "long:1", "legal:1", "chat")}
    for session_id in made:
        app.call("session.clear", session=session_id)
    clock.tick(40 * DAY)
    return made


def planned(app, keys, **given):
    app.parts.scheduler.cancel("apply retention")
    cleaned = app.call("store.cleanup", dry_run=True, **given)
    parts = [part for part in ("trashed", "erased", "spared") if cleaned[part]]
    return {part: {keys[each["id"]]: each["reason"] for each in cleaned[part]} for part in parts}


def test_a_rule_alone_has_retention_run_each_hour(clock, app, keys):
    app.configure(RULES)
    clock.tick(3600)
    app.parts.scheduler.check_clock()
    app.until(lambda: app.trashed_logs.names())
    assert [entry["lastKey"] for entry in app.call("trash.list")["sessions"]] == ["cron:1"]


def test_cleanup_names_the_rule_that_takes_or_keeps_a_session(app, keys):
    app.configure(f'delete_after = "30d"\n{RULES}')
    assert planned(app, keys) == {
        "trashed": {"cron:1": CRON, "chat": "delete_after"},
        "spared": {"long:1": LONG, "legal:1": LEGAL},
    }


def test_an_age_that_is_given_takes_nothing_younger_and_nothing_that_a_rule_keeps(app, keys):
    app.configure(RULES)
    assert planned(app, keys, delete_after="50d") == planned(app, keys, delete_after="never") == {}
    assert planned(app, keys, delete_after="1d") == {
        "trashed": {"cron:1": CRON, "chat": "delete_after"},
        "spared": {"long:1": LONG, "legal:1": LEGAL},
    }


def test_the_disk_budget_spares_what_a_rule_keeps_for_ever(app, keys):
    app.configure(RULES)
    assert planned(app, keys, disk_budget="0.1KB")["spared"] == {"legal:1": LEGAL}


@pytest.mark.parametrize("setting", ['delete_after = "7d"', 'disk_budget = "0.1KB"'])
def test_a_run_ends_when_a_mistake_in_the_settings_is_corrected(app, keys, monkeypatch, setting):
    app.parts.scheduler.cancel("apply retention")
    app.configure(setting)
    delete_if = Trash.delete_if

    async def delete_and_correct(*arguments, **options):
        entry = await delete_if(*arguments, **options)
        app.configure('delete_after = "70d"')
        return entry

    monkeypatch.setattr(Trash, "delete_if", delete_and_correct)
    cleaned = app.call("store.cleanup")
    assert (len(cleaned["trashed"]), cleaned["erased"]) == (1, [])
    assert (len(app.entries()), len(app.call("trash.list")["sessions"])) == (3, 1)

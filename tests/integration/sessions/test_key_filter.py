import fnmatch
import random

import pytest

from sessiond.client import steps
from sessiond.protocol.errors import Invalid
from sessiond.storage.sessions import key_walks
from support.talk import user


def listed(app, **filters):
    return [entry["id"] for entry in steps.fetch_all(steps.entries(**filters), app.call)]


def test_a_cleared_session_matches_by_the_key_that_it_had(clock, app):
    cleared = app.append("cron:a", user())["id"]
    app.call("session.clear", session="cron:a")
    clock.tick(1)
    current = app.append("cron:a", user())["id"]
    app.call("session.fork", session=app.append("chat", user())["id"])
    assert listed(app, key="cron:*") == listed(app, key="*:a") == listed(app, key="cron:a") == [current, cleared]
    assert listed(app, key="cron:*", status="archived") == [cleared]
    assert listed(app, key="cron") == listed(app, key="CRON:*") == []
    # The fork has no key.
    assert len(listed(app, key="*")) == 3
    with pytest.raises(Invalid, match="key"):
        listed(app, key="")


@pytest.mark.one_backend
def test_every_page_agrees_with_matching_each_key(clock, app, monkeypatch):
    monkeypatch.setattr(key_walks, "_ROWS_IN_A_STEP", 3)
    monkeypatch.setattr(steps, "PAGE_SIZE", 4)
    chance = random.Random(1)
    keys = {}
    for _ in range(90):
        key = chance.choice(["a:", "a:", "a:", "ab", "é%_", "a\U0010ffff", "[x]", '"\0']) + str(chance.randrange(6))
        keys[app.append(key, user())["id"]] = key
        app.call(chance.choice(["session.clear", "session.clear", "session.archive", "session.get"]), session=key)
        clock.tick(chance.randrange(2))
    for filters in ({}, {"status": ["active", "archived"]}, {"status": "active"}, {"before": "2026-04-06T08:00:20Z"}):
        everything = listed(app, **filters)
        for glob in ("*", "a*", "a:1", "a?[1-3]", "*2", "é%_*", "ab*", "[[]x]*", '"\0*', "none*"):
            expected = [each for each in everything if fnmatch.fnmatchcase(keys[each], glob)]
            assert listed(app, key=glob, **filters) == expected, (glob, filters)

"""Lists for a day or a period."""

import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from sessiond.protocol.errors import Invalid
from support.talk import assistant, user
from support.transcripts import put


def keys(app, **filters):
    return [entry["key"] for entry in app.call("session.list", **filters)["sessions"]]


def name_of(entry):
    return entry["key"] or entry["title"].split()[-1]


@pytest.fixture
def say(app, clock):
    """A function that appends a message at a time."""

    def append_at(time, key, message=None, **params):
        clock.move_to(time)
        app.append(key, message or user(), **params)

    return append_at


@pytest.fixture
def week(say, local_zone):
    """Today is Monday the 29th in Berlin, and yesterday had 23 hours."""
    local_zone("Europe/Berlin")
    say("2027-03-27T10:00Z", "silent")
    say("2027-03-27T10:01Z", "beating")
    say("2027-03-27T22:59:59Z", "earlier")
    say("2027-03-27T23:00Z", "went on")
    say("2027-03-28T10:00Z", "beating", user(origin="heartbeat"))
    say("2027-03-28T10:20Z", "beating", assistant())
    say("2027-03-28T11:00Z", "silent", assistant(), wake=False)
    say("2027-03-28T21:59:59Z", "ended")
    say("2027-03-28T22:00Z", "later")
    for minute, key in enumerate(("silent", "beating", "went on")):
        say(f"2027-03-29T09:0{minute}Z", key)


def test_a_day_has_those_with_a_message_on_it(app, week):
    for filters in ({"on": "yesterday"}, {"on": "2027-03-28"}, {"since": "Sunday", "before": "today"}):
        assert keys(app, **filters) == ["went on", "ended"]
    assert keys(app, on="saturday") == ["beating", "silent", "earlier"]
    assert keys(app, on="today") == keys(app, since="today") == ["went on", "beating", "silent", "later"]
    assert keys(app, since="today", before="yesterday") == []


def test_the_other_filters_hold(app, week):
    app.call("session.archive", session="silent")
    assert keys(app, on="saturday", key="*l*") == ["silent", "earlier"]
    assert keys(app, on="saturday", status="active") == ["beating"]
    assert keys(app, on="saturday", agent="codex") == keys(app, on="saturday", folders=["/work"]) == []


def test_before_never_chooses_one_to_change_that_was_used_since(app, week):
    assert keys(app, before="today") == ["ended", "earlier"]
    assert keys(app, on="yesterday", by_last_message=True) == ["ended"]
    for verb in ("clear", "delete"):
        choices = app.call("selection.list", verb=verb, since="yesterday", before="today")["choices"]
        assert [choice["session"]["key"] for choice in choices] == ["ended"]


def test_the_statistics_have_the_same_days(app, week):
    assert app.call("store.stats", days=3, time_zone="Europe/Berlin")["days"] == [
        {"start": "2027-03-26T23:00:00Z", "sessions": 3},
        {"start": "2027-03-27T23:00:00Z", "sessions": 2},
        {"start": "2027-03-28T22:00:00Z", "sessions": 4},
    ]


def test_a_day_follows_its_sessions_to_the_trash_and_back(app, week):
    session = app.get("went on")["id"]
    app.call("session.delete", session=session)
    assert keys(app, on="yesterday") == ["ended"]
    app.call("session.undelete", session=session)
    assert keys(app, on="yesterday") == ["went on", "ended"]
    assert keys(app, on="saturday") == ["beating", "silent", "earlier"]


@pytest.mark.local_store
def test_it_is_the_same_after_a_rebuild(app, week):
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    assert keys(app, on="yesterday") == ["went on", "ended"]


@pytest.mark.one_backend
@pytest.mark.parametrize(
    ("filters", "problem"),
    [({"on": "7d"}, "on: expected a day"), ({"on": "today", "since": "1h"}, "either"), ({"since": "soon"}, "since: ")],
)
def test_a_bad_period_is_refused(app, filters, problem):
    with pytest.raises(Invalid, match=problem):
        keys(app, **filters)


def test_any_period_is_paged_as_the_messages_say(app, home, say):
    """Sessions are written as they go, or later with their messages' times, or imported with those out of order."""
    rng = random.Random(1)
    start = datetime(2027, 1, 5, tzinfo=UTC)
    said = {
        f"k{number}": [start + timedelta(seconds=rng.randrange(3 * 3600)) for _ in range(rng.randint(1, 12))]
        for number in range(18)
    }
    live, backdated, imported = (list(said)[first::3] for first in range(3))
    in_order = sorted((moment, key) for key in live for moment in said[key])
    for moment, key in in_order:
        say(moment, key)
    for key in backdated:
        for moment in said[key]:
            say(start + timedelta(days=1), key, user(timestamp=moment.isoformat()))
    for key in imported:
        put(home / f"{key}.jsonl", [user(f"Please mend {key}", timestamp=moment.isoformat()) for moment in said[key]])
        app.take_in(home / f"{key}.jsonl")
    by_recency = [name_of(entry) for entry in app.entries()]
    assert sorted(by_recency) == sorted(said)
    for _ in range(40):
        since = start + timedelta(seconds=rng.randrange(3 * 3600))
        before = since + timedelta(seconds=rng.choice([300, 420, 1800, 5000]))
        found, cursor = [], None
        while True:
            page = app.call("session.list", since=since.isoformat(), before=before.isoformat(), limit=5, cursor=cursor)
            found += [name_of(entry) for entry in page["sessions"]]
            if not (cursor := page["cursor"]):
                break
        assert found == [key for key in by_recency if any(since <= moment < before for moment in said[key])]

"""A time with no zone is local time."""

import json

import pytest

from sessiond.protocol.errors import Invalid
from support.talk import assistant, user

pytestmark = pytest.mark.one_backend
LOS_ANGELES = "America/Los_Angeles"
TALK = [user("Otters?", timestamp="2026-01-15 09:00:00"), assistant("Yes.", timestamp="15 Jan 2026 09:01")]


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def times_in(app, session):
    return [message["timestamp"] for message in app.read(session)]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("2026-01-15T09:00:00", "2026-01-15T17:00:00Z"),
        ("2025-07-15 09:00:00.250", "2025-07-15T16:00:00.250Z"),
        ("2026-01-15", "2026-01-15T08:00:00Z"),
        ("2025-11-02T01:30:00", "2025-11-02T08:30:00Z"),
        ("2026-01-15T09:00:00+01:00", "2026-01-15T08:00:00Z"),
        ("2026-01-15T09:00:00Z", "2026-01-15T09:00:00Z"),
        (1768467600, "2026-01-15T09:00:00Z"),
    ],
)
def test_an_append(app, local_zone, given, stored):
    local_zone(LOS_ANGELES)
    app.append("k", user(timestamp=given))
    assert times_in(app, "k") == [stored]


def test_a_time_at_the_edge_of_the_calendar_is_refused(app, local_zone):
    local_zone(LOS_ANGELES)
    with pytest.raises(Invalid, match="timestamp"):
        app.append("k", user(timestamp="9999-12-31T23:59:59"))


def test_filters(app, local_zone):
    local_zone("Asia/Tokyo")
    app.append("k", user("Otters?", timestamp="2026-01-15T00:00:00Z"))
    assert app.call("search", query="otters", since="2026-01-15T08:59", before="2026-01-15T09:01")["hits"]
    assert not app.call("search", query="otters", since="2026-01-15T09:01")["hits"]


def test_a_resend_from_another_zone_is_recognized(app, local_zone):
    message = user(id="m1", timestamp="2026-01-15T09:00:00")
    first = app.append("k", message)
    local_zone(LOS_ANGELES)
    assert app.append("k", message) == first
    assert times_in(app, "k") == ["2026-01-15T09:00:00Z"]


@pytest.mark.parametrize(
    "zone",
    [None, LOS_ANGELES, f":{LOS_ANGELES}", f"/usr/share/zoneinfo/{LOS_ANGELES}", "PST8PDT,M3.2.0,M11.1.0", "-08:00"],
)
def test_an_import(app, home, local_zone, zone):
    local_zone("Asia/Tokyo" if zone else LOS_ANGELES)
    done = app.take_in(write(home / "talk.jsonl", TALK), time_zone=zone)
    (entry,) = done["sessions"]
    assert times_in(app, entry["id"]) == ["2026-01-15T17:00:00Z", "2026-01-15T17:01:00Z"]
    assert entry["startedAt"] == "2026-01-15T17:00:00Z"
    assert set(app.read(entry["id"])[0]) == {"seq", "role", "content", "timestamp"}
    assert "local time" in done["notes"][0]["message"]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "+25:00", "/nowhere", "America", "../x", "Berlin"])
def test_an_unknown_zone_is_refused(app, home, zone):
    with pytest.raises(Invalid, match="time_zone"):
        app.take_in(write(home / "talk.jsonl", TALK), time_zone=zone)


@pytest.mark.parametrize("first_zone", ["UTC", "Asia/Tokyo"])
def test_a_file_is_known_again_in_another_zone(app, home, local_zone, first_zone):
    """In UTC it is stored as it was when every time with no zone was taken as UTC."""
    local_zone(first_zone)
    (first,) = app.take_in(write(home / "talk.jsonl", TALK))["sessions"]
    stored_times = times_in(app, first["id"])
    local_zone(LOS_ANGELES)
    (copy,) = app.take_in(write(home / "copy.jsonl", TALK))["sessions"]
    assert (copy["id"], copy["outcome"]) == (first["id"], "unchanged")
    (grown,) = app.take_in(write(home / "talk.jsonl", [*TALK, user(timestamp="2026-01-15 09:02")]))["sessions"]
    assert (grown["id"], grown["added"]) == (first["id"], 1)
    assert times_in(app, first["id"]) == [*stored_times, "2026-01-15T17:02:00Z"]


def test_a_stored_time_with_no_zone_stays_in_utc(app, home, local_zone):
    log = [
        {"seq": 1, "type": "session", "format": 1, "id": "old", "timestamp": "2026-01-15T09:00:00"},
        {"seq": 2, **user("Otters?", timestamp="2026-01-15T09:00:00")},
        {"seq": 3, **assistant("Yes.", timestamp="15 Jan 2026 09:01")},
    ]
    local_zone(LOS_ANGELES)
    app.take_in(write(home / "log.jsonl", log))
    app.stop()
    (app.home / "cache/catalog.sqlite").unlink()
    app.start()
    entry = app.get("old")
    assert (entry["startedAt"], entry["lastMessageAt"]) == ("2026-01-15T09:00:00Z", "2026-01-15T09:01:00Z")

"""Local time is the client's, in whichever zone the daemon runs. Here that is UTC."""

import json
from datetime import UTC, date, datetime

import pytest
from pydantic import BaseModel

from sessiond.client import Client, Invalid
from support.talk import user

pytestmark = pytest.mark.both_transports

NINE = datetime.fromisoformat("2026-01-15T09:00:00")


class Said(BaseModel):
    role: str = "user"
    content: str = "Hello"
    timestamp: datetime = NINE


def test_the_python_client(served, local_zone):
    local_zone("America/Los_Angeles")
    client = Client()
    message = user("Otters?", timestamp=NINE.isoformat())
    client.session("k").append(message, user(timestamp=NINE), Said(), user(timestamp=date(2026, 1, 15)))
    stored = [line["timestamp"] for line in client.session("k").read()]
    assert stored == ["2026-01-15T17:00:00Z"] * 3 + ["2026-01-15T08:00:00Z"]
    assert message["timestamp"] == "2026-01-15T09:00:00"
    assert client.search("otters", since="2026-01-15T08:59", before="2026-01-15T09:01")["hits"]
    with pytest.raises(Invalid, match="teatime"):
        client.session("k").append(user(timestamp="teatime"))


def test_what_was_just_said_is_found_as_recent(daemon):
    daemon.env["TZ"] = "<-08>8"
    now_there = datetime.fromtimestamp(datetime.now(UTC).timestamp() - 8 * 3600, UTC).replace(tzinfo=None)
    daemon.out("append", "k", input=json.dumps(user("Otters?", timestamp=now_there.isoformat())))
    assert len(daemon.json("search", "otters", "--since", "1h", "--json")) == 1


@pytest.mark.parametrize(
    ("zone", "hours"),
    [("America/Los_Angeles", (17, 16)), ("CET-1CEST,M3.5.0,M10.5.0/3", (8, 7)), ("<+03>-3", (6, 6)), ("", (9, 9))],
)
def test_an_import_by_the_command(daemon, zone, hours):
    daemon.env["TZ"] = zone
    winter_and_summer = [user(timestamp="2025-01-15 09:00"), user(timestamp="2025-07-15 09:00")]
    (entry,) = daemon.json("import", "-", "--json", input=json.dumps(winter_and_summer))["sessions"]
    messages = daemon.call("session.read", session=entry["id"])["messages"]
    assert tuple(datetime.fromisoformat(message["timestamp"]).hour for message in messages) == hours

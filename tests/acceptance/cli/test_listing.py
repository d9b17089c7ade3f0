"""A command that lists gives all that there is, or says that it does not."""

import json

import pytest

from sessiond.client import Client, Invalid, steps
from sessiond.client.cli.commands.sessions import show
from sessiond.client.cli.main import _dispatch
from support.talk import user


@pytest.fixture
def listed(served, monkeypatch, capsys):
    """Run a command with `--json` in this process, where pages are small."""
    monkeypatch.setattr(steps, "PAGE_SIZE", 7)

    def run(*arguments):
        assert _dispatch([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_json_has_every_session_unless_a_limit_is_given(served, listed):
    ids = [served.call("session.append", session=f"k{number}", messages=[user()])["id"] for number in range(53)]
    assert [entry["id"] for entry in listed("list")] == ids[::-1]
    assert len(listed("list", "--before", "2999-01-01", "--status", "active")) == 53
    assert [entry["id"] for entry in listed("list", "-n", "9")] == ids[:-10:-1]
    table = served.run("list")
    assert (len(table.stdout.splitlines()), "--limit 0" in table.stderr) == (50, True)


def test_checkpoints_are_listed_past_a_page(listed):
    session = Client().session("k")
    session.append("Go")
    for step in range(16):
        session.checkpoint(state=step)
    assert [checkpoint["state"] for checkpoint in listed("checkpoint", "list", "k")] == list(range(15, -1, -1))
    assert len(listed("checkpoint", "list", "k", "-n", "8")) == 8
    for cursor in ("1", "-3", "999", "x"):
        with pytest.raises(Invalid, match="cursor"):
            session.checkpoints(cursor=cursor)


def test_show_has_more_transitions_than_a_timeline_gives(listed, monkeypatch):
    monkeypatch.setattr(show, "_TRANSITIONS_READ", 2)
    session = Client().session("k")
    session.append("Go")
    for _ in range(2):
        session.archive()
        session.restore()
    states = [line["to"] for line in session.log()["lines"] if line.get("type") == "state"]
    assert len(states) > 4
    assert [event["to"] for event in listed("show", "k")["history"]] == states


def test_search_says_when_more_match(daemon):
    daemon.call("session.append", session="k", messages=[user(f"otter {number}") for number in range(21)])
    cut = daemon.run("search", "otter", "--json")
    assert (len(json.loads(cut.stdout)), "More match than these 20" in cut.stderr) == (20, True)
    whole = daemon.run("search", "otter", "--json", "-n", "21")
    assert (len(json.loads(whole.stdout)), whole.stderr) == (21, "")
